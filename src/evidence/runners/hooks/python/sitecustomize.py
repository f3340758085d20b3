"""The entry point of Foreman's hooks for Python, which record the result of each test.

Foreman puts this directory on PYTHONPATH, so every Python of the user's `verify` command runs this file as it
starts. It starts the hooks, and then runs the `sitecustomize` that it hides, such as Debian's.

It keeps to syntax that Python 2 accepts. It has no functions or comprehensions: entering one would undo the work of
`hide_from_coverage`.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))

if sys.hexversion >= 0x03080000 and "foreman_hooks" not in sys.modules:
    try:
        # Loaded by hand to give it no file name and no search path: foreman_hooks/__init__.py says why.
        _hooks = sys.modules["foreman_hooks"] = type(sys)("foreman_hooks")
        _hooks.__path__ = []
        with open(os.path.join(_here, "foreman_hooks", "__init__.py"), "rb") as _source:
            exec(compile(_source.read(), "<foreman>", "exec"), vars(_hooks))  # noqa: S102
        _hooks.start(_here)
    except Exception:  # noqa: BLE001, S110 - the user's command must run whatever happens here
        pass

# With this directory off the path for a moment, the same import finds the next `sitecustomize`.
if _here in sys.path:
    _this_module = sys.modules.pop(__name__)
    _index = sys.path.index(_here)
    del sys.path[_index]
    try:
        __import__(__name__)
    except ImportError as _error:
        # Having no other sitecustomize is fine. A broken one is reported by Python as usual.
        if getattr(_error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, _this_module)
        sys.path.insert(_index, _here)
