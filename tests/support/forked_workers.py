"""Programs and workers that are forked from a server which has loaded the libraries.

Each is a new process and runs the product's own code, but it is spared seconds of imports. A test
of what a program imports, or of what it finds on disk as it starts, needs the real one.
"""

import atexit
import functools
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from rlsuite.training.workers import worker

SUPPORT = Path(__file__).parent
PROGRAMS = Path(sys.executable).parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@functools.cache
def _server():
    """The folder of its socket and of the stand-ins, and its process."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    client = [sys.executable, "-IS", SUPPORT / "warm_client.py", folder]
    for name in ("python", "rlsuite", "dask"):
        words = client if name == "python" else [*client, PROGRAMS / name]
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        (folder / name).chmod(0o755)
    # It listens from now on, so a client that comes while the server loads has only to wait.
    with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", SUPPORT / "warm_server.py", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            cwd=folder,
            env=os.environ | ONE_THREAD,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    return folder, process


def warm(program):
    """The path of a stand-in for `python`, `rlsuite` or `dask`. Its workers are forks too."""
    return (_server()[0] if os.name == "posix" else PROGRAMS) / program


def forks_in(folder):
    """The processes that do the work of the stand-ins which run in `folder`."""
    found = []
    for watcher in psutil.Process(_server()[1].pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [each for each in watcher.children() if Path(each.cwd()) == folder]
    return found


def fork_workers(patch, shortcuts=()):
    """`shortcuts` names the functions in shortcuts.py that each worker calls first."""
    code = f"""
import runpy
shortcuts = runpy.run_path({str(SUPPORT / "shortcuts.py")!r})
for name in {list(shortcuts)!r}:
    shortcuts[name](setattr)
runpy.run_module({worker.__name__!r}, run_name="__main__", alter_sys=True)
"""

    def start(command, **options):
        arguments = ["-P", "-c", code] if shortcuts else command[1:]
        return subprocess.Popen([warm("python"), *arguments], **options)

    patch(worker, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": start}))
