"""Names tests and errors for Foreman's records, in a way that does not depend on where the tests run.

They run in the "room", a temporary copy of the project. Its path is taken out of every name, so that a test has the
same id in each run.
"""

from __future__ import annotations

import functools
import os
import re
from typing import NamedTuple

_ROOM = os.path.abspath(os.environ.get("FOREMAN_HOOK_ROOM", "."))
_REAL_ROOM = os.path.realpath(_ROOM)
# pytest escapes what is not ASCII in a parameter's id.
_SPELLINGS = {form for path in (_ROOM, _REAL_ROOM) for form in (path, path.encode("unicode_escape").decode())}
_ROOM_IN_TEXT = re.compile("(?:" + "|".join(map(re.escape, sorted(_SPELLINGS, key=len, reverse=True))) + r")(?!\w)")


class TestId(NamedTuple):
    """A test's file, its class if it has one, and its own name. An empty `name` stands for the whole file."""

    suite: str
    group: str = ""
    name: str = ""


def identify(path: str, group: str = "", name: str = "") -> TestId:
    """The id of a test in the file at `path`."""
    return TestId(suite_of(path), portable(group), portable(name))


@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8 has no `functools.cache`
def suite_of(path: str) -> str:
    """The path relative to the room. A link inside the room keeps its own name."""
    path = os.path.abspath(path)
    for room in (_ROOM, _REAL_ROOM):
        if path.startswith(os.path.join(room, "")):
            relative = os.path.relpath(path, room)
            break
    else:
        relative = os.path.relpath(os.path.realpath(path), _REAL_ROOM)
    return _encodable(relative.replace(os.sep, "/"))


def portable(text: str) -> str:
    """`text` with "." for the room's path."""
    return _encodable(_ROOM_IN_TEXT.sub(".", text))


def describe(error: BaseException) -> str:
    """The error's type and the first line of its message."""
    try:
        message = first_line(str(error))
    except Exception:  # noqa: BLE001 - `__str__` is the user's code
        message = ""
    return _encodable(f"{type(error).__name__}: {message}" if message else type(error).__name__)


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


def _encodable(text: str) -> str:
    """Spells out lone surrogates, which xdist and strict JSON readers refuse."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
