"""A run's checkpoints: writing them in a safe order, and going on from the last whole one."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlsuite.training.run_folder import RunFolder
from rlsuite.training.scenario import Measurement
from rlsuite.training.storage import Damaged, load_tree, save_tree


def save(run: RunFolder, state: dict[str, Any], as_best: bool) -> None:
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


def _load_if_whole(file: Path) -> dict[str, Any] | None:
    """A damaged file is set aside, so that the run can go on without it."""
    try:
        state: dict[str, Any] | None = load_tree(file) if file.exists() else None
    except Damaged:
        aside = file.replace(file.with_suffix(".damaged"))
        logging.getLogger("rlsuite").warning(
            "%s was damaged, and is now %s. The run goes on without it.", file.name, aside.name
        )
        return None
    return state


def recover(run: RunFolder) -> tuple[Measurement | None, tuple[Path, dict[str, Any]] | None]:
    """The best checkpoint's measurement, and the newest whole checkpoint with its file."""
    for pattern in (".tmp*", "*.partial"):  # what a write that was killed leaves
        for litter in run.checkpoint("best").parent.glob(pattern):
            litter.unlink()
    best = _load_if_whole(run.checkpoint("best"))
    found = [(run.checkpoint("best"), best)] if best else []
    for file in (run.checkpoint("latest"), run.checkpoint("previous")):
        if state := _load_if_whole(file):
            found.insert(0, (file, state))
            break
    point = Measurement(*best["curve"][-1]) if best else None
    return point, max(found, key=lambda each: each[1]["seconds"], default=None)
