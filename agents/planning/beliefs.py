"""Planning over beliefs. A value function is a set of vectors α, and V(b) = max α·b."""

import math
import time
from typing import NamedTuple

import numpy as np
from scipy.spatial import distance

from rlsuite.agents.planning.iteration import action_values, value_iteration
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.pomdp.model import Pomdp
from rlsuite.envs.pomdp.vector import PomdpVectorEnv

_WALKS, _EXPLORATION = 32, 0.3


class AlphaVectors(NamedTuple):
    vectors: Array
    """[V, S]."""
    actions: Array
    """[V]: the first action of the plan whose values each vector holds."""

    def values(self, beliefs: Array) -> Array:
        return np.asarray((beliefs @ self.vectors.T).max(axis=-1))

    def act(self, beliefs: Array) -> Array:
        return np.asarray(self.actions[(beliefs @ self.vectors.T).argmax(axis=-1)])


class PointBased(NamedTuple):
    policy: AlphaVectors
    points: int
    converged: bool
    """Whether more points had stopped raising the value before a limit was reached."""


def _check(gamma: float) -> None:
    if not 0 <= gamma < 1:
        raise InputError(
            f"gamma: a POMDP never ends, so its discount must be below 1, not {gamma:g}."
        )


def qmdp(model: Pomdp, gamma: float) -> AlphaVectors:
    """α_a = Q(·, a) of an agent that will see the state: an upper bound (Littman et al. 1995)."""
    _check(gamma)
    observed = model.fully_observed()
    q = action_values(observed, value_iteration(observed, gamma).values, gamma)
    return AlphaVectors(q.T, np.arange(q.shape[1]))


def _blind(model: Pomdp, gamma: float) -> AlphaVectors:
    """The values of taking one action for ever: a lower bound."""
    systems = np.eye(len(model.states)) - gamma * model.transitions
    vectors = np.linalg.solve(systems, model.expected_rewards.T[..., None])[..., 0]
    return AlphaVectors(vectors, np.arange(len(vectors)))


def backup(model: Pomdp, gamma: float, policy: AlphaVectors, beliefs: Array) -> AlphaVectors:
    """For each belief, the best α = r_a + γ·T_a·Σ_z O_az ⊙ (the best vector after a and z)."""
    candidates = np.empty((len(model.actions), *beliefs.shape))
    for action, transitions in enumerate(model.transitions):
        arrivals, ahead = beliefs @ transitions, np.zeros_like(beliefs)
        for chances in model.sightings[action].T:
            if (where := np.flatnonzero(chances)).size:
                seen = policy.vectors[:, where] * chances[where]
                ahead[:, where] += seen[(arrivals[:, where] @ seen.T).argmax(axis=1)]
        candidates[action] = model.expected_rewards[:, action] + gamma * ahead @ transitions.T
    actions = np.einsum("abs,bs->ab", candidates, beliefs).argmax(axis=0)
    return AlphaVectors(candidates[actions, np.arange(len(beliefs))], actions)


def _improved(model: Pomdp, gamma: float, old: AlphaVectors, beliefs: Array) -> AlphaVectors:
    """The vectors, old or new, that are best at some belief. So no belief's value falls."""
    vectors, actions = map(
        np.concatenate, zip(backup(model, gamma, old, beliefs), old, strict=True)
    )
    kept = np.unique((beliefs @ vectors.T).argmax(axis=1))
    return AlphaVectors(vectors[kept], actions[kept])


def _more_beliefs(
    model: Pomdp, gamma: float, policy: AlphaVectors, beliefs: Array, count: int
) -> Array:
    """Of those that the policy meets, with some exploring, the farthest from the ones held."""
    env = PomdpVectorEnv(_WALKS, model=model, observation="belief")
    random = np.random.default_rng(count)
    met = [env.reset(seed=count)[0]]
    for _ in range(min(math.ceil(2 / (1 - gamma)), 200)):
        explores = random.random(_WALKS) < np.linspace(0, 2 * _EXPLORATION, _WALKS)
        chance = random.integers(len(model.actions), size=_WALKS)
        met.append(env.step(np.where(explores, chance, policy.act(met[-1])))[0])
    candidates = np.unique(np.concatenate(met), axis=0).astype(float)
    candidates /= candidates.sum(axis=1, keepdims=True)
    gaps = distance.cdist(candidates, beliefs, "cityblock").min(axis=1)
    chosen: list[Array] = []
    while len(beliefs) + len(chosen) < count and gaps.max() > 1e-5:
        chosen.append(candidates[gaps.argmax()])
        gaps = np.minimum(gaps, np.abs(candidates - chosen[-1]).sum(axis=1))
    return np.vstack([beliefs, *chosen])


def point_based_value_iteration(
    model: Pomdp, gamma: float, points: int = 512, tolerance: float = 1e-6, seconds: float = 60
) -> PointBased:
    """A lower bound on the optimal values (Pineau et al. 2003), on a set of beliefs that doubles.

    It stops at `points` beliefs or after `seconds`, or once two doublings in a row have raised the
    start's value by less than `tolerance`.
    """
    _check(gamma)
    policy, beliefs, deadline = _blind(model, gamma), model.start[None], time.monotonic() + seconds
    history, count = [-np.inf] * 2, min(32, points)
    while True:
        beliefs, gain = _more_beliefs(model, gamma, policy, beliefs, count), np.inf
        while gain * gamma > tolerance * (1 - gamma) and time.monotonic() < deadline:
            before = policy.values(beliefs)
            policy = _improved(model, gamma, policy, beliefs)
            gain = (policy.values(beliefs) - before).max() - 1e-13 * np.abs(before).max()
        history.append(float(policy.values(model.start)))
        in_time = time.monotonic() < deadline
        converged = in_time and history[-1] - history[-3] < 2 * tolerance
        if converged or count >= points or not in_time:
            return PointBased(policy, len(beliefs), converged)
        count = min(2 * count, points)
