"""Lists and filters the tests of a unittest suite before it runs.

Foreman lists them to know whether all have run. It filters them in the extra runs that it makes for a few tests.
"""

from __future__ import annotations

import unittest
from collections.abc import Iterator
from typing import Any

from .selection import Selection
from .unittest_naming import identify_test


def tests_in(suite: object) -> Iterator[unittest.TestCase]:
    """Every test in `suite`, at any depth."""
    for member in _members(suite):
        if isinstance(member, unittest.TestCase):
            yield member
        else:
            yield from tests_in(member)


def keep_selected(suite: object, selection: Selection) -> None:
    """Filters in place, so that suites of a custom class keep their behaviour."""
    members = _members(suite)
    members[:] = [
        member
        for member in members
        if not isinstance(member, unittest.TestCase) or selection.wants(identify_test(member))
    ]
    for member in members:
        keep_selected(member, selection)


def lift_fail_fast(suite: Any, result: Any) -> None:
    """Makes the run go on after a failure, as if `-f` had not been given."""
    # Django's parallel suite has a flag of its own, for its workers.
    for holder in (suite, result):
        if getattr(holder, "failfast", False):
            holder.failfast = False


def _members(suite: object) -> list[object]:
    """The suite's own list. Iterating over the suite could use up one that makes its tests as it goes."""
    if isinstance(suite, unittest.BaseTestSuite):
        for attribute in ("subsuites", "_tests"):  # Django's parallel suite, then any other
            members = vars(suite).get(attribute)
            if isinstance(members, list):
                return members
    return []
