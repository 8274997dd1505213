"""Backpropagation beside temporal difference. The same as `rlsuite backprop`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rlsuite.apps import console, options


def backprop(
    steps: Annotated[int, Option(min=100, max=10**7, help="Updates of each learner.")] = 40_000,
    seed: Annotated[int, Option(min=0, help="The one seed that all others come from.")] = 0,
    out: Annotated[Path | None, Option(help="Default: a new folder under runs/.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write an illustrated report that sets backpropagation beside temporal difference."""
    with console.working():
        from rlsuite.scenarios.backprop.report import write_lesson

        result, summary = write_lesson(out, steps, seed)
    console.show(result, summary, as_json)


if __name__ == "__main__":
    app = console.application("", needs_arguments=False)
    app.command()(backprop)
    console.run(app)
