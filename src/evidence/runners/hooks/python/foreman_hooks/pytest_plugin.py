"""Foreman's pytest plugin, which joins each run and decides what this process does in it.

The main process records the results. An xdist worker only labels its reports for that process. A run that a test has
started is "nested", and is left alone. In an "extra run", which Foreman makes for the results and not for the exit
status, both go on after a failure and may keep to selected tests.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .pytest_labels import Labeller
from .pytest_recorder import Recorder
from .pytest_selection import Filter, GoOn, lift_fail_fast
from .records import Guard, Records
from .selection import IS_EXTRA_RUN, Selection, load_selection

# Tells the xdist workers of the recorded run from those of a nested one.
WORKER_KEY = "foreman_recorded"


class Plugin:
    """Begins and ends the record of one run, and registers the plugins that do the rest.

    All our wrappers are of the `hookwrapper` kind, which every pluggy knows and which cannot lose a result.
    """

    def __init__(self) -> None:
        self._recorder: Recorder | None = None
        self._selection: Selection | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        """Begins the record. The first conftest files are imported in here, before a session can report on them."""
        with Guard():
            records = Records.begin()
            if records is not None:
                self._selection = load_selection()
                self._recorder = Recorder(records, self._selection)
        outcome = yield
        if self._recorder is not None and outcome.excinfo:
            with Guard():
                self._recorder.end_before_session(outcome.excinfo[1])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        with Guard():
            self._join(config)
        outcome = yield
        if self._recorder is not None:
            with Guard():
                self._recorder.end(crashed=bool(outcome.excinfo))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Marks a worker that xdist is starting as part of the recorded run."""
        with Guard():
            if self._recorder is not None:
                node.workerinput[WORKER_KEY] = True

    def _join(self, config: pytest.Config) -> None:
        """Registers the plugins that this process needs, which in a nested run is none."""
        if self._recorder is not None:
            config.pluginmanager.register(self._recorder, "foreman-recorder")
        elif getattr(config, "workerinput", {}).get(WORKER_KEY):
            self._selection = load_selection()
        else:
            return
        config.pluginmanager.register(Labeller(), "foreman-labeller")
        if IS_EXTRA_RUN:
            lift_fail_fast(config)
            config.pluginmanager.register(GoOn(), "foreman-go-on")
        if self._selection is not None:
            config.pluginmanager.register(Filter(self._selection), "foreman-filter")
