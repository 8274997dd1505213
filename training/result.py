"""A run's result: its policy against its yardstick, as data and in words."""

import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.training.config import Config
from rlsuite.training.experiment import Experiment
from rlsuite.training.report.results import Result, interval, not_held_out, number, with_interval
from rlsuite.training.yardstick import Presenter, Score

_SEEDING_NOTES = {
    "unseeded": "The env ignores its seed, so these episodes cannot be played again.",
    "self-seeded": "The env ignores its seed, and plays one series of episodes from its start.",
    "fixed": "The env plays one and the same episode, whatever its seed.",
}
_ADDED_LATER = ("run", "steps", "seconds", "report")
_IS_FRESH = {"seeded": True, "unseeded": None, "self-seeded": False, "fixed": False}


def score_of(experiment: Experiment, episodes: int | None = None) -> Score:
    """On seeds that nothing else has used."""
    learner, yardstick, greedy = experiment.learner, experiment.yardstick, experiment.greedy
    return yardstick.score(learner, greedy, episodes or yardstick.final_episodes(learner, greedy))


def evaluate_policy(experiment: Experiment, episodes: int | None) -> tuple[Result, Presenter]:
    config, learner, recorder = experiment.config, experiment.learner, experiment.recorder
    score = score_of(experiment, episodes)
    masks = experiment.envs.layout.masks
    result = {
        "env": config.env,
        "env_code": recorder.env_code,
        "identity": recorder.identity(experiment.env, learner).model_dump(),
        "env_code_changed": bool(recorder.other_code),
        "algo": config.algo,
        "path": learner.path,
        "checkpoint_steps": learner.steps,
        "mode": "greedy" if score.greedy else "sampled",
        "uses_masks": learner.uses_masks,
        "env_has_masks": masks is not None and masks.is_binding,
        "measure": experiment.yardstick.measure_name,
        "measured": float(score.value),
        **figures_of(experiment, score),
        "data_files": sorted(recorder.data()),
    }
    presenter = experiment.yardstick.references(learner, score)
    if not isinstance(presenter, Presenter):
        raise InputError("A yardstick's `references` must return a Presenter of its figures.")
    for name, value in presenter.figures.items():
        if name in _ADDED_LATER or (name in result and value != result[name]):
            raise InputError(
                f"A yardstick's figure cannot be called {name!r}, as every result has one."
            )
    return result | presenter.figures, presenter


def figures_of(experiment: Experiment, score: Score) -> Result:
    """What a result says of the episodes behind it."""
    played = score.episodes.without_repeats()
    seeding, bounds = played.seeding, interval(played.returns)
    if seeding == "fixed" and score.greedy:
        if np.ptp(played.returns) > 0:  # the seed tells later on than the probe looked
            seeding = "seeded"
        elif experiment.envs.layout.has_users_code:
            bounds = interval(played.returns[:1])
    discounted = {}
    if experiment.config.gamma is not None and played.limit is not None:
        discounted["discounted_return"] = float(played.discounted.mean())
    return {
        **discounted,
        "episodes": len(played.returns),
        "mean_return": float(played.returns.mean()),
        "return_ci": bounds,
        "mean_length": float(played.lengths.mean()),
        "seeding": seeding,
        "fresh_episodes": _IS_FRESH[seeding],
        "cut_episodes": played.cut,
        "episode_limit": played.limit,
    }


def summary(config: Config, result: Result, presenter: Presenter) -> dict[str, str]:
    """`result` in words, by heading."""
    mean = with_interval(result["mean_return"], result["return_ci"])
    learner = f"{config.algo_label}, {result['path']} path, {result['steps']:,} steps"
    if result["uses_masks"]:
        learner += ", with action masks"
    elif result["env_has_masks"]:
        learner += ", ignoring the env's action masks"
    shares_data = result["fresh_episodes"] and result["data_files"]
    kind = "fresh episodes" if result["fresh_episodes"] and not shares_data else "episodes"
    origin = f"from step {result['checkpoint_steps']:,}"
    if result["checkpoint_steps"] == 0:
        origin += ", before any training"
    lines = {
        "Learner": learner,
        "Policy": f"{result['mode']} actions, {origin}",
        "Mean return": f"{mean} over {result['episodes']:,} {kind}, undiscounted",
    }
    if result["measured"] != result["mean_return"] and "policy_value" not in result:
        lines[result["measure"]] = number(result["measured"])
    if "discounted_return" in result and "policy_value" not in result:
        value = number(result["discounted_return"])
        lines["Discounted"] = f"{value}, at γ = {config.gamma:g}"
    if note := _SEEDING_NOTES.get(result["seeding"]):
        lines["Episodes"] = note
    user = "The choice of checkpoint" if config.train_env_kwargs else "Training"
    if shares_data:
        lines["Episodes"] = not_held_out(result["data_files"], user)
    if result["fresh_episodes"] is False:
        lines["Episodes"] += f" {user} saw the same, so the result says nothing of new ones."
    if result["env_code_changed"]:
        lines["Changed code"] = "The env's code was edited after the training had begun."
    if result["cut_episodes"]:
        lines["Cut short"] = (
            f"{result['cut_episodes']:,} of the episodes had not ended after "
            f"{result['episode_limit']:,} steps, and were cut there. "
            "Set env_kwargs.max_episode_steps for another limit."
        )
    return lines | presenter.summary()
