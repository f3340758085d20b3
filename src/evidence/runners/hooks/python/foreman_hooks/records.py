"""Writes the results of one pytest or unittest run for Foreman: a JSON line for each test, then an end line.

Each run has a file of its own in the directory FOREMAN_HOOK_RESULTS, which src/test_results/records.rs reads. A file
with no end line means that the runner died. A run that a test starts is "nested", and is not recorded.
"""

from __future__ import annotations

import contextlib
import io
import os
from json import JSONEncoder

from .naming import TestId, portable

NESTED = "FOREMAN_HOOK_NESTED"
MAX_ERROR_LENGTH = 300

# Taken now, because tests clear the environment and replace functions of the standard library.
_DIRECTORY = os.environ.get("FOREMAN_HOOK_RESULTS", "")
_STARTED_NESTED = bool(os.environ.get(NESTED))
_encode = JSONEncoder().encode
_getpid = os.getpid


class Guard:
    """A `with` block that keeps our own errors from the user's run, and remembers that there was one."""

    tripped = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        ours = isinstance(error, Exception)
        self.tripped = self.tripped or ours
        return ours


class Records:
    """The file of one run. While it is open, any other run here or in a child process is nested."""

    _open = False

    @classmethod
    def begin(cls) -> Records | None:
        """Starts recording, unless this run is inside another."""
        return None if cls._open or _STARTED_NESTED or os.environ.get(NESTED) else cls()

    def __init__(self) -> None:
        Records._open = True
        os.environ[NESTED] = "1"
        self.guard = Guard()
        self._pid = _getpid()
        self._file: io.FileIO | None = None
        with self.guard:
            self._file = io.FileIO(os.path.join(_DIRECTORY, f"python-{self._pid}-{os.urandom(8).hex()}.jsonl"), "x")

    def add(self, test: TestId, status: str, error: str = "", flaky: bool = False) -> None:
        """Records one test. `status` is "passed", "failed", "skipped", or "unloaded" for a file that did not load."""
        record: dict[str, object] = {**test._asdict(), "status": status}
        if status in ("failed", "unloaded"):
            record["error"] = portable(error)[:MAX_ERROR_LENGTH]
        if flaky:
            record["flaky"] = True
        self._write(record)

    def end(self, cut_short: bool) -> None:
        """Writes the end line. `cut_short` says that the runner stopped before every test had its turn."""
        # After an error of ours a result may be missing, so the list must not pass for complete.
        self._write({"end": True, "cut_short": cut_short or self.guard.tripped})
        self._close()
        # A script may go on to start another run, which is not nested in this one.
        if _getpid() == self._pid:
            Records._open = False
            os.environ.pop(NESTED, None)

    def _write(self, record: dict[str, object]) -> None:
        # A test's forked child can return into the runner, and would report everything again.
        if self._file is None or _getpid() != self._pid:
            return
        line = (_encode(record) + "\n").encode("ascii")
        written = 0
        with contextlib.suppress(OSError, ValueError):
            written = self._file.write(line)
        # Nothing may follow a lost line, least of all the end line.
        if written != len(line):
            self._close()

    def _close(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()
            self._file = None
