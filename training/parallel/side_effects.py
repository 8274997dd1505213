"""Stopping a twin of an env before it does, for a second time, what the world would notice."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType
from typing import Any

from rlsuite.training.compare.env_code import is_installed

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_CHANGES_FILES = "changes files"
_EFFECTS = {
    **dict.fromkeys(["os.remove", "os.rename", "os.rmdir", "os.truncate"], _CHANGES_FILES),
    **dict.fromkeys(["socket.connect", "socket.bind", "socket.sendto"], "opens a connection"),
    **dict.fromkeys(
        ["subprocess.Popen", "os.system", "os.fork", "os.posix_spawn"], "starts a program"
    ),
    "sqlite3.connect": "opens a database",
}
"""By the name of Python's audit event."""


class SideEffect(Exception):
    pass


def is_a_librarys(file: str) -> bool:
    return is_installed(file) or file.startswith((sysconfig.get_path("stdlib"), "<frozen"))


def _is_housekeeping(frame: FrameType | None) -> bool:
    """Whether an installed module is being imported, or Numba is filling its cache."""
    while frame is not None:
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__")
        if module == "numba.core.caching":
            return True
        if frame.f_code.co_name == "<module>" and module != "__main__":
            return is_a_librarys(file)
        frame = frame.f_back
    return False


@contextmanager
def forbidden() -> Iterator[None]:
    """Inside, a side effect raises `SideEffect` in place of happening, and printing is lost.

    Python cannot remove an audit hook, so this is for a worker process.
    """
    found: list[str] = []
    is_on = True

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if not is_on:
            return
        effect = _EFFECTS.get(event)
        if event == "open" and arguments[2] & _WRITING and arguments[0] != os.devnull:
            effect = _CHANGES_FILES
        if effect and not _is_housekeeping(sys._getframe()):
            found.append(f"the env {effect}")
            raise SideEffect(found[0])

    sys.dont_write_bytecode = True
    sys.addaudithook(check)
    try:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            yield
    finally:
        is_on = False
    if found:  # the env has caught the exception
        raise SideEffect(found[0])
