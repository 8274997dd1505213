"""A wrapper that turns a partially observable env into an MDP over exact beliefs."""

from typing import SupportsFloat

import gymnasium as gym
import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.driver import Info, Member
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.envs.pomdp.dynamics import update_belief
from rlsuite.envs.pomdp.env import PomdpEnv


class _OfPomdp:
    def __init__(self, env: PomdpEnv) -> None:
        self._env = env
        self.size = len(env.model.states)

    def first(self, observation: Member) -> Array:
        return self._env.model.start.copy()

    def next(self, belief: Array, action: int, observation: Member, terminated: bool) -> Array:
        following = belief.copy()
        seen = int(observation) % len(self._env.model.observations)
        update_belief(self._env.constants, following, action, seen)
        return following


class _OfGridworld:
    """Over all cells. That the episode goes on is evidence too, and after its end all are 0."""

    def __init__(self, env: GridworldEnv) -> None:
        self._env = env
        self.size = len(env.world.terminal)
        moves = len(env.world.directions)
        transitions = env.model().transitions
        self._arrivals = [transitions[action::moves].T.tocsr() for action in range(moves)]

    def _given(self, belief: Array, observation: Member) -> Array:
        cells = np.flatnonzero(belief)
        differs = self._env.observe(cells) != observation
        belief[cells[differs.reshape(len(cells), -1).any(axis=1)]] = 0
        return np.asarray(belief / belief.sum())

    def first(self, observation: Member) -> Array:
        starts = np.bincount(self._env.first_cells, minlength=self.size)
        return self._given(starts.astype(np.float64), observation)

    def next(self, belief: Array, action: int, observation: Member, terminated: bool) -> Array:
        if terminated:
            return np.zeros_like(belief)
        return self._given(self._arrivals[action] @ belief, observation)


class Beliefs(gym.Wrapper[Array, int, Member, int], gym.utils.RecordConstructorArgs):
    """Observe the probability of each state, given all the actions and observations so far.

    `env` is a `POMDP-v0`, or a `Gridworld-v0` with a local view, whose observations no other
    wrapper has changed. Rewards are not taken as evidence. `belief` has it in double precision.
    """

    def __init__(self, env: gym.Env[Member, int]) -> None:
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

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.belief = self._filter.first(observation)
        return self.belief.astype(np.float32), info

    def step(self, action: int) -> tuple[Array, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.belief = self._filter.next(self.belief, int(action), observation, terminated)
        return self.belief.astype(np.float32), reward, terminated, truncated, info
