"""Cache directories for downloads and rebuildable data."""

from pathlib import Path

from platformdirs import user_cache_path


def get_cache_directory(name: str) -> Path:
    root = user_cache_path("storytrace")
    # The cache contains indexes of users' documents, so only the owner may read it.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(parents=True, exist_ok=True)
    return root / name
