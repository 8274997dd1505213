"""The report's picture of a gridworld: values as a heat map, and policies as arrows."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from rlsuite.agents.planning import action_values
from rlsuite.core.kernels import Array
from rlsuite.envs.gridworld.rendering import Painter
from rlsuite.scenarios.gridworld.problem import Problem
from rlsuite.training.report.results import Section

_WIDTH = 8.4
_MOST_ARROWS = 64  # cells along a side
_HEAT = LinearSegmentedColormap.from_list("heat", colormaps["Blues"](np.linspace(0.03, 0.72, 8)))


def _optimal_choices(problem: Problem) -> Array:
    """[S, A]: 1 for every action that ties for best."""
    q = action_values(problem.model, problem.optimal.values, problem.gamma)
    return np.asarray(np.isclose(q, q.max(axis=1, keepdims=True), rtol=1e-9, atol=0), float)


def _draw_arrows(axes: Axes, problem: Problem, weights: Array, followed: Array) -> None:
    world = problem.world
    cells, actions = np.nonzero((weights > 0.05) & (world.occupiable & world.reachable)[:, None])
    y, x = np.divmod(cells, problem.layout.cells.shape[1])
    unit = world.directions / np.linalg.norm(world.directions, axis=1, keepdims=True)
    dy, dx = unit[actions].T * (0.2 + 0.26 * weights[cells, actions])
    # A cell's only arrow is centred on it, and longer. Several fan out from the centre.
    alone = np.bincount(cells, minlength=len(weights))[cells] == 1
    dy, dx = dy * (1 + 0.4 * alone), dx * (1 + 0.4 * alone)
    axes.quiver(
        x - alone * dx / 2, y - alone * dy / 2, dx, dy,
        color=np.where(followed[cells, None], [0, 0, 0, 1], [0, 0, 0, 0.3]),
        angles="xy", scale_units="xy", scale=1, units="x", width=0.05, headwidth=4.5,
        headlength=4, headaxislength=3.6, minshaft=0.5,
    )  # fmt: skip


def _draw_map(axes: Axes, problem: Problem, values: Array, scale: ScalarMappable) -> None:
    layout, world = problem.layout, problem.world
    picture = Painter(layout, longest_side=1).background
    heat = scale.to_rgba(np.nan_to_num(values, neginf=scale.get_clim()[0]), bytes=True)[:, :3]
    shown = world.occupiable & world.reachable
    picture.reshape(-1, 3)[shown] = heat[shown]
    axes.imshow(picture, interpolation="none")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#3c4048")
    size = float(np.clip(110 / max(layout.cells.shape), 6, 12))
    y, x = np.nonzero(layout.where("start"))
    axes.plot(x, y, "s", ms=size * 1.9, mfc="none", mec="#cc3399", mew=1.6)
    for kind in ("goal", "hole") if max(layout.cells.shape) <= 24 else ():
        for y, x in np.argwhere(layout.where(kind)):
            axes.text(
                x, y, kind[0].upper(), size=size, c="w", weight="bold", ha="center", va="center"
            )


def values_and_policies(problem: Problem, policy: Array | None) -> Section:
    """The learned `policy` [S, A], if it can be drawn, beside the optimal one."""
    optimal, (height, width) = problem.optimal, problem.layout.cells.shape
    panels = [("Optimal", optimal.values, _optimal_choices(problem), optimal.policy)]
    if policy is not None:
        panels.insert(0, ("Learned", problem.evaluate(policy).values, policy, policy))
    shown = problem.world.occupiable & problem.world.reachable & np.isfinite(optimal.values)
    scale = ScalarMappable(
        Normalize(optimal.values[shown].min(), optimal.values[shown].max()), _HEAT
    )
    panel_height = float(np.clip(0.44 * _WIDTH * height / width, 1.0, 4.5))
    figure = Figure(figsize=(_WIDTH, panel_height + 0.45), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False)[0]
    figure.colorbar(scale, ax=grid, label="Value", shrink=0.85, aspect=5 * panel_height, pad=0.02)
    with_arrows = max(height, width) <= _MOST_ARROWS
    for axes, (title, values, weights, followed) in zip(grid, panels, strict=True):
        axes.set_title(title)
        _draw_map(axes, problem, values, scale)
        if with_arrows:
            _draw_arrows(axes, problem, weights, problem.visited(followed))
    caption = (
        f"Colour is each cell's exact value under the policy (γ = {problem.gamma:g}), on the "
        "optimal one's scale. A square marks a start; goals are green, holes and cliffs orange."
    )
    if with_arrows:
        caption += (
            " Arrows are black in cells that the policy visits, and longer for likelier actions."
            " The optimal panel shows every action that ties for best."
        )
    if policy is None:
        caption += " The learned policy has memory, so it has no one action for a cell."
    return Section("Values and policies", caption, figure)
