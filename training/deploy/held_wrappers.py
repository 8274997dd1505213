"""A run's wrappers without its env, so that a policy can hold them.

They go round a stand-in, which hands them whatever observation the policy was given. Not every
wrapper can work so: one may read the env's attributes, or step it twice. `sort_wrappers` finds
out, by playing the real env and the stand-in side by side.
"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs

from rlsuite.agents.batches import row_of
from rlsuite.agents.deep.stepping import Step
from rlsuite.agents.random_state import separate_stream
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info
from rlsuite.training.config import WrapperEntry, Wrapping
from rlsuite.training.deploy.passive_wrappers import is_passive
from rlsuite.training.env.layers import (
    Env,
    ResetOutcome,
    StepOutcome,
    Tap,
    Wrapper,
    is_from_a_library,
    layers_of,
    wrappers_of,
)
from rlsuite.training.env.masks import through_wrappers
from rlsuite.training.env.single import adapt, wrap
from rlsuite.training.env.space_parts import Member, Space
from rlsuite.training.env.vector import Copies, layout_of, wrap_vector
from rlsuite.training.evaluation.episodes import at_random, random_actions, steps_of

_TRIAL_STEPS = 200
_MADE_UP_REWARD = 0.318


class _StandIn(Env):
    """Its reward is made up, so a wrapper that shows it to the policy fails the trial."""

    def __init__(self, observations: Space, actions: Space, spec: EnvSpec | None = None) -> None:
        self.observation_space, self.action_space, self.spec = observations, actions, spec
        self.observation: Member = None

    def reset(self, **_: Any) -> ResetOutcome:
        return self.observation, {}

    def step(self, action: Member) -> StepOutcome:
        return self.observation, _MADE_UP_REWARD, False, False, {}


class HeldWrappers:
    """Gymnasium wrappers, through the episodes of one env that is like `bare`."""

    def __init__(self, bare: Env, wrappers: Sequence[WrapperEntry]) -> None:
        self._stand_in = _StandIn(bare.observation_space, bare.action_space, bare.spec)
        self._outer = wrap(self._stand_in, wrappers)
        self.layers = wrappers_of(self._outer)
        self._action_wrappers = [
            each for each in self.layers if isinstance(each, gym.ActionWrapper)
        ]
        self._last_action: Member = None

    def observe(self, observation: Member, is_start: bool) -> Member:
        self._stand_in.observation = observation
        return self._outer.reset()[0] if is_start else self._outer.step(self._last_action)[0]

    def act(self, action: Member) -> Member:
        self._last_action = action
        for wrapper in reversed(self._action_wrappers):
            action = wrapper.action(action)
        return action

    def mask(self, own: Array) -> Array:
        return through_wrappers(own, self._action_wrappers)


class _VectorStandIn(DummyVecEnv):
    def __init__(self, count: int, observations: Space, actions: Space) -> None:
        super().__init__([lambda: _StandIn(observations, actions)] * count)
        self.observations: Member = None
        self.starts = np.zeros(count, bool)

    def reset(self) -> Member:
        return self.observations

    def step_wait(self) -> Step:
        infos: list[Info] = [{} for _ in self.starts]
        for index in self.starts.nonzero()[0].tolist():
            infos[index]["terminal_observation"] = row_of(self.observations, index)
        return self.observations, np.full(self.num_envs, _MADE_UP_REWARD), self.starts, infos


class HeldVecWrappers:
    """The config's `vec_wrappers` and `frame_stack`, through a batch of episodes."""

    def __init__(self, count: int, observations: Space, actions: Space, wrapping: Wrapping) -> None:
        self._stand_in = _VectorStandIn(count, observations, actions)
        self._outer = wrap_vector(self._stand_in, wrapping)
        self._has_begun = False

    def observe(self, observations: VecEnvObs, starts: Array) -> Member:
        self._stand_in.observations, self._stand_in.starts = observations, starts
        if self._has_begun:
            return self._outer.step_wait()[0]
        self._has_begun = True
        return self._outer.reset()

    def act(self, actions: Array) -> Array:
        self._outer.step_async(actions)
        return self._stand_in.actions


class _Event(NamedTuple):
    """A step, or a reset if `action` is None."""

    action: Member
    observation: Member


class _Recorder(Tap):
    events: tuple[_Event, ...] = ()

    def reset(self, **arguments: Any) -> ResetOutcome:
        outcome = self.env.reset(**arguments)
        self.events += (_Event(None, deepcopy(outcome[0])),)
        return outcome

    def step(self, action: Member) -> StepOutcome:
        given = deepcopy(action)
        outcome = self.env.step(action)
        self.events += (_Event(given, deepcopy(outcome[0])),)
        return outcome


def _is_same(one: Member, other: Member) -> bool:
    """In value, whatever the dtype."""
    if isinstance(one, dict | tuple | str) or isinstance(other, dict | tuple | str):
        return data_equivalence(one, other, exact=True)
    return np.array_equal(one, other)


def _replays(held: HeldWrappers, inner: Sequence[_Event], outer: Sequence[_Event]) -> bool:
    if len(inner) != len(outer):
        return False
    for within, outside in zip(inner, outer, strict=True):
        is_start = outside.action is None
        if not (is_start or _is_same(held.act(outside.action), within.action)):
            return False
        if not _is_same(held.observe(within.observation, is_start), outside.observation):
            return False
    return True


def _only_converts(layer: Wrapper) -> bool:
    """Whether it changes observations or actions, and is known to leave all else alone."""
    if is_from_a_library(type(layer)) and layer.observation_space != layer.env.observation_space:
        return True
    converters = gym.ObservationWrapper, gym.ActionWrapper
    return any(isinstance(layer, each) and type(layer).step is each.step for each in converters)


class SortedWrappers(NamedTuple):
    """The config's `wrappers`, by where they go when the policy is put to use."""

    held: tuple[WrapperEntry, ...] = ()
    """Those that go inside the policy."""
    left: tuple[WrapperEntry, ...] = ()
    """Those that stay on the env."""
    needs_left: bool = False
    """Whether those change what the policy sees or does, so that it is wrong without them."""


def sort_wrappers(env: EpisodeMonitor, wrapping: Wrapping, uses_masks: bool) -> SortedWrappers:
    """`env` is one of evaluation's. It is played for a few steps."""
    layout = layout_of(env)
    if not wrapping.wrappers or layout.bare is None:
        return SortedWrappers()
    inner = _Recorder(layout.bare)
    top: Env = inner
    held: list[WrapperEntry] = []
    left: list[WrapperEntry] = []
    can_part = True
    for wrapper in wrapping.wrappers:
        below, top = top, wrap(top, [wrapper])
        if isinstance(top, gym.Wrapper) and top.env is below and _only_converts(top):
            held.append(wrapper)
        else:
            left.append(wrapper)
            can_part &= all(map(is_passive, layers_of(top)[len(layers_of(below)) :]))
            # Any other might work out its reward from what a held one gives it.
            can_part &= not held or isinstance(top, gym.wrappers.TimeLimit | gym.RewardWrapper)
    if held and uses_masks and layout.masks is not None:
        can_part &= layout.masks.layer < len(layers_of(layout.bare))
    outer = _Recorder(top)
    trial = EpisodeMonitor(Copies([adapt(outer, layout.bare, "The env", wrapping)]))
    with separate_stream(0):
        for _ in islice(steps_of(trial, at_random, 0), _TRIAL_STEPS):
            pass
        try:
            can_part &= _replays(HeldWrappers(layout.bare, held), inner.events, outer.events)
        except Exception:  # whatever a wrapper does on finding no real env inside it
            can_part = False
    if can_part:
        return SortedWrappers(tuple(held), tuple(left))
    return SortedWrappers((), tuple(wrapping.wrappers), needs_left=True)


class _VectorRecorder(VecEnvWrapper):
    """Keeps the last actions and observations."""

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self.observations = deepcopy(observations)
        return observations

    def step_async(self, actions: Array) -> None:
        self.actions = deepcopy(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> Step:
        step = self.venv.step_wait()
        self.observations = deepcopy(step[0])
        return step


def can_replay_vec_wrappers(env: VecEnv, wrapping: Wrapping, held: Wrapping) -> bool:
    """Whether `held`, round a stand-in, does all that `wrapping` does round `env`'s one copy."""
    inner = _VectorRecorder(env.unwrapped)
    outer = wrap_vector(inner, wrapping)
    with separate_stream(0):
        outer.seed(0)
        seen, starts = outer.reset(), np.ones(1, bool)
        stack = HeldVecWrappers(1, inner.observation_space, inner.action_space, held)
        for _ in range(_TRIAL_STEPS):
            actions = random_actions(outer, np.random)
            try:
                observations = stack.observe(deepcopy(inner.observations), starts)
                converted = stack.act(actions.copy())
            except Exception:  # as in `sort_wrappers`
                return False
            if not _is_same(observations, seen):
                return False
            seen, _, starts, _ = outer.step(actions)
            if not _is_same(converted, inner.actions):
                return False
    return True
