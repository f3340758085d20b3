"""Makes imports find the source in the "room", the copy of the user's checkout in which Foreman runs the tests.

A Python that is no virtual environment, such as the system's, is not copied with the checkout. An editable install
there still names the checkout. Left so, the tests would run the wrong code and pass (seen with pip, uv 0.14 and
setuptools 84.2).
"""

from __future__ import annotations

import os
import site
import sys

# Where import finders keep their paths: those of `editables` (Hatch, PDM), then those of scikit-build-core.
FINDER_TABLES = ("_redirections", "known_source_files", "submodule_search_locations")


def install(hook_directory: str) -> None:
    """Called as every Python starts. `hook_directory` holds Foreman's hooks, and stays where it is."""
    room = os.environ.get("FOREMAN_HOOK_ROOM")
    checkout = os.environ.get("FOREMAN_HOOK_CHECKOUT")
    if room and checkout:
        Redirect(checkout, room, hook_directory).apply()


class Redirect:
    """Moves paths under the checkout to the same place under the room."""

    def __init__(self, checkout: str, room: str, hook_directory: str) -> None:
        self._checkout = os.path.realpath(checkout)
        self._room = room
        # These may lie in the checkout without being its source.
        others = (room, hook_directory, sys.prefix, sys.base_prefix, site.USER_SITE)
        resolved = (os.path.realpath(path) for path in others if path)
        self._kept = [path for path in resolved if _is_within(path, self._checkout)]

    def apply(self) -> None:
        """Rewrites `sys.path`, and each table in which an editable install keeps its paths."""
        sys.path[:] = [self._move(entry) for entry in sys.path]
        for name, module in list(sys.modules.items()):
            contents = getattr(module, "__dict__", {})
            if name.startswith("__editable__"):  # setuptools
                self._move_table(contents.get("MAPPING"))
                self._move_table(contents.get("NAMESPACES"))
            elif isinstance(contents.get("__path__"), list):  # a package that a `.pth` file has already set up
                module.__path__ = [self._move(entry) for entry in module.__path__]
        for finder in sys.meta_path:
            for table in FINDER_TABLES:
                self._move_table(getattr(finder, table, None))

    def _move_table(self, table: object) -> None:
        if not isinstance(table, dict):
            return
        for name, paths in table.items():
            if isinstance(paths, str):
                table[name] = self._move(paths)
            elif isinstance(paths, (list, set, tuple)):
                table[name] = type(paths)(self._move(path) for path in paths)

    def _move(self, path: str) -> str:
        if not isinstance(path, str) or not os.path.isabs(path):
            return path
        real = os.path.realpath(path)
        if not _is_within(real, self._checkout) or any(_is_within(real, kept) for kept in self._kept):
            return path
        return os.path.normpath(os.path.join(self._room, os.path.relpath(real, self._checkout)))


def _is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(os.path.join(directory, ""))
