"""Store unfinished runs of a release, each with the answers that `pinned_runs.py` gets from it.

Run this file, from today's checkout, in an environment that has the release installed:

    python -m venv VENV && VENV/bin/pip install CHECKOUT_OF_THE_RELEASE
    VENV/bin/python tests/support/record_runs.py tests/training/stored/release-0.3.0 [CASE...]

The folder goes beside `format-1`, which has the dialogue's pretrained model. A run that is already
there is left as it is. Each run's learning curve is printed: see that it has learned something.
"""

import contextlib
import shutil
import sys
from pathlib import Path
from unittest import mock

import safetensors.numpy
import torch
from pinned_runs import CASES

from rlsuite.scenarios import runs


class Stopped(Exception):
    pass


def stop_near_the_end(steps, total, _):
    """Just after the third of four measurements, each of which writes a checkpoint."""
    if steps >= 0.75 * total:
        raise Stopped


def record(run):
    probe, settings = CASES[run.name]
    with mock.patch("rlsuite.training.trainer._REFRESH_SECONDS", 0), contextlib.suppress(Stopped):
        runs.train(settings, out=run, progress=stop_near_the_end)
    shutil.rmtree(run / "tensorboard")
    (run / ".lock").unlink(missing_ok=True)
    (run / "checkpoints/previous.safetensors").unlink()
    with runs.load(run, checkpoint="latest") as experiment:
        print(run, [(point.steps, round(point.value, 3)) for point in experiment.curve])
        safetensors.numpy.save_file(probe(experiment).answers(), run / "answers.safetensors")


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    torch.set_num_threads(1)
    Path(folder).mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        for name in names or CASES:
            if not Path(name).exists():
                record(Path(name))
