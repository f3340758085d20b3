"""Joins each unittest run, so that Foreman gets the result of each test.

Runners differ (TextTestRunner, Django's, xmlrunner), but they all call a suite with a result, so that call is
wrapped. `unittest.main` is wrapped too, because it loads the tests first and may not survive that.
"""

from __future__ import annotations

import functools
import unittest
from typing import TYPE_CHECKING, Any

from .records import Guard, Records

if TYPE_CHECKING:
    from .unittest_recorder import Recorder

# The recorder of a `unittest.main` that is not running a suite at this moment.
_idle: list[Recorder] = []


def install() -> None:
    """Called once `unittest` has been imported."""
    program_class: Any = unittest.TestProgram
    suite_class: Any = unittest.BaseTestSuite
    program_class.__init__ = _wrap_program(program_class.__init__)
    suite_class.__call__ = _wrap_suite(suite_class.__call__)


def _wrap_program(original: Any) -> Any:
    @functools.wraps(original)
    def __init__(*args: Any, **kwargs: Any) -> None:
        recorder = _begin()
        if recorder is not None:
            _idle.append(recorder)
        try:
            original(*args, **kwargs)
        except BaseException as error:
            _hide_own_frame(error)
            if recorder is not None:
                recorder.note_exit(error)
            raise
        finally:
            if recorder is not None:
                _idle.clear()
                recorder.end()

    return __init__


def _wrap_suite(original: Any) -> Any:
    @functools.wraps(original)
    def __call__(suite: unittest.BaseTestSuite, *args: Any, **kwargs: Any) -> Any:
        # Only the outermost suite gets a recorder. For those inside it, `_idle` is empty and `_begin` gives None.
        in_program = bool(_idle)
        recorder = _idle.pop() if in_program else _begin()
        if recorder is not None:
            recorder.watch(suite, args[0] if args else kwargs.get("result"))
        try:
            return original(suite, *args, **kwargs)
        except BaseException as error:
            _hide_own_frame(error)
            if recorder is not None:
                recorder.note_interruption()
            raise
        finally:
            if recorder is not None:
                recorder.stop_watching()
                if in_program:
                    _idle.append(recorder)
                else:
                    recorder.end()

    return __call__


def _begin() -> Recorder | None:
    """A recorder for a new run, or None if a run is being recorded already."""
    with Guard():
        records = Records.begin()
        if records is not None:
            # Imported late: many programs import unittest only for `mock`.
            from .unittest_recorder import Recorder

            return Recorder(records)
    return None


def _hide_own_frame(error: BaseException) -> None:
    """Keeps the wrapper out of a printed traceback. Before Python 3.11, `raise` puts it back."""
    with Guard():
        if error.__traceback__ is not None:
            error.with_traceback(error.__traceback__.tb_next)
