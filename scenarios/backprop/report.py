"""The lesson's page."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlsuite.core.kernels import Array
from rlsuite.scenarios.backprop import experiments
from rlsuite.scenarios.backprop.experiments import RATES, TARGET, WIDTHS, Deltas, Values
from rlsuite.training.report import page
from rlsuite.training.report.results import Result, Section
from rlsuite.training.store.run_folder import new_folder
from rlsuite.training.store.storage import to_json, write_text

_TABLE, _LINEAR = "Tabular TD", "TD through a linear network"
_COLOURS = (page.TARGET, page.LEARNED, page.WARNING)


def _descent(paths: dict[float, Array]) -> Section:
    figure = Figure(figsize=(8.4, 2.4), layout="constrained")
    panels, line = figure.subplots(1, len(paths), sharey=True), np.linspace(-2, 8, 100)
    for axes, (rate, path) in zip(panels, paths.items(), strict=True):
        axes.plot(line, (TARGET - line) ** 2 / 2, color=page.BASELINE, lw=1)
        axes.plot(path, (TARGET - path) ** 2 / 2, "o-", color=page.LEARNED, ms=3, lw=0.9)
        axes.set(title=f"α = {rate}", xlabel="w", xlim=(-2, 8), ylim=(-0.5, 12))
    panels[0].set_ylabel("Loss")
    caption = (
        f"w += α·δ with δ = {TARGET:g} − w, from w = 0. Each step multiplies the error by 1 − α. "
        "So a small rate creeps, one above 1 overshoots, and one above 2 diverges."
    )
    return Section("Gradient descent on one parameter", caption, figure)


def _network(deltas: Deltas) -> Section:
    figure = Figure(figsize=(8.4, 3.4), layout="constrained")
    axes, heights = figure.add_subplot(), [np.arange(n)[::-1] - (n - 1) / 2 for n in WIDTHS]
    largest = max(np.abs(each).max() for each in deltas.ours)
    axes.scatter([0] * WIDTHS[0], heights[0], 1100, "white", edgecolors="black", zorder=2)
    for layer, (ours, theirs) in enumerate(zip(*deltas, strict=True), 1):
        for below in heights[layer - 1]:
            for above in heights[layer]:
                axes.plot([layer - 1, layer], [below, above], color="#cccccc", lw=0.7, zorder=1)
        shades = {"cmap": "RdBu", "vmin": -2 * largest, "vmax": 2 * largest, "edgecolors": "black"}
        axes.scatter([layer] * len(ours), heights[layer], 1100, ours, zorder=2, **shades)
        for height, value in zip(heights[layer], ours, strict=True):
            axes.text(layer, height, f"{value:+.2f}", ha="center", va="center", fontsize=9)
        gap = f"autograd differs by {np.abs(ours - theirs).max():.0e}"
        axes.text(layer, -2.85, gap, ha="center", fontsize=8, color=page.BASELINE)
    axes.set(
        xticks=range(4), xticklabels=["Inputs", "Tanh layer", "Tanh layer", "Outputs"], yticks=[]
    )
    axes.set(xlim=(-0.3, 3.4), ylim=(-3, 2.6))
    axes.spines[:].set_visible(False)
    caption = (
        "Each unit's δ for one example under squared error. At the outputs, δ = target − output. "
        "Further left, δ = (1 − o²)·Σ W·δ of the next layer. Every weight then moves by α·δ·o, "
        "where o is its input."
    )
    return Section("The δ of each layer", caption, figure)


def _errors(found: Values, name: str) -> Array:
    return np.asarray(np.sqrt(((found.curves[name] - found.true) ** 2).mean(axis=1)))


def _three_ways(found: Values) -> Section:
    learners = [name for name in found.curves if name != _LINEAR]
    figure = Figure(figsize=(8.4, 5), layout="constrained")
    panels = figure.subplot_mosaic([["Exact", *learners], ["errors"] * 4])
    grids = {"Exact": found.true} | {name: found.curves[name][-1] for name in learners}
    for name, values in grids.items():
        grid = values.reshape(found.problem.layout.cells.shape)
        panels[name].imshow(grid, cmap="Blues", vmin=found.true.min(), vmax=1.8 * found.true.max())
        for (y, x), value in np.ndenumerate(grid):
            panels[name].text(x, y, f"{value:.1f}", ha="center", va="center", fontsize=8)
        panels[name].set_title(name, fontsize=10)
        panels[name].set_axis_off()
    for name, colour in zip(learners, _COLOURS, strict=True):
        panels["errors"].plot(found.steps, _errors(found, name), color=colour, label=name)
    panels["errors"].set(xlabel="Updates", ylabel="Root mean square error", ylim=(0, None))
    panels["errors"].xaxis.set_major_formatter(EngFormatter(sep=""))
    panels["errors"].legend()
    caption = (
        "The random policy's values in Sutton and Barto's example 3.5, from one walk. "
        "Regression is told the truth: W += α·δ·o with δ = V_true(s) − V(s). The table guesses: "
        "V(s) += α·δ with δ = r + γ·V(s′) − V(s). The third sends that same δ back through the "
        "network. Both networks have 32 tanh units and one-hot inputs."
    )
    return Section("One gridworld's values, three ways", caption, figure)


def _same_update(found: Values, gap: float) -> Section:
    figure = Figure(figsize=(8.4, 3), layout="constrained")
    axes = figure.add_subplot()
    for state in np.argsort(found.true)[[0, 16, -3, -1]]:
        lines = axes.plot(found.steps, found.curves[_TABLE][:, state], color=page.LEARNED)
        lines += axes.plot(found.steps, found.curves[_LINEAR][:, state], "k.", ms=4)
    axes.set(xlabel="Updates", ylabel="Value")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(
        lines,
        ["The table's entry", "The linear network's weight"],
        loc="outside upper center",
        ncols=2,
    )
    caption = (
        "With a one-hot input, o is 1 at the state's own weight and 0 elsewhere. So in a linear "
        "network with no bias, W += α·δ·o is the table's += α·δ. Four states are drawn. Over all "
        f"states, the two never differ by more than {gap:.0e}, which is float32's rounding."
    )
    return Section("The two rules are one", caption, figure)


def write_lesson(out: Path | None, steps: int, seed: int) -> tuple[Result, dict[str, str]]:
    """The result, and the same in words."""
    folder = new_folder(out, "backprop")
    paths = {rate: experiments.one_parameter(rate) for rate in RATES}
    deltas, found = experiments.layer_deltas(seed), experiments.learn_values(steps, seed)
    gap = float(np.abs(found.curves[_TABLE] - found.curves[_LINEAR]).max())
    errors = {name: float(_errors(found, name)[-1]) for name in found.curves}
    delta_gap = max(
        float(np.abs(ours - theirs).max()) for ours, theirs in zip(*deltas, strict=True)
    )
    summary = {
        "δ against autograd": f"differs by at most {delta_gap:.1e}",
        **{name: f"root mean square error {error:.3f}" for name, error in errors.items()},
        "Table against linear network": f"differs by at most {gap:.1e}",
    }
    result = {
        "steps": steps,
        "delta_difference": delta_gap,
        "errors": errors,
        "table_difference": gap,
    }
    write_text(folder / "result.json", to_json(result))
    page.write_page(
        report := (folder / "report.html").absolute(),
        lambda: [_descent(paths), _network(deltas), _three_ways(found), _same_update(found, gap)],
        title="Backpropagation beside temporal difference",
        subtitle=f"Seed {seed} · {steps:,} updates",
        summary=summary,
        note="Both kinds of learning compute an error δ, and move a number by α·δ. They differ in "
        "where the target comes from.",
    )
    return result | {"report": str(report)}, summary | {"Report": str(report)}
