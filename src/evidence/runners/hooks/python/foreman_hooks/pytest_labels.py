"""Labels each pytest report with its test's id and its error, for Foreman's record of the run.

Only the process that runs a test has its item and its exception. A label is plain data on the report, so xdist (seen
in 3.9) carries it from a worker to the controller, where the results are recorded.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypedDict

import pytest

from .naming import TestId, describe, identify
from .records import Guard

_ATTRIBUTE = "foreman_label"


class Label(TypedDict, total=False):
    """What the recorder needs to know, and a report does not say. `test` has the fields of a `TestId`."""

    test: list[str]
    error: str
    failed_before: bool
    stops_collection: bool


def take_label(report: pytest.TestReport | pytest.CollectReport) -> Label:
    """Removes the label, so that plugins which save whole reports do not save it."""
    label: Label = vars(report).pop(_ATTRIBUTE, {})
    return label


def identify_item(item: pytest.Item) -> TestId:
    """The id of a test: its file, the classes around it, and its name with any parameters."""
    path = _path_of(item)
    groups: list[str] = []
    for node in item.listchain()[:-1]:
        if isinstance(node, pytest.File):
            path, groups = _path_of(node), []
        # pytest 6 has a node named "()" between a class and its tests.
        elif _path_of(node) == _path_of(item) and node.name != "()":
            groups.append(node.name)
    return identify(path, "::".join(groups), item.name)


def _path_of(node: Any) -> str:
    """The file or directory of an item or a collector. pytest 6 has only `fspath`."""
    return str(node.path if hasattr(node, "path") else node.fspath)


def broken_conftest(error: BaseException) -> str | None:
    """The path of the conftest file that `error` is about, if any."""
    if type(error).__name__ == "ConftestImportFailure":
        return str(vars(error)["path"])
    return None


def describe_load_error(error: BaseException) -> str:
    """Looks through the errors that pytest wraps around a failed import."""
    while error.__cause__ and (isinstance(error, pytest.Collector.CollectError) or broken_conftest(error)):
        error = error.__cause__
    return describe(error)


class Labeller:
    """The pytest plugin that attaches the labels, in whichever process runs the tests."""

    def __init__(self) -> None:
        self._failed: set[str] = set()

    # `tryfirst` makes this the outermost wrapper, which sees the report after xfail has changed it.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        outcome = yield
        with Guard():
            report = outcome.get_result() if not outcome.excinfo else None
            if report is None:
                return
            # Some retry plugins never log the attempts that failed, so this is the only place to see them.
            label = Label(test=list(identify_item(item)), failed_before=item.nodeid in self._failed)
            if report.failed:
                self._failed.add(item.nodeid)
                if call.excinfo is not None:
                    label["error"] = describe(call.excinfo.value)
            setattr(report, _ATTRIBUTE, label)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        with Guard():
            report = outcome.get_result() if not outcome.excinfo else None
            if report is not None and not report.passed:
                test = list(identify(_path_of(collector)))
                setattr(report, _ATTRIBUTE, Label(test=test, stops_collection=collector is collector.session))

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: object) -> None:
        """Adds the error to the label of a failed collection."""
        with Guard():
            if getattr(report, "when", None) == "collect" and call.excinfo is not None:
                label: Label = getattr(report, _ATTRIBUTE)
                label["error"] = describe_load_error(call.excinfo.value)
                conftest = broken_conftest(call.excinfo.value)
                if conftest:
                    label["test"] = list(identify(conftest))
