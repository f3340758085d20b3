"""Keeps pip from changing a Python that the checks share with the user, such as the system's or pyenv's.

pip then does what it does for an account that may not write there: it installs into the user's site, which Foreman has
pointed at a directory of its own. `PIP_USER` would do that too, but it breaks every virtual environment, `--target`
and `--prefix`. The two functions that are replaced are those of pip 23.0 to 26.
"""

import os
import site
import sys


def install() -> None:
    """Called once pip has loaded its command `install` or `uninstall`."""
    if sys.prefix != sys.base_prefix or not site.ENABLE_USER_SITE:
        return
    own = os.path.join(os.path.realpath(site.getuserbase()), "")
    command = sys.modules.get("pip._internal.commands.install")
    if command:
        vars(command)["site_packages_writable"] = lambda **_: False
    # pip uninstalls only what is "local".
    vars(sys.modules["pip._internal.metadata.base"])["is_local"] = lambda path: path.startswith(own)
