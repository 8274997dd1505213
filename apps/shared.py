"""What the commands of every scenario do in the same way."""

import inspect
from pathlib import Path
from typing import Any

from rlsuite.apps import console


def load_api() -> Any:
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
        outcome = load_api().train(
            settings, config=config, out=out, allow_import=allow_import or (), progress=progress
        )
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def load_run(run: Path, allow_import: list[str] | None, **chosen: Any) -> Any:
    with console.working():
        return load_api().load(run, allow_import=allow_import or (), **given(**chosen))
