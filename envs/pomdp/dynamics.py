"""The POMDP's one set of dynamics, and Bayes' rule, as kernels."""

import numpy as np

from rlsuite.core.kernels import Array, kernel, leaf_kernel
from rlsuite.core.random_streams import uniform


@leaf_kernel
def _draw(chances: Array, streams: Array, copy: int) -> int:
    left, chosen = uniform(streams, copy), 0
    for index, chance in enumerate(chances):
        if chance > 0:
            chosen, left = index, left - chance
            if left < 0:
                break
    return chosen


@kernel
def begin(start: Array, chosen: Array, streams: Array, states: Array) -> None:
    for copy in range(len(states)):
        if chosen[copy]:
            states[copy] = _draw(start, streams, copy)


@kernel
def step(
    transitions: Array, sightings: Array, rewards: Array, streams: Array, states: Array,
    actions: Array, live: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Step the `live` copies in place. Returns their observations and rewards."""
    for action in actions:
        if not 0 <= action < len(transitions):
            raise ValueError("An action is outside the action space.")
    seen, earned = np.zeros(len(states), np.int64), np.zeros(len(states))
    for copy in range(len(states)):
        if not live[copy]:
            continue
        action, state = actions[copy], states[copy]
        states[copy] = after = _draw(transitions[action, state], streams, copy)
        seen[copy] = z = _draw(sightings[action, after], streams, copy)
        earned[copy] = rewards[action, state, after % rewards.shape[2], z % rewards.shape[3]]
    return seen, earned


@kernel
def next_beliefs(
    transitions: Array, sightings: Array, beliefs: Array, actions: Array, seen: Array
) -> Array:
    """[N, S]: b′(s′) ∝ O(z | s′, a)·Σ T(s′ | s, a)·b(s). An impossible observation gives zeros."""
    result = np.zeros_like(beliefs)
    for row in range(len(result)):
        belief, total = result[row], 0.0
        for state in range(len(belief)):
            chance = beliefs[row, state]
            if chance > 0:
                for after in range(len(belief)):
                    belief[after] += chance * transitions[actions[row], state, after]
        for after in range(len(belief)):
            belief[after] *= sightings[actions[row], after, seen[row]]
            total += belief[after]
        for after in range(len(belief) * (total > 0)):
            belief[after] /= total
    return result
