"""The example file and docs/settings.md list every setting with its actual default."""

import re
import tomllib
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from config.settings import Settings, load_settings

REPOSITORY_ROOT = Path(__file__).parents[3]
EXAMPLE_PATH = REPOSITORY_ROOT / "config" / "storytrace.example.toml"
# llm.name is copied from `model`; pairings.story has the same keys as [story].
UNDOCUMENTED_SETTINGS = {"llm.name", "pairings.story"}


def collect_defaults(model=Settings, prefix=""):
    values_by_name = {}
    for name, field in model.model_fields.items():
        annotations = (field.annotation, *get_args(field.annotation))
        table = next(
            (
                annotation
                for annotation in annotations
                if isinstance(annotation, type) and issubclass(annotation, BaseModel)
            ),
            None,
        )
        if prefix + name in UNDOCUMENTED_SETTINGS:
            continue
        if table:
            values_by_name |= collect_defaults(table, f"{prefix}{name}.")
        elif field.is_required() or field.default_factory:
            values_by_name[prefix + name] = "required" if field.is_required() else "by system"
        else:
            values_by_name[prefix + name] = "none" if field.default is None else to_jsonable_python(field.default)
    return values_by_name


def flatten_settings(values, prefix=""):
    values_by_name = {}
    for name, value in values.items():
        value = value[0] if name == "pairings" else value
        values_by_name |= (
            flatten_settings(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return values_by_name


def test_settings_page_documents_every_setting_with_its_default():
    documented = {}
    for section in (REPOSITORY_ROOT / "docs" / "settings.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        tables = [f"{table}." for table in re.findall(r"\[([\w.]+)\]", section.partition("\n")[0])] or [""]
        for name, default_text in re.findall(r"^\| `(\w+)` \| (.+?) \|", section, re.MULTILINE):
            default = (
                tomllib.loads(f"it = {default_text.strip('`')}")["it"] if default_text.startswith("`") else default_text
            )
            documented |= {table + name: default for table in tables}
    assert documented == collect_defaults()


def test_example_file_is_valid_as_shipped_and_fully_uncommented():
    text, actual_defaults = EXAMPLE_PATH.read_text(encoding="utf-8"), collect_defaults()
    uncommented = re.sub(r"^#(?=\S)", "", text, flags=re.MULTILINE)
    for version in (text, uncommented):
        Path("storytrace.toml").write_text(version, encoding="utf-8")
        assert load_settings().require_site()
    documented_values, active_values = (
        flatten_settings(tomllib.loads(uncommented)),
        flatten_settings(tomllib.loads(text)),
    )
    assert documented_values.keys() == actual_defaults.keys()
    with_default = [
        name
        for name in documented_values
        if name not in active_values and actual_defaults[name] not in ("none", "required", "by system")
    ]
    assert {name: documented_values[name] for name in with_default} == {
        name: actual_defaults[name] for name in with_default
    }
