"""Folds the calls that a unittest result receives into one record for each test.

Foreman reads the records after the run. This also works out whether the run was "cut short", which means that it
stopped before every test had its turn. In an "extra run", which Foreman makes for the results and not for the exit
status, it turns off fail-fast and keeps to the selected tests.
"""

from __future__ import annotations

import re
import unittest
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from .naming import TestId, describe, identify
from .records import Records
from .selection import IS_EXTRA_RUN, load_selection
from .unittest_naming import class_name, describe_load_error, file_being_imported, file_of_module, identify_test
from .unittest_suites import keep_selected, lift_fail_fast, tests_in

# How unittest describes a class or module fixture that failed or skipped.
_FIXTURE = re.compile(r"(setUp|tearDown)(Class|Module) \((.+)\)")


class Outcome:
    """What is known so far about the latest test."""

    def __init__(self, test: TestId) -> None:
        self.test = test
        self.status = ""
        self.error = ""

    def update(self, status: str, error: str = "") -> None:
        """Takes a later status, unless the test has failed already."""
        if self.status not in ("failed", "unloaded"):
            self.status, self.error = status, error


class Recorder:
    """Records one unittest run. No public method raises."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._selection = load_selection()
        self._watched = False
        self._cut_short = False
        # How many times each test has yet to run. A suite may hold one test twice.
        self._unrun: Counter[TestId] = Counter()
        # The tests of each class and module, by its dotted name.
        self._tests_of: dict[str, list[TestId]] = defaultdict(list)
        # Held back until the next test starts, since tearDownClass may yet fail it, as it would under pytest.
        self._latest: Outcome | None = None
        self._result: Any = None
        self._replaced: dict[str, object] = {}

    def watch(self, suite: unittest.BaseTestSuite, result: Any) -> None:
        """Starts listening to `result`, just before `suite` runs."""
        with self._records.guard:
            self._watched = True
            self._listen(result)
            if IS_EXTRA_RUN:
                lift_fail_fast(suite, result)
            if self._selection is not None:
                keep_selected(suite, self._selection)
            for case in tests_in(suite):
                test = identify_test(case)
                self._unrun[test] += 1
                self._tests_of[class_name(case)].append(test)
                self._tests_of[type(case).__module__].append(test)

    def stop_watching(self) -> None:
        """Writes the last test, and gives the result object its own methods back."""
        with self._records.guard:
            self._flush()
            while self._replaced:
                method, previous = self._replaced.popitem()
                if previous is None:
                    delattr(self._result, method)
                else:
                    setattr(self._result, method, previous)

    def note_interruption(self) -> None:
        self._cut_short = True

    def note_exit(self, error: BaseException) -> None:
        """`unittest.main` ended with `error`. Before any test has run, that may be a module that cannot load."""
        with self._records.guard:
            path = None if self._watched or isinstance(error, KeyboardInterrupt) else file_being_imported(error)
            if path:
                self._records.add(identify(path), "unloaded", describe(error))

    def end(self) -> None:
        with self._records.guard:
            tests_left = any(count > 0 for count in self._unrun.values())
            self._records.end(cut_short=self._cut_short or tests_left or not self._watched)

    def _listen(self, result: Any) -> None:
        """Patches the one result object, so that its class can be anything."""
        listeners: dict[str, Callable[..., None]] = {
            "startTest": self._on_start,
            "addSuccess": lambda test, *_: self._note(test, "passed"),
            "addFailure": self._on_error,
            "addError": self._on_error,
            "addSkip": self._on_skip,
            "addExpectedFailure": lambda test, *_: self._note(test, "skipped"),
            "addUnexpectedSuccess": lambda test, *_: self._note(test, "failed", "Failed: Unexpected success"),
            "addSubTest": self._on_subtest,
        }
        self._result = result
        for method, listener in listeners.items():
            if hasattr(result, method):
                self._replaced[method] = vars(result).get(method)
                setattr(result, method, self._tap(getattr(result, method), listener))

    def _tap(self, original: Callable[..., object], listener: Callable[..., None]) -> Callable[..., object]:
        def tapped(*args: object, **kwargs: object) -> object:
            with self._records.guard:
                listener(*args, *kwargs.values())
            return original(*args, **kwargs)

        return tapped

    def _on_start(self, case: unittest.TestCase) -> None:
        self._flush()
        self._latest = Outcome(identify_test(case))

    def _on_error(self, case: Any, exc_info: Any, *_: object) -> None:
        error = exc_info[1] if isinstance(exc_info, tuple) else None
        if error is None:
            self._note(case, "failed", "Failed")
        elif type(case).__module__ == "unittest.loader":
            self._note(case, "unloaded", describe_load_error(error))
        else:
            self._note(case, "failed", describe(error))

    def _on_skip(self, case: Any, *_: object) -> None:
        # One skipped subtest does not undo those that passed.
        if not (_is_subtest(case) and self._latest is not None and self._latest.status):
            self._note(case, "skipped")

    def _on_subtest(self, case: unittest.TestCase, subtest: object, exc_info: Any) -> None:
        if exc_info is None:
            self._note(case, "passed")
        else:
            self._on_error(case, exc_info)

    def _note(self, case: Any, status: str, error: str = "") -> None:
        fixture = None if isinstance(case, unittest.TestCase) else _FIXTURE.fullmatch(case.id())
        if fixture:
            self._note_fixture(fixture, status, error)
            return
        test = identify_test(case.test_case if _is_subtest(case) else case)
        # Python 3.12.1 reports a skipped test without starting it.
        if self._latest is None or self._latest.test != test:
            self._flush()
            self._latest = Outcome(test)
        self._latest.update(status, error)

    def _note_fixture(self, fixture: re.Match[str], status: str, error: str) -> None:
        """Charges a class or module fixture's failure or skip to the tests that it was for."""
        phase, scope, owner = fixture.groups()
        if phase == "tearDown" and self._latest is not None:
            if status == "failed":
                self._latest.update(status, error)
        elif phase == "setUp" and owner in self._tests_of:
            self._flush()
            for test in self._tests_of[owner]:
                if self._unrun[test] > 0:
                    self._record(test, status, error)
        else:
            # With no test to blame, the fixture is recorded under its own name.
            module, _, group = owner.rpartition(".") if scope == "Class" else (owner, "", "")
            self._record(identify(file_of_module(module), group, phase + scope), status, error)

    def _flush(self) -> None:
        latest, self._latest = self._latest, None
        if latest is not None and latest.status:
            self._record(latest.test, latest.status, latest.error)

    def _record(self, test: TestId, status: str, error: str) -> None:
        self._unrun[test] -= 1
        self._records.add(test, status, error)


def _is_subtest(case: object) -> bool:
    return type(case).__name__ == "_SubTest"
