"""Runs each bot test on one edition and one test tool, unless `--all-variants` is given, as it is in CI.

The connectors' tests and the integration tests, which cover the differences, always run on all of them.
"""

from collections import defaultdict

VARIANT_PARAMETERS = {"site", "edition", "tool"}


def pytest_addoption(parser):
    parser.addoption("--all-variants", action="store_true", help="run each bot test on every edition and test tool")


def pytest_collection_modifyitems(config, items):
    # An explicit selection may name a variant.
    if config.getoption("all_variants") or config.option.keyword or any("::" in name for name in config.args):
        return
    groups = defaultdict(list)
    for item in items:
        if item.nodeid.startswith("tests/bot/") and hasattr(item, "callspec"):
            case = [repr(value) for name, value in item.callspec.params.items() if name not in VARIANT_PARAMETERS]
            groups[item.nodeid.partition("[")[0], tuple(case)].append(item)
    deselected = []
    for index, variants in enumerate(groups.values()):  # in rotation, so that each variant keeps a share of the tests
        deselected += (item for item in variants if item is not variants[index % len(variants)])
    config.hook.pytest_deselected(items=deselected)
    deselected_items = set(deselected)
    items[:] = [item for item in items if item not in deselected_items]
