"""A run's `report.html`."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlsuite.core.documents import read_mapping
from rlsuite.core.errors import InputError
from rlsuite.training.experiment import Experiment, Measurement
from rlsuite.training.report.page import BASELINE, LEARNED, PALETTE, TARGET, WARNING, write_page
from rlsuite.training.report.results import Outcome, Section, number
from rlsuite.training.report.sharing import as_shown
from rlsuite.training.store.run_folder import RunFolder
from rlsuite.training.yardstick import Presenter, Yardstick

_NOTE = "An interval covers chance in the episodes, not the spread between training seeds."


def _learning_curve(
    curve: list[Measurement], chosen: int, yardstick: Yardstick, levels: dict[str, float]
) -> Section:
    name = yardstick.measure_name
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
    which = "best" if yardstick.picks_best else "last"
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


def _sections(presenter: Presenter) -> list[Section]:
    sections = list(presenter.sections())
    if not all(isinstance(each, Section) for each in sections):
        raise InputError("A presenter's `sections` must return a list of Section.")
    return sections


def write_report(
    run: RunFolder,
    experiment: Experiment,
    outcome: Outcome,
    presenter: Presenter,
    curve: list[Measurement],
) -> None:
    """`curve` is the whole run's, though the experiment may hold an earlier checkpoint."""
    config, yardstick = run.config, experiment.yardstick
    chosen, seconds = outcome.result["checkpoint_steps"], outcome.result["seconds"]
    write_page(
        run.path / "report.html",
        lambda: [
            _learning_curve(curve, chosen, yardstick, presenter.levels()),
            *_sections(presenter),
        ],
        title=f"{config.algo_title} on {yardstick.title}",
        subtitle=f"Seed {config.seed} · trained in {seconds:.1f} s · begun {run.manifest.created}",
        summary=outcome.summary,
        note=_NOTE,
        config=as_shown(
            read_mapping(run.path / "config.yaml"), experiment.scenario.uncopied_inputs
        ),
        versions=run.manifest.versions,
    )
