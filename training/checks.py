"""The checks that every learner passes. Run them on your own, from a test or a script."""

from contextlib import suppress
from copy import deepcopy
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.batches import Observations, read_masks
from rlsuite.agents.learner import HasGraph, Learner, State
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.kernels import Array
from rlsuite.training import loop
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.evaluation.episodes import at_random, steps_of
from rlsuite.training.experiment import Experiment, Measurement
from rlsuite.training.resolution import resolve_config
from rlsuite.training.store import checkpoints
from rlsuite.training.store.storage import copy_tree, save_tree

_BRIEF = {"steps": 4000, "evaluation": {"times": 4, "episodes": 2}}
_OBSERVATIONS = 16


class _Stopped(Exception):
    pass


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _require_equal(one: object, other: object, fault: str) -> None:
    try:
        np.testing.assert_equal(one, other)
    except AssertionError as difference:
        raise AssertionError(f"{fault}{difference}") from None


def _train(config: Config, source: Path | None, target: Path, stop_at: float = np.inf) -> State:
    """A new experiment, from the checkpoint `source` to the checkpoint `target`."""
    with Experiment(config) as experiment:
        if source:
            checkpoints.load(source, experiment)

        def after_update(point: Measurement | None, is_best: bool) -> None:
            if stop_at <= experiment.learner.steps < config.steps:
                raise _Stopped

        with suppress(_Stopped):
            loop.train(experiment, after_update)
        save_tree(target, {"version": checkpoints.VERSION} | experiment.checkpoint_state())
        state: State = copy_tree(experiment.get_state())
        if source is None and stop_at == np.inf:
            _check_acting(experiment, target)
        return state | {"steps": experiment.learner.steps}


def _check_acting(trained: Experiment, checkpoint: Path) -> None:
    """A learner from the `checkpoint` must act as the `trained` one does, and so must its graph."""
    seen: list[tuple[Observations, Array | None, Array]] = []

    def note(env: VecEnv, observations: Observations, starts: Array) -> Array:
        masks = read_masks(env) if trained.learner.uses_masks else None
        seen.append((deepcopy(observations), masks, starts.copy()))
        if isinstance(env.action_space, spaces.Text):  # a random one may be pages long
            return trained.learner.predict(observations, greedy=True)[0]
        return at_random(env, observations, starts)

    def actions_of(learner: Learner, greedy: bool) -> list[Array]:
        actions, memory = [], None
        with separate_stream(0):
            for observations, masks, starts in seen:
                chosen, memory = learner.predict(
                    observations, greedy=greedy, masks=masks, memory=memory, episode_starts=starts
                )
                actions.append(chosen)
        return actions

    # In training's own env: another copy of a dialogue's would load a model to score its replies.
    with separate_stream(0):
        list(islice(steps_of(trained.env, note, 0), _OBSERVATIONS))
    expected = actions_of(trained.learner, greedy=True)
    before = copy_tree(trained.learner.get_state())
    actions_of(trained.learner, greedy=not trained.learner.can_sample)
    after = copy_tree(trained.learner.get_state())
    _require_equal(before, after, "`predict` changes its state. It should draw from np.random.")
    trained.close()  # the env may allow only one copy

    with Experiment(trained.config) as loaded:
        checkpoints.load(checkpoint, loaded, only_to_act=True)
        learner = loaded.learner
        found = actions_of(learner, greedy=True)
    _require_equal(
        found, expected, "Once loaded, it acts differently. Does its state lack something?"
    )
    if not isinstance(learner, HasGraph) or learner.abilities.plays_itself:
        return  # a graph holds no search
    graph = learner.graph(greedy=True)
    if graph.inputs.keys() <= {"action_masks"}:  # any other samples even so, or has a memory
        for (observations, masks, _), actions in zip(seen, expected, strict=True):
            is_same = graph.chooses(actions, observations, masks)
            _require(is_same, "Its graph does not act as `predict` does.")


def check_learner(algo: str | type, settings: Layer, *, repeatable: bool = True) -> None:
    """Train `algo` briefly, several times over, and raise `AssertionError` at its first fault.

    `settings` are a config's keys, with `env` among them. A resumed run must equal an unbroken one
    if the env can save its state. A learner whose threads or processes race is not `repeatable`.
    """
    config = resolve_config(merge(_BRIEF, settings, {"algo": algo}))
    with TemporaryDirectory() as folder:
        end, middle, other = (Path(folder, name) for name in ("end", "middle", "other"))
        whole = _train(config, None, end)
        stopped = _train(config, None, middle, stop_at=config.steps / 3)
        _require(stopped["steps"] < config.steps, "`learn` did not call back in mid-run.")
        loaded = _train(config, middle, other, stop_at=0)
        _require(loaded["steps"] == stopped["steps"], "`set_state` did not restore `steps`.")
        resumed = _train(config, middle, other)
        if repeatable and whole["env"] is not None:
            _require_equal(resumed, whole, "A resumed run differs. Does its state lack something?")
        elif repeatable:
            again = _train(config, None, other, stop_at=config.steps / 3)
            _require_equal(again, stopped, "One seed gave two runs.")

        longer = config.model_copy(update={"steps": whole["steps"] + config.steps // 4})
        _train(longer, end, other)
