"""Names unittest's tests for Foreman's records: by file, class and method, as pytest would.

unittest's own ids depend on the directory in which discovery starts. For a module that did not load, it makes a
stand-in test, from which this recovers the file and the error. That uses its internals, as they are in Python 3.11.
"""

from __future__ import annotations

import functools
import os
import re
import sys
import traceback
import unittest
from types import ModuleType

from .naming import TestId, describe, identify

_TRACEBACK_HEADER = "Traceback (most recent call last):\n"
_FILE_LINE = re.compile(r'^  File "(.+)", line \d+', re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:[\w<>]+\.)*(\w+(?::.*)?)$", re.MULTILINE)
_UNITTEST_DIRECTORY = os.path.dirname(unittest.__file__)


def identify_test(test: unittest.TestCase) -> TestId:
    """The id of any kind of test case."""
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # a module that failed to load, or skipped itself
        return identify(_file_of_stand_in(test))
    if hasattr(test, "_dt_test"):  # a doctest
        return identify(test._dt_test.filename or file_of_module(test._dt_test.name), "", test.id())
    if isinstance(test, unittest.FunctionTestCase):
        return identify(file_of_module(vars(test)["_testFunc"].__module__), "", test.id())
    # Libraries that multiply a test put its parameters at the end of its id.
    full_name, prefix = test.id(), class_name(test) + "."
    name = full_name[len(prefix) :] if full_name.startswith(prefix) else test._testMethodName
    return identify(file_of_module(kind.__module__), kind.__name__, name)


def class_name(test: unittest.TestCase) -> str:
    """The name that unittest gives the test's class when a class fixture fails."""
    return f"{type(test).__module__}.{type(test).__qualname__}"


# Cached, so that the answer stays the same when a test changes the directory or `sys.modules`.
@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8 has no `functools.cache`
def file_of_module(name: str) -> str:
    """The file of the module `name`, or the likeliest one if it was never imported."""
    loaded: str | None = getattr(sys.modules.get(name), "__file__", None)
    if loaded:
        return loaded
    stem = name.replace(".", os.sep)
    for directory in sys.path:
        for path in (os.path.join(directory, stem, "__init__.py"), os.path.join(directory, stem + ".py")):
            if os.path.isfile(path):
                return path
    return stem + ".py"


def describe_load_error(error: BaseException) -> str:
    """One line on why a module did not load. unittest hides the error in an ImportError, as a traceback's text."""
    match = _ERROR_LINE.search(_quoted_traceback(error))
    return match.group(1) if match else describe(error)


def file_being_imported(error: BaseException) -> str | None:
    """The test module whose import raised `error`, if that is where it came from."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "<module>":
            return frame.f_code.co_filename
    return error.filename if isinstance(error, SyntaxError) else None


def _file_of_stand_in(test: unittest.TestCase) -> str:
    """The file that a stand-in test is about."""
    # The stand-in may carry only the last part of the module's name, so the traceback is the better guide.
    error = getattr(test, "_exception", None)
    text = _quoted_traceback(error)
    for path in _FILE_LINE.findall(text):
        if not path.startswith(("<", _UNITTEST_DIRECTORY + os.sep)):
            return str(path)
    # The command named a test that its module or class does not have.
    owner = getattr(error, "obj", None)
    if isinstance(owner, (type, ModuleType)):
        return file_of_module(owner.__module__ if isinstance(owner, type) else owner.__name__)
    missing = re.search(r"No module named '(.+)'", text)
    return file_of_module(missing.group(1) if missing else test._testMethodName)


def _quoted_traceback(error: BaseException | None) -> str:
    """The last traceback in the message of unittest's own ImportError."""
    if isinstance(error, ImportError) and str(error).startswith("Failed to import test module"):
        return str(error).rpartition(_TRACEBACK_HEADER)[2]
    return ""
