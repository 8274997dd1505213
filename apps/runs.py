"""The commands that work on any run: train, resume, evaluate, play and export."""

import inspect
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from rlsuite.apps import console, options


def _runs() -> Any:
    """`rlsuite.scenarios.runs`, loaded late.

    Torch's optimizers guard some methods against `torch.compile`, which no command uses, and the
    guard imports that compiler: most of a second. This process does without the guard.
    """
    from torch.optim import Optimizer

    from rlsuite.scenarios import runs

    for name in ("add_param_group", "state_dict", "load_state_dict"):
        setattr(Optimizer, name, inspect.unwrap(getattr(Optimizer, name)))
    return runs


def given(**values: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {key: value for key, value in values.items() if value is not None}


def train_and_show(
    flags: dict[str, Any],
    config: Path | None,
    assignments: list[str] | None,
    out: Path | None,
    allow_import: list[str] | None,
    as_json: bool,
) -> None:
    with console.working() as progress:
        from rlsuite.training.config import merge, parse_assignments

        settings = merge(flags, parse_assignments(assignments or ()))
        outcome = _runs().train(
            settings, config=config, out=out, allow_import=allow_import or (), progress=progress
        )
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def train(
    env_id: Annotated[str | None, Argument(help="A Gymnasium id, or module:Id.")] = None,
    algo: options.Algo = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    out: options.Out = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Train an agent on any Gymnasium env."""
    if not (env_id or config):
        raise BadParameter("Name an env, as in `rlsuite train CartPole-v1`, or give --config.")
    flags = given(env=env_id, algo=algo, steps=steps, seed=seed, device=device)
    train_and_show(flags, config, assignments, out, allow_import, as_json)


def resume(
    run: options.Run,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Finish a run that was stopped."""
    with console.working() as progress:
        outcome = _runs().resume(
            run, device=device, allow_import=allow_import or (), progress=progress
        )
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
    with console.working():
        chosen = given(checkpoint=checkpoint.value, episodes=episodes, seed=seed, device=device)
        outcome = _runs().evaluate(run, allow_import=allow_import or (), **chosen)
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def load_run(run: Path, allow_import: list[str] | None, **chosen: Any) -> Any:
    with console.working():
        return _runs().load(run, allow_import=allow_import or (), **given(**chosen))


def play(
    run: options.Run,
    gif: Annotated[Path | None, Option(help="Write the episode to this file.")] = None,
    checkpoint: options.Which = options.Checkpoint.best,
    seed: options.Seed = None,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Watch one episode, in the terminal or as a GIF."""
    from rlsuite.training import playback

    with load_run(
        run, allow_import, checkpoint=checkpoint.value, seed=seed, device=device
    ) as loaded:
        if gif:
            with console.working():
                playback.write_gif(loaded, gif)
            console.show({"gif": str(gif)}, {"Wrote": str(gif)}, as_json)
        elif as_json:
            console.show({"frames": list(playback.frames(loaded, "ansi"))}, {}, as_json)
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


def export(
    run: options.Run,
    out: Annotated[Path | None, Option(help="Default: in the run folder.")] = None,
    checkpoint: options.Which = options.Checkpoint.best,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's model: an SB3 .zip, a Hugging Face folder, a table or weights."""
    with load_run(run, allow_import, checkpoint=checkpoint.value) as loaded:
        path = out or run / loaded.learner.export_name
        loaded.learner.export(path)
    console.show({"export": str(path)}, {"Wrote": str(path)}, as_json)
