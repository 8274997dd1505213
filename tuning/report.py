"""A study's `report.html`: its history, importances, slices and retest."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import optuna
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from optuna.trial import FrozenTrial
from pydantic import JsonValue

from rlsuite.training.config import flatten
from rlsuite.training.report import page
from rlsuite.training.report.page import BASELINE, LEARNED, TARGET, WARNING
from rlsuite.training.report.results import Section, interval, number
from rlsuite.training.report.sharing import as_shown, without_folders
from rlsuite.training.scenario import find_scenario
from rlsuite.tuning.retest import Retest, Scores, values
from rlsuite.tuning.space import Dimension
from rlsuite.tuning.study_log import StudyLog, score_of

_FEWEST_FOR_IMPORTANCES = 8


def _shown(value: JsonValue) -> str:
    return json.dumps(without_folders(value), ensure_ascii=False)


def _scatter(
    axes: Axes, trials: Sequence[FrozenTrial], places: Sequence[float], winner: int
) -> None:
    """Trials with no finite value lie along the bottom. So do the worst, if they are far off."""
    scores, at = [score_of(each) for each in trials], np.array(places, float)
    heights, outcomes = values(scores), np.array([each.outcome for each in scores])
    finite, floor = np.isfinite(heights), -np.inf
    if finite.any():
        lower, top = np.percentile(heights[finite], [30, 100])
        floor = lower - 4 * (top - lower) if top > lower else floor
    shown = finite & (heights >= floor)
    for outcome, colour in (("pruned", BASELINE), ("complete", LEARNED)):
        if (chosen := shown & (outcomes == outcome)).any():
            label = outcome.capitalize()
            axes.plot(at[chosen], heights[chosen], "o", color=colour, ms=4, alpha=0.75, label=label)
    diverged, bottom = outcomes == "diverged", axes.get_xaxis_transform()
    for chosen, colour, label in [
        (~shown & ~diverged, BASELINE, "Lower"),
        (diverged, WARNING, "Diverged"),
    ]:
        if chosen.any():
            axes.plot(
                at[chosen], [0.02] * chosen.sum(), "v", c=colour, transform=bottom, label=label
            )
    for wanted, marker, label in [(0, "s", "Untuned"), (winner, "o", "Winner")]:
        chosen = shown & [each.number == wanted for each in trials]
        if chosen.any():
            axes.plot(at[chosen], heights[chosen], marker, ms=10, mfc="none", mec="k", label=label)
    axes.grid(axis="y", alpha=0.25)


def _overview(
    trials: Sequence[FrozenTrial], places: Sequence[float], winner: int, **labels: str
) -> Figure:
    figure = Figure(figsize=(8.4, 3.2), layout="constrained")
    _scatter(axes := figure.add_subplot(), trials, places, winner)
    axes.set(**labels)
    figure.legend(loc="outside upper center", ncols=6, fontsize=9)
    return figure


def _importances(trials: Sequence[FrozenTrial]) -> list[Section]:
    scratch = optuna.create_study(direction="maximize")
    scratch.add_trials(
        optuna.trial.create_trial(params=each.params, distributions=each.distributions, value=value)
        for each in trials[1:]
        if math.isfinite(value := score_of(each).value)
    )
    if len(scratch.trials) < _FEWEST_FOR_IMPORTANCES or len({t.value for t in scratch.trials}) < 2:
        caption = f"These need {_FEWEST_FOR_IMPORTANCES} tuned trials, not all of equal value."
        return [Section("Importances", caption)]
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    shares = optuna.importance.get_param_importances(scratch, evaluator=evaluator)
    figure = Figure(figsize=(8.4, 0.7 + 0.28 * len(shares)), layout="constrained")
    axes = figure.add_subplot()
    names = [name.removeprefix("log2 ").removeprefix("1 - ") for name in shares]
    axes.bar_label(axes.barh(names, [*shares.values()], color=LEARNED), fmt="{:.0%}", padding=3)
    axes.set(xticks=[], ylim=(len(shares) - 0.5, -0.5))
    axes.spines.bottom.set_visible(False)
    caption = (
        "How much the best quarter of trials differs from the rest in each setting (PED-ANOVA). "
        "A pruned trial counts with its last value."
    )
    return [Section("Importances", caption, figure)]


def _slice(axes: Axes, key: str, dimension: Dimension, study_log: StudyLog, winner: int) -> None:
    name = dimension.name(key)
    trials = [each for each in study_log.finished() if name in each.params]
    places = [each.distributions[name].to_internal_repr(each.params[name]) for each in trials]
    _scatter(axes, trials, np.exp2(places).tolist() if dimension.doubling else places, winner)
    axes.set_xlabel(name.removeprefix("log2 "))
    if dimension.choices is not None:
        labels = [f"{_shown(each):.20}".strip('"') for each in dimension.choices]
        axes.set_xticks(range(len(labels)), labels, rotation=20 * (len(labels) > 3))
        axes.set_xlim(-0.5, len(labels) - 0.5)
    elif trials and (dimension.log or dimension.complement or dimension.doubling):
        axes.set_xscale("log", base=2 if dimension.doubling else 10)
        axes.xaxis.set_major_formatter("{x:g}")
        few_decades = (
            math.log10(max(places, default=1) / min(places)) < 1 if dimension.log else False
        )
        axes.xaxis.set_minor_formatter(
            lambda x, _: f"{x:g}" if few_decades and f"{x:e}"[0] in "25" else ""
        )


def _slices(study_log: StudyLog, winner: int, measure: str) -> Section:
    dimensions = study_log.plan.space.dimensions
    rows = -(-len(dimensions) // 3)
    figure, first = Figure(figsize=(8.4, 2.2 * rows), layout="constrained"), None
    for place, (key, dimension) in enumerate(dimensions.items()):
        axes = figure.add_subplot(rows, 3, place + 1, sharey=first)
        axes.tick_params(labelsize=8, labelleft=place % 3 == 0)
        _slice(axes, key, dimension, study_log, winner)
        first = first or axes
    figure.supylabel(measure, fontsize=10)
    return Section("Slices", "Each trial's value against one setting, marked as above.", figure)


def _retest_figure(retest: Retest, measure: str) -> Section:
    def draw(axes: Axes, scores: Scores, title: str) -> None:
        for place, (trial, own) in enumerate(scores.items()):
            heights, colour = values(own), TARGET if trial == retest.winner.number else BASELINE
            axes.plot(np.full(len(own), place - 0.12), heights, "o", color=colour, ms=4, alpha=0.6)
            if np.isfinite(heights).all():
                margin = interval(heights)[1] - heights.mean()
                axes.errorbar(place + 0.12, heights.mean(), margin, fmt="D", c=colour, capsize=4)
        names = [f"Trial {trial}" if trial else "Untuned" for trial in scores]
        axes.set(xticks=range(len(names)), xticklabels=names, xlim=(-0.6, len(names) - 0.4))
        axes.set_title(title, fontsize=10)
        axes.grid(axis="y", alpha=0.25)

    figure = Figure(figsize=(8.4, 3), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    draw(left, retest.picks, "Picking the winner")
    draw(right, retest.tests, "Measuring its gain")
    left.set_ylabel(measure)
    caption = (
        "Each dot is a run on a new training seed, and each diamond a mean with its 95% interval. "
        "The two panels share no training seed."
    )
    if retest.fresh_episodes():
        caption += " Only the right one uses the test's episodes."
    return Section("Retest", caption, figure)


def _changes(study_log: StudyLog, retest: Retest) -> Section:
    space, before = study_log.plan.space, flatten(study_log.plan.record["current"])
    after = flatten(space.settings(retest.winner.params)) if retest.winner.number else {}
    rows = [[key, _shown(before.get(key)), _shown(value)] for key, value in after.items()]
    caption = "best.yaml has the winner's whole config." if rows else "The untuned settings won."
    return Section("Settings", caption, table=[["", "Untuned", "Winner"], *rows] if rows else ())


def write_report(
    folder: Path, study_log: StudyLog, retest: Retest, summary: dict[str, str], measure: str
) -> None:
    trials, winner, base = study_log.finished(), retest.winner.number, study_log.plan.base

    def sections() -> list[Section]:
        history = _overview(
            trials, [t.number for t in trials], winner, xlabel="Trial", ylabel=measure
        )
        caption = "Each trial's value on the search's seeds. A pruned trial shows its last one."
        found = [_retest_figure(retest, measure), _changes(study_log, retest)]
        found += [Section("History", caption, history), *_importances(trials)]
        if study_log.options.minimize_time:
            seconds = [score_of(each).seconds for each in trials]
            figure = _overview(trials, seconds, winner, xlabel="Seconds", ylabel=measure)
            found.append(Section("Value against time", "front/ has the best trade-offs.", figure))
        return [*found, _slices(study_log, winner, measure)]

    page.write_page(
        folder / "report.html",
        sections,
        title=f"Tuning {base.algo_title} on {base.env}",
        subtitle=f"Seed {base.seed} · {len(trials):,} trials in {number(study_log.seconds)} s",
        summary=summary,
        note="The gain comes from training seeds that played no part in the search or in the pick.",
        config=as_shown(
            study_log.config(retest.winner).model_dump(mode="json"),
            find_scenario(base).uncopied_inputs,
        ),
    )
