"""Solve a gridworld exactly, or train an agent on it. The same as `rlsuite gridworld`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from rlsuite.apps import console, options
from rlsuite.apps.shared import Training, given, trains
from rlsuite.core.errors import InputError

app = console.application("Solve a gridworld exactly, or train an agent on it.")


class Method(StrEnum):
    value_iteration = "value-iteration"
    policy_iteration = "policy-iteration"
    random_policy = "random-policy"


Map = Annotated[
    str | None,
    Argument(
        metavar="[MAP]",
        help="A text, YAML or Moving AI file; maze-WIDTHxHEIGHT-SEED; or a built-in name, such as "
        "dyna-maze (the default), cliff, four-rooms or frozenlake-8x8.",
    ),
]
Gamma = Annotated[float | None, Option(help="The discount. Default: the map's, or 0.99.")]
Slip = Annotated[
    float | None, Option(help="The chance of going sideways. Default: the map's, or 0.")
]
StepReward = Annotated[
    float | None, Option(help="Added on every move. Default: the map's, or -0.01.")
]
Start = Annotated[str | None, Option(metavar="X,Y", help="The start's column and row, from 0.")]
Goal = Annotated[str | None, Option(metavar="X,Y", help="The goal's column and row, from 0.")]


def _table(grid: list[list[float]]) -> str:
    cells = [["" if value != value else f"{value:.4f}" for value in row] for row in grid]
    width = max(len(cell) for row in cells for cell in row)
    return "\n".join("  ".join((cell or "#").rjust(width) for cell in row) for row in cells)


@app.command()
def solve(
    layout: Map = None,
    gamma: Gamma = None,
    slip: Slip = None,
    step_reward: StepReward = None,
    start: Start = None,
    goal: Goal = None,
    method: Annotated[
        Method, Option(help="random-policy evaluates chance.")
    ] = Method.value_iteration,
    tolerance: Annotated[float, Option(help="The largest error of value iteration.")] = 1e-8,
    as_json: options.Json = False,
) -> None:
    """Work out a map's values and its best route."""
    from rlsuite.envs.gridworld.unused_settings import unused_settings
    from rlsuite.scenarios.gridworld.problem import Problem

    arguments = given(layout=layout, slip=slip, step_reward=step_reward, start=start, goal=goal)
    problem = Problem(gamma, **arguments)
    for message in unused_settings(problem.layout):
        raise InputError(message)
    solution = problem.solve(method.value, tolerance)
    result = {
        "start_value": solution.start_value,
        "gamma": problem.gamma,
        "method": method.value,
        "error_bound": solution.error_bound,
        "iterations": solution.iterations,
    }
    summary = {"Start value": f"{solution.start_value:.8g} (γ = {problem.gamma:g})"}
    if solution.error_bound is not None:
        summary["Error bound"] = f"{solution.error_bound:.1e}"
    summary["Method"] = f"{method.value}, {solution.iterations:,} iterations"
    pictures = []
    if problem.fits_a_screen:
        grid = problem.value_grid(solution.values)
        route = problem.route(solution.policy)
        result |= {"values": grid.tolist(), "route": route}
        pictures = [_table(grid.tolist()) if grid.shape[1] <= 13 else None, route]
    console.show(result, summary, as_json, *pictures)


@app.command()
@trains()
def train(
    training: Training,
    layout: Map = None,
    gamma: Gamma = None,
    slip: Slip = None,
    step_reward: StepReward = None,
    start: Start = None,
    goal: Goal = None,
    observation: Annotated[
        str | None, Option(help="index, coordinates, window, walls or image.")
    ] = None,
) -> None:
    """Train an agent, and measure it against the exact optimum."""
    arguments = given(layout=layout, slip=slip, step_reward=step_reward, start=start, goal=goal)
    arguments |= given(observation=observation)
    training.run(given(env="rlsuite/Gridworld-v0", gamma=gamma, env_kwargs=arguments))


if __name__ == "__main__":
    console.run(app)
