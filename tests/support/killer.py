"""`python killer.py FOLDER KILLS CASE...`: finish runs that are signalled at random moments.

Each attempt is a fork of this warm process, so a signal can land anywhere from the making of the
folder to the final result. It prints, for each case, how many attempts each signal ended.
"""

import gc
import json
import os
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from learner_cases import quicken, settings_of

from rlsuite.scenarios import runs

SIGNALS = [*[signal.SIGKILL] * 3, signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
STEPS = {"ppo": 960, "dqn": 280, "td3": 96, "dyna-q": 160, "alphazero": 320}
"""Fewer where each step is an update, and so writes a checkpoint."""


def attempt(folder, settings, delay, sent):
    """Whether the run got to its end."""
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if (folder / "run.json").exists():
                runs.resume(folder)
            else:
                runs.train(settings, out=folder)
            status = 0
        except KeyboardInterrupt:
            status = 130
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)
    deadline = time.perf_counter() + delay
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if time.perf_counter() > deadline:
            os.kill(child, sent)
            ended = os.waitpid(child, 0)
            break
        time.sleep(0.001)
    status = os.waitstatus_to_exitcode(ended[1])
    assert status in (0, 130, -sent), status
    return status == 0


def kill_runs(folder, case, kills):
    settings = settings_of(case, {"steps": STEPS[case]})
    runs.train(settings, out=folder / "warming")
    settings["checkpoint_seconds"] = 0
    gc.freeze()  # or a fork's first collection would copy every page of this process
    # A fork is slow to start. By this process's pace, the signals would all land before training.
    began = time.perf_counter()
    assert attempt(folder / "unbroken", settings, 200, signal.SIGKILL)
    reach = (time.perf_counter() - began) / 3
    dice, landed, number = random.Random(0), Counter(), 0
    while landed["SIGKILL"] < kills:
        sent = dice.choice(SIGNALS)
        if attempt(folder / f"broken-{number}", settings, dice.uniform(0, reach), sent):
            number += 1
        else:
            landed[sent.name] += 1
    assert attempt(folder / f"broken-{number}", settings, 200, signal.SIGKILL)
    return landed


if __name__ == "__main__":
    quicken(pytest.MonkeyPatch().setattr)
    root, kills, *cases = sys.argv[1:]
    print(json.dumps({case: kill_runs(Path(root, case), case, int(kills)) for case in cases}))
