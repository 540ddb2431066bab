"""Comment commands. A command is a function with the `register_command` decorator, in any module of this package."""

import importlib
import pkgutil

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
