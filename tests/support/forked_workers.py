"""Workers that are forked from a server which has loaded the libraries, and has run nothing.

Each is a new process and runs the product's own loop, but it is spared seconds of imports. A test
of how workers start, print or end needs the real ones.
"""

import multiprocessing
import os
import subprocess
from types import SimpleNamespace

from rlsuite.training.workers import worker

SLOW_TO_LOAD = ["rlsuite.tuning.trial", "rlsuite.training.report.run_report", "torch._dynamo"]


def serve(orders, answers, environment):
    os.environ.update(environment)
    os.dup2(orders.fileno(), 0)
    os.dup2(answers.fileno(), 1)
    worker._serve()


class ForkedProcess:
    """What `Worker` uses of `subprocess.Popen`."""

    def __init__(self, command, *, env, **_):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(SLOW_TO_LOAD)
        its_orders, our_orders = context.Pipe(duplex=False)
        our_answers, its_answers = context.Pipe(duplex=False)
        with its_orders, our_orders, our_answers, its_answers:
            self.stdin = os.fdopen(os.dup(our_orders.fileno()), "wb")
            self.stdout = os.fdopen(os.dup(our_answers.fileno()), "rb")
            process = context.Process(target=serve, args=(its_orders, its_answers, env))
            process.start()
        self._process, self.kill, self.wait = process, process.kill, process.join

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode


def fork_workers(patch):
    if "forkserver" in multiprocessing.get_all_start_methods():
        patch(worker, "subprocess", SimpleNamespace(Popen=ForkedProcess, PIPE=subprocess.PIPE))
