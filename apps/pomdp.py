"""Solve a POMDP, or train agents on it. The same as `rlsuite pomdp`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from rlsuite.apps import console, options
from rlsuite.apps.shared import Training, algorithms_in, given, trains
from rlsuite.core.errors import InputError

_ENV = "rlsuite/POMDP-v0"

app = console.application("Solve a POMDP, or train agents with and without memory on it.")


class Memory(StrEnum):
    all = "all"
    belief = "belief"
    lstm = "lstm"
    none = "none"


File = Annotated[str, Argument(help="A .POMDP file, or tiger.")]
Gamma = Annotated[float | None, Option(help="The discount. Default: the file's.")]


@app.command()
def solve(
    file: File = "tiger",
    gamma: Gamma = None,
    points: Annotated[int, Option(min=1, max=10_000, help="The most beliefs to plan at.")] = 512,
    seconds: Annotated[float, Option(min=0, help="The longest to plan for.")] = 60,
    as_json: options.Json = False,
) -> None:
    """Bound the optimal value by point-based value iteration and by QMDP."""
    from rlsuite.envs.pomdp.reader import load_pomdp
    from rlsuite.scenarios.pomdp import solving

    model = load_pomdp(file)
    result = solving.solve(model, model.discount if gamma is None else gamma, points, seconds)
    console.show(result, solving.describe(result), as_json)


def _check_memory(training: Training, memory: Memory) -> None:
    """--memory overrides a config file, as any option does, but not another option."""
    from rlsuite.scenarios.pomdp.comparison import with_memory
    from rlsuite.training.config import merge, parse_assignments
    from rlsuite.training.resolution import given_settings

    typed = merge(given(algo=training.algo), parse_assignments(training.assignments or ()))
    algos = algorithms_in(typed.pop("algo", ""))
    with_memory(typed, memory)
    for algo in algos:
        with_memory(given_settings({"env": _ENV, "algo": algo}, None, ()), memory)


@app.command()
@trains()
def train(
    training: Training,
    file: Annotated[str | None, Argument(help="A .POMDP file. Default: tiger.")] = None,
    memory: Annotated[
        Memory | None, Option(help="Train one agent. Default: compare all three.")
    ] = None,
    gamma: Gamma = None,
) -> None:
    """Train with no memory, an LSTM and exact beliefs, and set each against the solution."""
    from rlsuite.scenarios.pomdp.comparison import MEMORIES, compare_memories
    from rlsuite.training.config import merge

    own = given(env=_ENV, gamma=gamma, env_kwargs=given(model=file))
    if memory is Memory.all and training.is_batch:
        raise InputError("--memory all compares single runs. With --seeds, name one memory.")
    if memory is None or memory is Memory.all:
        training.run(own, None if training.is_batch else compare_memories)
        return
    _check_memory(training, memory)
    training.run(merge(own, MEMORIES[memory]))


if __name__ == "__main__":
    console.run(app)
