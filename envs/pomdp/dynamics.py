"""The POMDP's one set of dynamics, and Bayes' rule, as kernels."""

from typing import NamedTuple

import numpy as np

from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.core.random_streams import uniform

LAST_STEP = np.dtype([("state", np.int64), ("action", np.int64), ("seen", np.int64)])
NOTHING_SEEN = -1


class State(NamedTuple):
    """`belief` is empty where the env has no need of one."""

    last: Array
    belief: Array


class Tables(NamedTuple):
    """`Pomdp` describes the first four."""

    transitions: Array
    sightings: Array
    rewards: Array
    start: Array
    expected_rewards: Array
    """[A, S], or empty to pay the rewards that are drawn."""
    shows_action: bool
    scratch: Array


@leaf_kernel
def _draw(chances: Array, stream: Array) -> int:
    left = uniform(stream, 0)
    chosen = 0
    for index, chance in enumerate(chances):
        if chance > 0:
            chosen = index
            left -= chance
            if left < 0:
                break
    return chosen


@leaf_kernel
def update_belief(tables: Tables, belief: Array, action: int, seen: int) -> None:
    """b′(s′) ∝ O(z | s′, a)·Σ T(s′ | s, a)·b(s). An impossible observation gives zeros."""
    weights = tables.scratch
    for after in range(len(belief)):
        weights[after] = 0
    for state, chance in enumerate(belief):
        if chance > 0:
            for after in range(len(belief)):
                weights[after] += chance * tables.transitions[action, state, after]
    total = 0.0
    for after in range(len(belief)):
        weights[after] *= tables.sightings[action, after, seen]
        total += weights[after]
    for after in range(len(belief)):
        belief[after] = weights[after] / total if total > 0 else 0.0


@leaf_kernel
def reset(tables: Tables, state: State, stream: Array) -> None:
    state.last["state"] = _draw(tables.start, stream)
    state.last["seen"] = NOTHING_SEEN
    for index in range(len(state.belief)):
        state.belief[index] = tables.start[index]


@leaf_kernel
def step(tables: Tables, state: State, action: int, stream: Array) -> tuple[float, bool]:
    last, rewards = state.last, tables.rewards
    after = _draw(tables.transitions[action, last["state"]], stream)
    seen = _draw(tables.sightings[action, after], stream)
    reward = 0.0
    if len(tables.expected_rewards):
        for index, chance in enumerate(state.belief):
            reward += chance * tables.expected_rewards[action, index]
    else:
        reward = rewards[action, last["state"], after % rewards.shape[2], seen % rewards.shape[3]]
    last["state"] = after
    last["action"] = action
    last["seen"] = seen
    update_belief(tables, state.belief, action, seen)
    return reward, False


@leaf_kernel
def observe_last(tables: Tables, state: State, out: Array) -> None:
    actions, _, kinds = tables.sightings.shape
    if state.last["seen"] == NOTHING_SEEN:
        out[0] = actions * kinds if tables.shows_action else kinds
    else:
        out[0] = state.last["seen"] + (state.last["action"] * kinds if tables.shows_action else 0)


@leaf_kernel
def observe_belief(tables: Tables, state: State, out: Array) -> None:
    for index, chance in enumerate(state.belief):
        out[index] = chance
