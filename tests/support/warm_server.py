"""`python -P warm_server.py DESCRIPTOR`: load the libraries once, and fork for each client.

DESCRIPTOR is a listening socket. The server ends when its standard input does.
"""

import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from rlsuite.scenarios import runs

SLOW_TO_LOAD = ["rlsuite.tuning.studies", "rlsuite.tuning.report", "torch._dynamo"]
BRIEF = {"steps": 8, "n_envs": 1, "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2}}


def warm_up():
    """Numba, pydantic and Matplotlib put off seconds of loading until their first use."""
    for name in SLOW_TO_LOAD:
        importlib.import_module(name)
    with tempfile.TemporaryDirectory() as folder:
        runs.train(BRIEF | {"env": "CartPole-v1", "algo": "a2c"}, out=folder)
    assert threading.active_count() == 1, "a thread would not survive a fork"
    gc.freeze()  # or a fork's first collection would copy every page


def next_client(listener):
    """Returns only in a fork."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        connection, _ = listener.accept()
        if not os.fork():
            return connection
        connection.close()
    os._exit(0)


def pass_on_signals(connection, child):
    """The client sends those that it can catch. If it has gone, it was killed."""
    with suppress(OSError):
        while number := connection.recv(1):
            os.kill(child, number[0])
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)


def watch(connection, child):
    """Tell the client how `child` ends."""
    threading.Thread(target=pass_on_signals, args=(connection, child), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(OSError):
        connection.sendall(marshal.dumps(status))
    os._exit(0)


def take_over(streams, folder, environment):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # which `nohup` would have had it ignore
    # As in any new process, a draw that nobody has seeded must differ from the last one's.
    np.random.seed()
    torch.seed()


def run(arguments):
    """As Python does with `[-P] -m MODULE …`, `[-P] -c CODE …` or `SCRIPT …`."""
    is_safe_path = arguments[0] == "-P"
    first, *rest = arguments[1:] if is_safe_path else arguments
    if not is_safe_path:
        sys.path.insert(0, "" if first in ("-m", "-c") else str(Path(first).parent))
    sys.argv = rest if first in ("-m", "-c") else [first, *rest]
    warnings.filterwarnings("ignore", ".* found in sys.modules after import", RuntimeWarning)
    if first == "-m":
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        exec(rest[0], {"__name__": "__main__"})
    else:
        runpy.run_path(first, run_name="__main__")


def main():
    warm_up()
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        connection = next_client(listener)
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as request:
        sys.executable, arguments, folder, environment = marshal.load(request)
    if child := os.fork():
        for descriptor in streams:
            os.close(descriptor)
        watch(connection, child)
    connection.close()
    take_over(streams, folder, environment)
    run(arguments)


if __name__ == "__main__":
    main()
