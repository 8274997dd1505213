"""A comparison as tables for a terminal, as CSV, and as a page."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.compare import comparison, statistics
from rlsuite.training.compare.comparison import IGNORES_MASKS, Method
from rlsuite.training.report.page import PALETTE, write_page
from rlsuite.training.report.results import (
    Outcome,
    Result,
    Section,
    Table,
    as_text,
    not_held_out,
    number,
)
from rlsuite.training.store.run_folder import new_folder
from rlsuite.training.store.storage import write_text

_FEW_SEEDS = 5
_CURVE_POINTS, _CURVE_RESAMPLES = 50, 1000


def _span(bounds: Sequence[float], form: Callable[[float], str] = number) -> str:
    return "none" if np.isnan(bounds[0]) else " to ".join(map(form, bounds))


def _scores_table(result: Result) -> Table:
    table = [["Method", "Seeds", "IQM", "95% interval", "Steps", "Seconds"]]
    for row in result["methods"]:
        figures = number(row["iqm"]), _span(row["iqm_ci"]), f"{row['steps']:,}"
        table.append([row["method"], str(len(row["runs"])), *figures, f"{row['seconds']:.1f}"])
    cuts = [row["cut_episodes"] for row in result["methods"]]
    if any(cuts):
        for cells, cut in zip(table, ["Cut episodes", *map("{:,}".format, cuts)], strict=True):
            cells.append(cut)
    return table


def _improvement_table(result: Result) -> Table:
    """Each pair once, the better method first."""
    table = [["Method over method", "Probability of improvement", "95% interval"]]
    rows = result["methods"]
    for index, row in enumerate(rows):
        for other in (each["method"] for each in rows[index + 1 :]):
            found = row["improvement_over"][other]
            figures = f"{found['probability']:.2f}", _span(found["ci"], "{:.2f}".format)
            table.append([f"{row['method']} over {other}", *figures])
    return table


def _write_csv(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """Every text begins with a letter, a digit or a dot: none is a formula."""
    text = io.StringIO()
    blanked = [["" if cell != cell else cell for cell in row] for row in rows]
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(blanked)
    write_text(path, text.getvalue())


def _as_shared(run: str, folder: Path) -> str:
    """The way to a run from `folder`. Its name alone, if the way would spell out whose it is."""
    place, folder = Path(run).resolve(), folder.resolve()
    meeting = next((each for each in place.parents if folder.is_relative_to(each)), None)
    if meeting is None or meeting == meeting.parent or meeting in Path.home().parents:
        way = place.name
    else:
        way = Path(os.path.relpath(place, folder)).as_posix()
    return way if way[0].isalnum() or way[0] == "." else f"./{way}"


def _write_tables(folder: Path, result: Result) -> None:
    methods, pairs, runs = [], [], []
    for row in result["methods"]:
        name = row["method"]
        figures = [len(row["runs"]), row["iqm"], *row["iqm_ci"], row["steps"], row["seconds"]]
        methods.append([name, *figures, row["cut_episodes"]])
        pairs += [[name, k, v["probability"], *v["ci"]] for k, v in row["improvement_over"].items()]
        places = [_as_shared(each, folder) for each in row["runs"]]
        runs += [[name, *each] for each in zip(row["seeds"], row["scores"], places, strict=True)]
    heading = ["method", "seeds", "iqm", "low", "high", "steps", "seconds", "cut_episodes"]
    _write_csv(folder / "comparison.csv", [heading, *methods])
    _write_csv(
        folder / "improvement.csv", [["method", "over", "probability", "low", "high"], *pairs]
    )
    _write_csv(folder / "runs.csv", [["method", "seed", "score", "run"], *runs])


def _aligned(method: Method, axis: int) -> tuple[Array, Array]:
    """Places along steps or seconds that every run has reached, and [places, runs] values."""
    curves = [each.curve for each in method.runs if each.curve.size]
    if not curves:
        return np.empty(0), np.empty((0, 1))
    first, last = max(each[axis, 0] for each in curves), min(each[axis, -1] for each in curves)
    places = np.linspace(first, max(first, last), _CURVE_POINTS)
    return places, np.transpose([np.interp(places, each[axis], each[2]) for each in curves])


def _curves(methods: Sequence[Method], name: str) -> Section:
    figure = Figure(figsize=(8.4, 3.4 + 0.22 * len(methods)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axis, (axes, unit) in enumerate(zip(panels, ("Steps", "Seconds"), strict=True)):
        for index, method in enumerate(methods):
            places, values = _aligned(method, axis)
            colour = PALETTE[index % len(PALETTE)]
            dashes = ("-", "--", ":")[index // len(PALETTE) % 3]
            middle = statistics.interquartile_mean(values)
            axes.plot(places, middle, dashes, color=colour, label=None if axis else method.label)
            band = statistics.bootstrap(
                statistics.interquartile_mean, values, resamples=_CURVE_RESAMPLES
            )
            axes.fill_between(places, *band, color=colour, alpha=0.18, lw=0)
        axes.set(xlabel=unit, ylabel="" if axis else name, xlim=(0, None))
        axes.grid(axis="y", alpha=0.25)
    panels[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    short = max(len(each.label) for each in methods) < 20
    figure.legend(loc="outside upper center", ncols=4 if short else 1, fontsize=9)
    caption = (
        "The interquartile mean over seeds during training, with its 95% bootstrap band. Seconds "
        "are by the clock, so they depend on what else the machine was doing."
    )
    return Section("Learning curves", caption, figure)


def _summary(methods: Sequence[Method], result: Result) -> dict[str, str]:
    """What was measured, and what a reader must know before trusting the ranks."""
    rows = result["methods"]
    freshness = [row["fresh_episodes"] for row in rows]
    files = sorted({name for each in methods for run in each.runs for name in run.data_files})
    if False in freshness:
        measured_on = "episodes that the env replays whatever its seed, so training met them too"
    elif None in freshness:
        measured_on = "episodes of an env that ignores its seed, which training may have met"
    elif files:
        caveat = not_held_out(files, "Training, or the choice of checkpoint,")
        measured_on = f"each run's test episodes. {caveat}"
    else:
        measured_on = "each run's held-out seeds and data"
    summary = {"Score": f"{result['score']}, on {measured_on}"}
    fewest = min(len(each.runs) for each in methods)
    if fewest == 1:
        summary["Caution"] = "From 1 seed there is no interval. Train five or more."
    elif fewest < _FEW_SEEDS:
        summary["Caution"] = (
            f"From {fewest} seeds there is too narrow an interval. Train five or more."
        )
    if any(each.label.endswith(IGNORES_MASKS) for each in methods):
        summary["Masks"] = f"A method marked {IGNORES_MASKS} could make moves that the env forbids."
    if cut := sum(row["cut_episodes"] for row in rows):
        summary["Cut episodes"] = (
            f"{cut:,} were cut short, so the scores lack what they would have paid later."
        )
    unrecorded = sum(run.origin.identity is None for each in methods for run in each.runs)
    if unrecorded and methods[0].runs[0].origin.env_code:
        summary["Older runs"] = (
            f"{unrecorded} did not record the env's data files or registered arguments, "
            "which are taken to be the same."
        )
    for method in methods:
        if method.settings not in method.label:
            summary[method.label] = method.settings
    return summary


def _write_comparison(folder: Path, methods: Sequence[Method], result: Result) -> Outcome:
    scores = _scores_table(result)
    pairs = _improvement_table(result)
    env = methods[0].runs[0].config.env_id
    summary = _summary(methods, result)
    _write_tables(folder, result)
    ranking = (
        "IQM is the mean of the seeds without the best and the worst quarter. Intervals are by "
        "bootstrap over the seeds. Seconds are the median run's."
    )
    chance = "The chance that a run of the first method scores above a run of the second."
    write_page(
        report := folder / "report.html",
        lambda: [
            Section("Ranking", ranking, table=scores),
            *([Section("Head to head", chance, table=pairs)] if len(methods) > 1 else []),
            _curves(methods, result["score"]),
        ],
        title=f"Comparison on {env}",
        subtitle=f"{sum(len(each.runs) for each in methods)} runs",
        summary=summary | {"Ranked first": methods[0].label},
        note="runs.csv, beside this page, has each run's score and folder.",
    )
    places = {"report": str(report.absolute()), "csv": str((folder / "comparison.csv").absolute())}
    picture = "\n\n".join(as_text(each) for each in (scores, pairs) if len(each) > 1)
    return Outcome(
        result | places, summary | {"CSV": places["csv"], "Report": places["report"]}, picture
    )


def compare(
    paths: Iterable[Path], out: Path | None, same_env: bool = False, *, is_ours: bool = False
) -> Outcome:
    """Rank finished runs, and only then make the folder `out`, unless that `is_ours` already."""
    runs = [comparison.read_run(each) for each in comparison.runs_in(paths)]
    if not runs:
        raise InputError("Name the runs to compare.")
    methods = comparison.methods_of(runs, same_env)
    folder = out if out and is_ours else new_folder(out, "comparison")
    return _write_comparison(folder, methods, comparison.summarize(methods))
