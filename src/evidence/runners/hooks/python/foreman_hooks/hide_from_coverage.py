"""Takes Foreman's `sitecustomize` out of a coverage measurement that began before it.

coverage.py measures subprocesses by starting from a `.pth` file, and Python runs those first. Foreman's file would
then show in the user's report, and could change its total.
"""

from __future__ import annotations

import os
import sys


def install(directory: str) -> None:
    """`directory` is the one that holds Foreman's `sitecustomize.py`."""
    measurement = sys.modules["coverage"].Coverage.current()
    if measurement is None:
        return
    ours = os.path.realpath(os.path.join(directory, "sitecustomize.py"))
    # The public `purge_files` would leave the file in the report, at 0%.
    measured = measurement._collector.data
    for path in list(measured):
        if os.path.realpath(path) == ours:
            del measured[path]
