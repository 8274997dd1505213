"""A model of the env, estimated by counting what followed each state and action."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rlsuite.core.kernels import Array, leaf_kernel
from rlsuite.core.random_streams import uniform
from rlsuite.envs.finite import FiniteModel

ENDED = -1
"""In place of a successor."""

PAIR, SUCCESSOR, COUNT, NEXT = range(4)
"""The columns of `outcomes`. A pair is s·A + a. NEXT is the pair's next outcome, or 0."""


class Experience(NamedTuple):
    first: Array
    """[S·A]: each pair's first row of `outcomes`, or 0. Row 0 is not used."""
    visits: Array
    """[S·A]."""
    tried: Array
    """[S·A]: the pairs that have been tried, in its first `sizes[0]` places."""
    outcomes: Array
    """Its rows up to `sizes[1]` are in use."""
    rewards: Array
    """The total for each outcome."""
    sizes: Array


def no_experience(pairs: int) -> Experience:
    by_pair = (np.zeros(pairs, np.int64) for _ in range(3))
    return Experience(*by_pair, np.zeros((1, 4), np.int64), np.zeros(1), np.zeros(2, np.int64))  # type: ignore[call-arg]


def with_room(experience: Experience, steps: int) -> Experience:
    """For that many more outcomes."""
    if (missing := experience.sizes[1] + 1 + steps - len(experience.rewards)) <= 0:
        return experience
    more = max(int(missing), len(experience.rewards))
    outcomes = np.pad(experience.outcomes, [(0, more), (0, 0)])
    return experience._replace(outcomes=outcomes, rewards=np.pad(experience.rewards, (0, more)))


def is_consistent(experience: Experience, states: int) -> bool:
    """Whether `record` could have made it."""
    first, visits, tried, outcomes, _, (pair_count, count) = experience
    pairs, successors, counts, links = outcomes[1 : count + 1].T
    if count != len(pairs) or ((pairs < 0) | (pairs >= len(first))).any():
        return False
    latest = np.zeros_like(first)
    for row, (pair, link) in enumerate(zip(pairs.tolist(), links.tolist(), strict=True), 1):
        if link != latest[pair]:
            return False
        latest[pair] = row
    return bool(
        ((successors >= ENDED) & (successors < states) & (counts > 0)).all()
        and np.array_equal(first, latest)
        and np.array_equal(visits, np.bincount(pairs, counts, len(visits)))
        and np.array_equal(np.sort(tried[: max(pair_count, 0)]), np.flatnonzero(visits))
        and pair_count == np.count_nonzero(visits)
    )


@leaf_kernel
def record(experience: Experience, pair: int, reward: float, successor: int) -> None:
    first, visits, tried, outcomes, rewards, sizes = experience
    if not visits[pair]:
        tried[sizes[0]] = pair
        sizes[0] += 1
    row = first[pair]
    while row and outcomes[row, SUCCESSOR] != successor:
        row = outcomes[row, NEXT]
    if not row:
        sizes[1] += 1
        row = sizes[1]
        outcomes[row, PAIR], outcomes[row, SUCCESSOR] = pair, successor
        outcomes[row, NEXT], first[pair] = first[pair], row
    visits[pair] += 1
    outcomes[row, COUNT] += 1
    rewards[row] += reward


@leaf_kernel
def imagine(experience: Experience, stream: Array) -> tuple[int, float, int]:
    """Any pair that has been tried, and a reward and a successor as often as they have followed."""
    first, visits, tried, outcomes, rewards, sizes = experience
    pair = tried[int(uniform(stream, 0) * sizes[0])]
    row, left = first[pair], int(uniform(stream, 0) * visits[pair])
    while left >= outcomes[row, COUNT]:
        row, left = outcomes[row, NEXT], left - outcomes[row, COUNT]
    return pair, rewards[row] / outcomes[row, COUNT], outcomes[row, SUCCESSOR]


def estimated_model(
    experience: Experience, states: int, actions: int, untried: float
) -> FiniteModel:
    """P(s′ | s, a) = N(s, a, s′) / N(s, a). An untried pair ends the episode, paying `untried`."""
    used = slice(1, experience.sizes[1] + 1)
    pairs, successors, counts, _ = experience.outcomes[used].T
    visits, going_on = experience.visits[: states * actions], successors != ENDED
    entries = (counts / visits[pairs])[going_on], (pairs[going_on], successors[going_on])
    totals = np.bincount(pairs, experience.rewards[used], len(visits))
    rewards = np.where(visits, totals / np.maximum(visits, 1), untried).reshape(states, actions)
    transitions = csr_array(entries, shape=(len(visits), states))
    return FiniteModel(transitions, rewards, np.full(states, 1 / states))
