"""Makes an extra pytest run go on after failures, and run only the tests that Foreman asked for.

An extra run is one that Foreman makes for the results, and not for the exit status. The tests are filtered here and
not named as arguments, because one id that does not exist would abort the whole run (seen in pytest 9.2).
"""

from __future__ import annotations

from pathlib import Path

import pytest

from .naming import suite_of
from .pytest_labels import identify_item
from .records import Guard
from .selection import Selection


def lift_fail_fast(config: pytest.Config) -> None:
    """Undoes `-x`, `--maxfail` and `--stepwise`, and lets the tests run although some file did not load."""
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    config.option.stepwise = config.option.stepwise_skip = config.option.stepwise_reset = False


class Filter:
    """The pytest plugin that leaves out the files and the tests that are not selected."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    # pytest 6 has no `collection_path`, and refuses a hook that asks for it. There only the tests are filtered.
    if hasattr(pytest, "version_tuple"):

        @pytest.hookimpl(tryfirst=True)
        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            with Guard():
                path = suite_of(str(collection_path))
                # A directory outside the room may be on the way into it.
                if path.partition("/")[0] != ".." and not self._selection.needs(path):
                    return True
            # False would overrule the user's own reasons to ignore the path.
            return None

    # Last, because other plugins may rename items.
    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        with Guard():
            wanted: list[pytest.Item] = []
            unwanted: list[pytest.Item] = []
            for item in items:
                (wanted if self._selection.wants(identify_item(item)) else unwanted).append(item)
            items[:] = wanted
            if unwanted:
                config.hook.pytest_deselected(items=unwanted)


class GoOn:
    """The pytest plugin that exits with 0 after failed tests, since another pytest may follow in the command."""

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.OK
