"""A wrapper that turns a partially observable env into an MDP over exact beliefs."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.envs.pomdp.dynamics import next_beliefs
from rlsuite.envs.pomdp.env import PomdpEnv


class _OfPomdp:
    def __init__(self, env: PomdpEnv) -> None:
        self._model, self.size = env.model, len(env.model.states)

    def first(self, observation: Any) -> Array:
        return self._model.start.copy()

    def next(self, belief: Array, action: int, observation: Any, terminated: bool) -> Array:
        model, seen = self._model, observation % len(self._model.observations)
        step = np.array([[action], [seen]], np.int64)
        return np.asarray(next_beliefs(model.transitions, model.sightings, belief[None], *step)[0])


class _OfGridworld:
    """Over all cells. That the episode goes on is evidence too, and after its end all are 0."""

    def __init__(self, env: GridworldEnv) -> None:
        self._env, self.size, moves = env, len(env.world.terminal), len(env.world.directions)
        transitions = env.model().transitions
        self._arrivals = [transitions[action::moves].T.tocsr() for action in range(moves)]

    def _given(self, belief: Array, observation: Any) -> Array:
        cells = np.flatnonzero(belief)
        differs = self._env.observe(cells) != observation
        belief[cells[differs.reshape(len(cells), -1).any(axis=1)]] = 0
        return np.asarray(belief / belief.sum())

    def first(self, observation: Any) -> Array:
        return self._given(
            np.bincount(self._env.first_cells, minlength=self.size) * 1.0, observation
        )

    def next(self, belief: Array, action: int, observation: Any, terminated: bool) -> Array:
        return (
            belief * 0 if terminated else self._given(self._arrivals[action] @ belief, observation)
        )


class Beliefs(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Observe the probability of each state, given all the actions and observations so far.

    `env` is a `POMDP-v0`, or a `Gridworld-v0` with a local view, whose observations no other
    wrapper has changed. Rewards are not taken as evidence. `belief` has it in double precision.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        inner = env.unwrapped
        is_raw = env.observation_space == inner.observation_space
        self._filter: _OfPomdp | _OfGridworld
        if is_raw and isinstance(inner, GridworldEnv):
            self._filter = _OfGridworld(inner)
        elif is_raw and isinstance(inner, PomdpEnv) and inner.options.observation != "belief":
            self._filter = _OfPomdp(inner)
        else:
            raise InputError("Beliefs needs a POMDP or a gridworld with its own observations.")
        self.observation_space = gym.spaces.Box(0, 1, (self._filter.size,))
        self.belief = np.zeros(self._filter.size)

    def reset(self, **arguments: Any) -> tuple[Array, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self.belief = self._filter.first(observation)
        return self.belief.astype(np.float32), info

    def step(self, action: int) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.belief = self._filter.next(self.belief, int(action), observation, terminated)
        return self.belief.astype(np.float32), reward, terminated, truncated, info
