"""What the commands of every scenario do in the same way."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from typer import BadParameter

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


def _seeds(text: str | None) -> int | list[int]:
    try:
        numbers = [int(each) for each in (text or "1").split(",") if each.strip()]
    except ValueError:
        raise BadParameter(
            f"--seeds {text!r}: expected a count, or a list such as 1,2,3."
        ) from None
    return numbers if "," in (text or "") or not numbers else numbers[0]


def train_and_show(
    flags: dict[str, Any],
    config: Path | None,
    assignments: list[str] | None,
    out: Path | None,
    as_json: bool,
    seeds: str | None = None,
    workers: int | None = None,
    allow_import: list[str] | None = None,
) -> None:
    """One run, or with `seeds` or several algorithms, a comparison."""
    algos = [each.strip() for each in flags.get("algo", "").split(",") if each.strip()]
    with console.working() as progress:
        from rlsuite.training.config import merge, parse_assignments

        settings, train = merge(flags, parse_assignments(assignments or ())), load_api().train
        if seeds or len(algos) > 1:
            from rlsuite.tuning.batches import train_many

            train = partial(train_many, algos=algos, seeds=_seeds(seeds), workers=workers)
        outcome = train(
            settings, config=config, out=out, allow_import=allow_import or (), progress=progress
        )
    console.show(outcome.result, outcome.summary, as_json, outcome.picture)


def load_run(run: Path, allow_import: list[str] | None, **chosen: Any) -> Any:
    with console.working():
        return load_api().load(run, allow_import=allow_import or (), **given(**chosen))
