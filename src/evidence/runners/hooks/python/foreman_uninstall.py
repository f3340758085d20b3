"""Removes the packages that a project no longer declares: `python -m foreman_uninstall NAME...`.

After `--keep` come the project's requirements that have extras, such as `celery[redis]`. What those need stays.

A fresh install would lack them, so the tests must not find them either. It runs in the copy of the project, whose
virtual environments and user's site are copies too. A package anywhere else is the user's, and is only hidden.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import site
import sys
from importlib import metadata


def main(names: list[str], kept: list[str]) -> None:
    installed = {_name(found.metadata["Name"] or ""): found for found in reversed(list(metadata.distributions()))}
    unwanted = set(names) & installed.keys()
    # What another package requires stays. The project's own record is left out, since it lists the old requirements.
    needed = [name for name, found in installed.items() if name not in unwanted and not _is_from_a_directory(found)]
    unwanted -= _required_by([*needed, *kept], installed)
    for name in unwanted:
        if _is_a_copy(str(installed[name].locate_file(""))):
            _delete(installed[name])
        else:
            _hide(name, installed[name])


def _required_by(requirements: list[str], installed: dict[str, metadata.Distribution]) -> set[str]:
    """The names of `requirements`, and of all that they require in turn with the extras that they ask for."""
    pending = set(requirements)
    seen: set[str] = set()
    while pending:
        requirement = pending.pop()
        seen.add(requirement)
        found = installed.get(_name(requirement))
        if found is None or _is_from_a_directory(found):
            continue
        listed = re.match(r"[\w.-]+ *\[(.*?)\]", requirement)
        extras = {_name(extra.strip()) for extra in listed[1].split(",")} if listed else set()
        for further in found.requires or []:
            only_for = {_name(extra) for extra in re.findall(r"""\bextra *== *["'](.*?)["']""", further)}
            if further not in seen and (not only_for or only_for & extras):
                pending.add(further)
    return {_name(requirement) for requirement in seen}


def _name(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0].lower())


def _is_from_a_directory(found: metadata.Distribution) -> bool:
    # `setup.py develop` keeps its record among the project's files.
    is_among_packages = str(found.locate_file("")).endswith("-packages")
    return "dir_info" in (found.read_text("direct_url.json") or "") or not is_among_packages


def _is_a_copy(path: str) -> bool:
    copies = [site.getuserbase(), *([sys.prefix] if sys.prefix != sys.base_prefix else [])]
    return any(os.path.realpath(path).startswith(os.path.join(os.path.realpath(copy), "")) for copy in copies)


def _delete(found: metadata.Distribution) -> None:
    for path in [os.path.normpath(str(found.locate_file(file))) for file in found.files or []]:
        directory = os.path.dirname(path)
        if not _is_a_copy(directory):
            continue
        # Bytecode that an import wrote is not in the record. A directory that is left would still import.
        cache = os.path.join(directory, "__pycache__")
        compiled = [os.path.join(cache, name) for name in os.listdir(cache)] if os.path.isdir(cache) else []
        for file in [path, *compiled]:
            with contextlib.suppress(FileNotFoundError):
                os.remove(file)
        for empty in (cache, directory):
            with contextlib.suppress(OSError):
                os.removedirs(empty)


def _hide(name: str, found: metadata.Distribution) -> None:
    """Makes the import of each of its modules fail, through a line that Python runs as it starts."""
    # pytest would still find such a plugin, and stop when it does not load.
    if any(entry.group == "pytest11" for entry in found.entry_points):
        return
    paths = [str(file) for file in found.files or []]
    top_levels = (re.fullmatch(r"(\w+)(?:/__init__\.py|\.py|\.[^/]*so)", path) for path in paths)
    modules = sorted({match[1] for match in top_levels if match} or (found.read_text("top_level.txt") or "").split())
    directory = site.getsitepackages()[0] if sys.prefix != sys.base_prefix else site.getusersitepackages()
    os.makedirs(directory, exist_ok=True)
    with open(os.path.join(directory, f"without-{name}.pth"), "w") as file:
        file.write(f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="+")
    parser.add_argument("--keep", nargs="*", default=[])
    arguments = parser.parse_args()
    main(arguments.names, arguments.keep)
