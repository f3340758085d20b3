"""Reads which tests Foreman wants from an extra run of pytest or unittest.

One run of the user's command decides whether the work passes. Foreman makes extra ones for their results alone, such
as to see whether a failure repeats. In those, FOREMAN_HOOK_SELECTION names a JSON file that lists the wanted tests.
"""

from __future__ import annotations

import json
import os
import posixpath

from .naming import TestId

_PATH = os.environ.get("FOREMAN_HOOK_SELECTION")

# Only an extra run may lift fail-fast: the deciding run must be exactly the user's.
IS_EXTRA_RUN = bool(_PATH)


class Selection:
    """The wanted tests, and the files and directories that lead to them."""

    def __init__(self, tests: set[TestId]) -> None:
        self._tests = tests
        self._whole_suites = {test.suite for test in tests if not test.name}
        # A "#" stands for a part of the name that differs in each run, or numbers the tests of one name.
        self._beginnings = {t._replace(name=t.name.partition("#")[0].rstrip()) for t in tests if "#" in t.name}
        self._paths = {"."}
        for test in tests:
            path = test.suite
            while path and path not in self._paths:
                self._paths.add(path)
                path = posixpath.dirname(path)

    def wants(self, test: TestId) -> bool:
        """Whether `test` is to run. An id with no name stands for its whole file."""
        if not test.name:
            return self.needs(test.suite)
        if test in self._tests or test.suite in self._whole_suites:
            return True
        return any(test.suite == start.suite and test.name.startswith(start.name) for start in self._beginnings)

    def needs(self, path: str) -> bool:
        """Whether a wanted test is in this file or directory, or cannot load without it."""
        directory, name = posixpath.split(path)
        if name in ("conftest.py", "__init__.py"):
            return (directory or ".") in self._paths
        return path in self._paths


def load_selection() -> Selection | None:
    """The selection of this run. None means every test, which is also the safe answer if the file is unreadable."""
    if not _PATH:
        return None
    try:
        with open(_PATH, encoding="utf-8") as file:
            tests = json.load(file)["tests"]
        if tests is None:
            return None
        return Selection({TestId(test["suite"], test["group"], test["name"]) for test in tests})
    except (OSError, ValueError, KeyError, TypeError):
        return None
