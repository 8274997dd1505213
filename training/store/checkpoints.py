"""A run's checkpoints: writing them in a safe order, and going on from the last whole one."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rlsuite.agents.learner import State
from rlsuite.core import blame
from rlsuite.core.errors import InputError
from rlsuite.training.experiment import Experiment, Measurement
from rlsuite.training.store.run_folder import RunFolder
from rlsuite.training.store.storage import Damaged, open_tree, save_tree

VERSION = 1
"""Of a checkpoint's names. To change one, raise this and have `conversion` read the old name."""

_REPLAY = "replay"
"""The key under which a learner's state has its buffer, which can be most of the memory."""

# What a killed write leaves: safetensors' temporary file, or ours, now or as 0.3.0 named it.
_LITTER = re.compile(r"\.tmp[0-9A-Za-z]{6}|\.?(best|latest)\.safetensors(\.rlsuite)?\.partial")


class Saved(NamedTuple):
    """A whole checkpoint, and how far the run had got."""

    file: Path
    seconds: float
    log_size: int
    measurement: Measurement


def save(run: RunFolder, state: State, as_best: bool) -> None:
    state = {"version": VERSION} | state
    # The best goes first: a run killed in between goes on from it.
    if as_best:
        save_tree(run.checkpoint("best"), state)
    with suppress(FileNotFoundError):
        run.checkpoint("latest").replace(run.checkpoint("previous"))
    try:
        save_tree(run.checkpoint("latest"), state)
    except BaseException:
        if not run.checkpoint("latest").exists():
            with suppress(OSError):
                run.checkpoint("previous").replace(run.checkpoint("latest"))
        raise


def newest(run: RunFolder) -> Path:
    """The latest checkpoint. While it is being written, that is the one before."""
    files = [run.checkpoint(which) for which in ("latest", "previous", "best")]
    return next((each for each in files if each.exists()), files[0])


def for_acting(experiment: Experiment, state: State) -> State:
    """`state` without a replay buffer, which only training reads."""
    if not experiment.learner.abilities.has_replay:
        return state
    return state | {"learner": state["learner"] | {_REPLAY: None}}


@contextmanager
def opened(file: Path, experiment: Experiment) -> Iterator[State]:
    """The state in `file`, by today's names, with any replay buffer left on disk.

    What does not fit `experiment` is an `InputError`.
    """
    with open_tree(file, _REPLAY if experiment.learner.abilities.has_replay else None) as state:
        if state.get("version", 0) > VERSION:
            raise InputError(f"{file}: version {state['version']} needs a newer rlsuite.")
        try:
            if "version" not in state:
                from rlsuite.training.store.conversion import convert  # it imports every learner

                state = convert(state, experiment)
            yield state
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            if not blame.is_ours(error):
                raise
            raise InputError(f"{file}: does not fit the run's config ({error}).") from None


def load(file: Path, experiment: Experiment, only_to_act: bool = False) -> None:
    """A replay buffer goes from the file straight into the learner's own arrays."""
    with opened(file, experiment) as state:
        experiment.restore(for_acting(experiment, state) if only_to_act else state)


def _if_whole(file: Path, experiment: Experiment) -> Saved | None:
    """A damaged file is set aside, so that the run can go on without it."""
    if not file.exists():
        return None
    try:
        with opened(file, experiment) as state:
            measurement = Measurement(**state["curve"][-1])
            return Saved(file, state["seconds"], state["log_size"], measurement)
    except Damaged:
        aside = file.replace(file.with_suffix(".damaged"))
        logging.getLogger("rlsuite").warning(
            "%s was damaged, and is now %s. The run goes on without it.", file.name, aside.name
        )
        return None


def recover(run: RunFolder, experiment: Experiment) -> tuple[Saved | None, Saved | None]:
    """The best checkpoint and the newest one, of those that are whole."""
    for file in run.checkpoint("best").parent.glob("*"):
        if _LITTER.fullmatch(file.name):
            file.unlink()
    best = _if_whole(run.checkpoint("best"), experiment)
    latest = _if_whole(run.checkpoint("latest"), experiment)
    latest = latest or _if_whole(run.checkpoint("previous"), experiment)
    return best, max(filter(None, [latest, best]), key=lambda each: each.seconds, default=None)
