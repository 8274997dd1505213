"""The commands that work on any run: train, resume, compare, evaluate, play and export."""

import sys
import time
from collections.abc import Iterable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from rlsuite.apps import console, go, options
from rlsuite.apps.shared import Training, allowing, given, load_run, trains


@trains()
def train(
    training: Training,
    env_id: Annotated[str | None, Argument(help="A Gymnasium id, or module:Id.")] = None,
) -> None:
    """Train an agent on any Gymnasium env."""
    if not (env_id or training.config):
        raise BadParameter("Name an env, as in `rlsuite train CartPole-v1`, or give --config.")
    training.run(given(env=env_id))


def _holds_runs(folder: Path) -> bool:
    if (folder / "run.json").exists():
        return False
    return (folder / "batch.json").exists() or any(folder.glob("*/run.json"))


def resume(
    run: Annotated[Path, Argument(help="A run, or a folder of runs.", show_default=False)],
    steps: Annotated[int | None, Option(help="Extend it to this many steps in all.")] = None,
    workers: options.Workers = None,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Finish a run that was stopped, or extend one."""
    with console.working() as progress, allowing(allow_import):
        from rlsuite.scenarios import runs

        go_on = runs.resume
        if _holds_runs(run):
            from rlsuite.tuning.batches import resume_many

            go_on = partial(resume_many, workers=workers)
        elif workers is not None:
            raise BadParameter(f"--workers is for a folder of several runs, which {run} is not.")
        outcome = go_on(
            run, steps=steps, device=device, allow_import=allow_import or (), progress=progress
        )
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def compare(
    runs: Annotated[list[Path], Argument(help="Run folders, or folders that hold runs.")],
    out: Annotated[Path | None, Option(help="Default: a new folder under runs/.")] = None,
    same_env: Annotated[
        bool, Option("--same-env", help="Edits to your env's code have not changed the problem.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Rank finished runs of one problem, with intervals over their seeds."""
    with console.working():
        from rlsuite.training.compare import comparison_report  # it needs no torch

        outcome = comparison_report.compare(runs, out, same_env)
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def evaluate(
    run: options.Run,
    checkpoint: options.Which = options.Checkpoint.best,
    episodes: Annotated[int | None, Option(help="Default: as many as in the run's result.")] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Set a run's policy against its yardstick."""
    with console.working(), allowing(allow_import):
        from rlsuite.scenarios import runs

        chosen = given(checkpoint=checkpoint.value, episodes=episodes, seed=seed, device=device)
        outcome = runs.evaluate(run, allow_import=allow_import or (), **chosen)
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def play(
    run: options.Run,
    gif: Annotated[Path | None, Option(help="Write the episode to this file.")] = None,
    checkpoint: options.Which = options.Checkpoint.best,
    seed: options.Seed = None,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Watch one episode, in the terminal or as a GIF. With a Go run, play against it."""
    from rlsuite.training.deploy import playback

    loaded = load_run(run, allow_import, checkpoint=checkpoint.value, seed=seed, device=device)
    with loaded, console.keeping_tracebacks():
        if gif:
            with console.working():
                playback.write_gif(loaded, gif)
            console.show({"gif": str(gif)}, {"Wrote": str(gif)}, as_json)
        elif as_json:
            console.show({"frames": list(playback.frames(loaded, "ansi"))}, {}, as_json)
        elif go.can_play(loaded):
            go.play_person(loaded, run / "games")
        else:
            _animate(playback.frames(loaded, "ansi"))


def _animate(frames: Iterable[str]) -> None:
    from rich.live import Live
    from rich.text import Text

    if not sys.stdout.isatty():
        print(*(console.printable(Text.from_ansi(frame).plain) for frame in frames), sep="\n\n")
        return
    with Live(auto_refresh=False) as screen:
        for step, frame in enumerate(frames):
            screen.update(Text.from_ansi(f"{frame}\nStep {step}"), refresh=True)
            time.sleep(0.15)


class Format(StrEnum):
    native = "native"
    onnx = "onnx"


def export(
    run: options.Run,
    out: Annotated[Path | None, Option(help="Default: in the run folder.")] = None,
    kind: Annotated[
        Format | None,
        Option("--format", help="Default: native, the learner's own, or onnx for --out X.onnx."),
    ] = None,
    bare: Annotated[
        bool, Option("--bare", help="The learner alone, without wrappers, masks or conversions.")
    ] = False,
    checkpoint: options.Which = options.Checkpoint.best,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's policy as ONNX, or an SB3 .zip, Hugging Face folder, table or weights."""
    if kind is Format.native and out and out.suffix.lower() == ".onnx":
        raise BadParameter(f"--format native: {out} is the name of an ONNX file.")
    chosen = given(onnx=kind is Format.onnx, bare=bare, checkpoint=checkpoint.value)
    with console.working(), allowing(allow_import):
        from rlsuite.scenarios import runs

        files = [*map(str, runs.export(run, out, allow_import=allow_import or (), **chosen))]
    console.show({"export": files[0], "files": files}, {"Wrote": " and ".join(files)}, as_json)
