"""Registers Foreman's plugin, which records each test's result, with each plugin manager that pytest makes.

As an entry point the plugin would be printed in pytest's header and by `pip freeze`, and
PYTEST_DISABLE_PLUGIN_AUTOLOAD would turn it off (seen in pytest 9.2).
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from .records import NESTED, Guard


def install() -> None:
    """Called once `_pytest.config` has been imported."""
    # Not taken from `pytest`: the `pytest` command can make a manager before it imports that.
    manager_class = sys.modules["_pytest.config"].PytestPluginManager
    original = manager_class.__init__

    @functools.wraps(original)
    def __init__(manager: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, *args, **kwargs)
        with Guard():
            if tuple(map(int, sys.modules["_pytest"].__version__.split(".")[:2])) >= (6, 1):
                from .pytest_plugin import Plugin

                manager.register(Plugin(), "foreman")
            else:
                # Too old to record. A run inside one of its tests must not be taken for the user's run.
                os.environ[NESTED] = "1"

    manager_class.__init__ = __init__
