"""Loads Foreman's hooks for pytest and unittest, each when the program imports that runner.

The hooks record the result of each test. `sitecustomize` calls `start` in every Python process of the user's
command.

The modules here are compiled under the name "<foreman>" and have no `__file__`, which keeps them out of coverage
reports. The package's `__path__` is empty so that no other importer, such as pytest's, can load them from disk.

Every Python process pays for this file and `redirect`, so they import as little as they can, and not `typing`.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

# A test runner's module, and the module of ours whose `install()` is called once that has been imported.
RUNNERS = {"_pytest.config": "pytest_patch", "unittest": "unittest_patch"}
# The same for pip's commands that change what is installed.
INSTALLERS = {"pip._internal.commands.install": "private_pip", "pip._internal.commands.uninstall": "private_pip"}
# Those of the two tables that this process watches for.
WATCHED: dict[str, str] = {}


def start(directory: str) -> None:
    """Sets this process up. `directory` is the one that Foreman put on PYTHONPATH."""
    sys.meta_path.insert(0, OwnModules(os.path.join(directory, __name__)))
    if "coverage" in sys.modules:
        _install("hide_from_coverage", directory)
    _install("redirect", directory)
    WATCHED.update(INSTALLERS)
    # Results are recorded only if Foreman names a directory for them.
    if os.environ.get("FOREMAN_HOOK_RESULTS"):
        WATCHED.update(RUNNERS)
    sys.meta_path.insert(0, RunnerWatcher())
    for name in WATCHED.keys() & sys.modules.keys():
        _install(WATCHED[name])


def _install(module: str, *arguments: str) -> None:
    """Imports one of this package's modules, and calls its `install`."""
    name = f"{__name__}.{module}"
    try:
        __import__(name)
        sys.modules[name].install(*arguments)
    except Exception:  # noqa: BLE001, S110 - the user's command must run whatever happens here
        pass


class OwnModules:
    """Finds and loads the modules of this package."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name.startswith(__name__ + ".") else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        with open(os.path.join(self._directory, module.__name__.rpartition(".")[2] + ".py"), "rb") as source:
            code = compile(source.read(), "<foreman>", "exec", dont_inherit=True)
        exec(code, vars(module))  # noqa: S102


class RunnerWatcher:
    """Installs a runner's hook right after the program imports that runner."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        # Another finder may ask all the finders in turn, as this one does.
        if name not in WATCHED or name in self._searching:
            return None
        self._searching.add(name)
        try:
            specs = (finder.find_spec(name, path) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            loader: Any = InstallAfterLoading(spec)
            spec.loader = loader
        return spec


class InstallAfterLoading:
    """Stands in for a runner's loader until the runner is loaded."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _install(WATCHED[self._spec.name])
