"""A pytest plugin that divides the tests into quick and slow, and starts the slow files first.

A test is slow if it takes one of `_SLOW_FIXTURES`, calls `slow_step` through any helper, or is marked `slow`.
`--quick` runs all the others, and the few end-to-end tests that are marked `smoke`.
"""

import pytest

# `tmux`, `team`, `served` and `cluster` all take `project`.
_SLOW_FIXTURES = ("project", "postgresql", "temporal", "small_folder")
_is_quick = False


def slow_step(what):
    """End the test here under `--quick`. A helper calls this before it uses a slow or optional program."""
    if _is_quick:
        pytest.skip(f"slow: it needs {what}")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out slow tests, except the smoke tests")


def pytest_configure(config):
    global _is_quick
    _is_quick = config.getoption("--quick")


def pytest_itemcollected(item):
    if any(name in item.fixturenames for name in _SLOW_FIXTURES):
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if _is_quick:
        config.hook.pytest_deselected(items=[item for item in items if not _runs_in_quick(item)])
        items[:] = filter(_runs_in_quick, items)
    # Workers take whole files in this order, so the short ones fill the gaps at the end.
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


def _runs_in_quick(item):
    return item.get_closest_marker("smoke") or not item.get_closest_marker("slow")
