"""`report.html`: one file, with nothing to fetch."""

import io
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlsuite.training.experiment import Experiment
from rlsuite.training.results import Result, Section, number
from rlsuite.training.run_folder import RunFolder
from rlsuite.training.scenario import Measurement
from rlsuite.training.storage import write_text

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
}
_LEARNED, _TARGET, _BASELINE = "#0072b2", "#009e73", "#777777"


def _learning_curve(
    curve: list[Measurement], chosen: int, name: str, levels: dict[str, float]
) -> Section:
    figure = Figure(figsize=(8.4, 3.2))
    axes = figure.add_axes((0.09, 0.15, 0.89, 0.74))
    steps, values = np.array([point[:2] for point in curve if not np.isnan(point.value)]).T
    finite = np.isfinite(values)
    axes.plot(steps, np.where(finite, values, np.nan), "o-", color=_LEARNED, ms=4, label="Learned")
    axes.plot(chosen, values[steps == chosen][0], "o", ms=11, mfc="none", mec="k", label="Reported")
    caption = (
        f"{name} during training. The circled checkpoint is the best, and is the one reported."
    )
    if not finite.all():
        bottom = axes.get_xaxis_transform()
        marks = steps[~finite], np.full((~finite).sum(), 0.03)
        axes.plot(*marks, "v", color="#d55e00", transform=bottom, label="Never ends")
    for label, level in levels.items():
        colour = _BASELINE if label == "Random" else _TARGET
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


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def write_report(
    run: RunFolder, experiment: Experiment, result: Result, curve: list[Measurement]
) -> None:
    """Report the policy that `experiment` holds, and the whole run's `curve`."""
    scenario = experiment.scenario
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        chosen, levels = result["checkpoint_steps"], scenario.levels(result)
        sections = [
            _learning_curve(curve, chosen, scenario.measure_name, levels),
            *scenario.sections(experiment.learner, experiment.greedy, result),
        ]
        drawn = [each._replace(figure=each.figure and _svg(each.figure)) for each in sections]
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        title=f"{run.config.algo.upper()} on {scenario.title}",
        summary=experiment.summary(result),
        sections=drawn,
        config=(run.path / "config.yaml").read_text(encoding="utf-8"),
        manifest=run.manifest,
        seed=run.config.seed,
        seconds=result["seconds"],
    )
    write_text(run.path / "report.html", page)
