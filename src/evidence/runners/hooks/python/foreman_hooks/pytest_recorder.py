"""Folds pytest's reports (setup, call, teardown, subtests, retries) into one record for each test.

Foreman reads the records after the run. This also works out whether the run was "cut short", which means that it
stopped before every test had its turn. The reports are those of pytest 9.2 and xdist 3.9.
"""

from __future__ import annotations

import pytest

from .naming import TestId, first_line, identify
from .pytest_labels import Label, broken_conftest, describe_load_error, take_label
from .records import Records
from .selection import Selection

# The outcomes that pytest-rerunfailures and pytest-retry give to a failure that they will try again.
RETRIED = ("rerun", "retried")
ABORTED = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR)


class Progress:
    """What is known so far about a test that has started."""

    def __init__(self, test: TestId) -> None:
        self.test = test
        self.status = ""
        self.error = ""
        self.failed_before = False
        self.awaits_retry = False

    def update(self, report: pytest.TestReport, label: Label) -> None:
        """Takes the report of one phase. A failure is final, unless a plugin is going to try the test again."""
        self.failed_before = self.failed_before or label.get("failed_before", False)
        if report.outcome in RETRIED:
            self.failed_before = self.awaits_retry = True
            return
        if report.when != "teardown":
            self.awaits_retry = False
        if self.status == "failed":
            return
        if report.failed:
            self.status, self.error = "failed", _error_of(report, label)
        elif report.when == "call" or (report.when == "setup" and report.skipped):
            # A test's own report comes after those of its subtests, and so has the last word.
            self.status = report.outcome


class Recorder:
    """The pytest plugin that writes the records. Under xdist it runs in the controller alone."""

    def __init__(self, records: Records, selection: Selection | None) -> None:
        self._records = records
        self._selection = selection
        self._running: dict[str, Progress] = {}
        self._unloaded: set[TestId] = set()
        self._skipped_files: set[TestId] = set()
        self._finished = 0
        self._cut_short = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._root = session.config.rootpath

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        with self._records.guard:
            label = take_label(report)
            if report.nodeid not in self._running:
                self._running[report.nodeid] = Progress(self._identify(report.nodeid, label))
            progress = self._running[report.nodeid]
            progress.update(report, label)
            # The last phase is the teardown, or a made-up one when an xdist worker has crashed.
            if report.when not in ("setup", "call") and not progress.awaits_retry:
                self._finish(self._running.pop(report.nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Records a file that failed to load, or that skipped itself."""
        with self._records.guard:
            if report.passed:
                return
            label = take_label(report)
            file = TestId(self._identify(report.nodeid, label).suite)
            self._cut_short = self._cut_short or label.get("stops_collection", False)
            # Each xdist worker collects every file, and reports on it.
            seen = self._unloaded if report.failed else self._skipped_files
            if file not in seen and self._wants(file):
                self._records.add(file, "unloaded" if report.failed else "skipped", _error_of(report, label))
            seen.add(file)

    def pytest_keyboard_interrupt(self) -> None:
        """Also called for `pytest.exit`, which can choose any exit code."""
        self._cut_short = True

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        with self._records.guard:
            for progress in self._running.values():
                if progress.status == "failed":
                    self._finish(progress)
            tests_left = self._finished < session.testscollected and not session.config.option.collectonly
            stopped_collecting = bool(session.shouldfail and self._unloaded)
            self._cut_short = self._cut_short or tests_left or stopped_collecting or exitstatus in ABORTED

    def end(self, crashed: bool) -> None:
        self._records.end(cut_short=self._cut_short or crashed)

    def end_before_session(self, error: BaseException) -> None:
        """Ends the record of a run that failed as it started, such as on a broken conftest file."""
        with self._records.guard:
            conftest = broken_conftest(error)
            if conftest:
                self._records.add(identify(conftest), "unloaded", describe_load_error(error))
        self._records.end(cut_short=True)

    def _finish(self, progress: Progress) -> None:
        if progress.status:
            flaky = progress.failed_before and progress.status == "passed"
            self._records.add(progress.test, progress.status, progress.error, flaky)
            self._finished += 1

    def _wants(self, file: TestId) -> bool:
        return self._selection is None or self._selection.wants(file)

    def _identify(self, nodeid: str, label: Label) -> TestId:
        if "test" in label:
            return TestId(*label["test"])
        # A report that a plugin made itself has no label.
        address, bracket, parameters = nodeid.partition("[")
        path, *names = address.split("::")
        name = names.pop() + bracket + parameters if names else ""
        return identify(str(self._root / path), "::".join(names), name)


def _error_of(report: pytest.TestReport | pytest.CollectReport, label: Label) -> str:
    """One line on why a test failed. Some failures have no exception, such as a strict xfail that passed."""
    return label.get("error") or f"Failed: {first_line(str(report.longrepr))}"
