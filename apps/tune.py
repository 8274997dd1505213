"""The `tune` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlsuite.apps import console, options
from rlsuite.apps.shared import given


def tune(
    config: Annotated[
        str, Argument(help="A training config, or a scenario: gridworld, go, stock, …")
    ],
    trials: Annotated[int | None, Option(help="In all. Default: 50.")] = None,
    minutes: Annotated[float | None, Option(help="In all, with the retest.")] = None,
    workers: options.Workers = None,
    storage: Annotated[
        str | None, Option(metavar="URL", help="PostgreSQL. Default: a file in the study's folder.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
    algo: options.Algo = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    device: options.Device = None,
    assignments: options.Assignments = None,
    out: Annotated[
        Path | None, Option(help="The study's folder. Default: studies/ and the config's name.")
    ] = None,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Search for better settings, and retest the best. The same command continues a study."""
    with console.working("trials") as progress:
        from rlsuite.training.config import merge, parse_assignments
        from rlsuite.tuning import studies

        flags = given(algo=algo, steps=steps, seed=seed, device=device)
        outcome = studies.tune(
            config,
            merge(flags, parse_assignments(assignments or ())),
            out=out,
            trials=trials,
            minutes=minutes,
            workers=workers,
            storage=storage,
            scheduler=scheduler,
            allow_import=allow_import or (),
            progress=progress,
        )
    console.show(outcome.result, outcome.summary, as_json)
