"""A run's `report.html`."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlsuite.core.documents import read_mapping
from rlsuite.training.experiment import Experiment
from rlsuite.training.report.page import BASELINE, LEARNED, PALETTE, TARGET, WARNING, write_page
from rlsuite.training.report.results import Result, Section, number
from rlsuite.training.report.sharing import as_shown
from rlsuite.training.scenario import Measurement, Scenario
from rlsuite.training.store.run_folder import RunFolder

_NOTE = "An interval covers chance in the episodes, not the spread between training seeds."


def _learning_curve(curve: list[Measurement], scenario: Scenario, result: Result) -> Section:
    chosen, name, levels = (
        result["checkpoint_steps"],
        scenario.measure_name,
        scenario.levels(result),
    )
    figure = Figure(figsize=(8.4, 3.2))
    axes = figure.add_axes((0.09, 0.15, 0.89, 0.74))
    steps, values = np.array([point[:2] for point in curve if not np.isnan(point.value)]).T
    finite = np.isfinite(values)
    for part, colour in zip(curve[-1].parts or (), PALETTE[1:], strict=False):
        points = [(point.steps, point.parts[part]) for point in curve if point.parts]
        axes.plot(*np.transpose(points), ".-", color=colour, lw=1, label=part)
    label = "Mean" if curve[-1].parts else "Learned"
    axes.plot(steps, np.where(finite, values, np.nan), "o-", color=LEARNED, ms=4, label=label)
    axes.plot(chosen, values[steps == chosen][0], "o", ms=11, mfc="none", mec="k", label="Reported")
    which = "best" if scenario.picks_best else "last"
    caption = f"{name} during training. The {which} checkpoint, circled, is the one reported."
    if not finite.all():
        bottom = axes.get_xaxis_transform()
        marks = steps[~finite], np.full((~finite).sum(), 0.03)
        axes.plot(*marks, "v", color=WARNING, transform=bottom, label="Never ends")
    for label, level in levels.items():
        colour = BASELINE if label == "Random" else TARGET
        axes.axhline(level, color=colour, ls="--", lw=1.2, label=f"{label}: {number(level)}")
    shown = np.abs([*values[finite], *levels.values()])
    if shown.max() > 100 * max(shown[np.argmax([*values[finite], *levels.values()])], 1):
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        caption += " The vertical axis is logarithmic."
    axes.set(xlabel="Steps", ylabel=name)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", alpha=0.25)
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.48, 1.01), ncols=5, fontsize=9, columnspacing=1
    )
    return Section("Learning curve", caption, figure)


def write_report(
    run: RunFolder, experiment: Experiment, result: Result, curve: list[Measurement]
) -> None:
    """Report the policy that `experiment` holds, and the whole run's `curve`."""
    scenario, seconds, seed = experiment.scenario, result["seconds"], run.config.seed
    write_page(
        run.path / "report.html",
        lambda: [
            _learning_curve(curve, scenario, result),
            *scenario.sections(experiment.learner, experiment.greedy, result),
        ],
        title=f"{run.config.algo.upper()} on {scenario.title}",
        subtitle=f"Seed {seed} · trained in {seconds:.1f} s · begun {run.manifest.created}",
        summary=experiment.summary(result),
        note=_NOTE,
        config=as_shown(read_mapping(run.path / "config.yaml"), scenario.uncopied_inputs),
        versions=run.manifest.versions,
    )
