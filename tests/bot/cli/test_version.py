import tomllib
from pathlib import Path


def test_version_option_prints_the_package_version(storytrace):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    result = storytrace("--version")
    assert (result.status, result.out) == (0, f"storytrace {project['version']}\n")
