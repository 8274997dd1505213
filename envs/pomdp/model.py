"""A partially observable Markov decision process, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel


@dataclass(frozen=True, eq=False)
class Pomdp:
    """With S states, A actions and Z observations.

    Attributes:
        transitions: [A, S, S], T(s′ | s, a).
        sightings: [A, S, Z], O(z | s′, a), where s′ is the state arrived in.
        rewards: [A, S, S, Z], R(a, s, s′, z). Each of the last two axes may have length 1.
        start: [S], the distribution of the first state.
    """

    name: str
    states: tuple[str, ...]
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    discount: float
    transitions: Array
    sightings: Array
    rewards: Array
    start: Array

    @cached_property
    def expected_rewards(self) -> Array:
        """[S, A]: r(s, a) = Σ T(s′ | s, a)·O(z | s′, a)·R(a, s, s′, z)."""
        by_arrival = self.rewards[..., 0]
        if self.rewards.shape[3] > 1:
            by_arrival = np.einsum("as...z,a...z->as...", self.rewards, self.sightings)
        return np.ascontiguousarray((self.transitions * by_arrival).sum(axis=2).T)

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether the actions alone decide what happens and what is seen."""
        tables = (self.start, self.transitions, self.sightings)
        return all((np.count_nonzero(each, axis=-1) == 1).all() for each in tables)

    def fully_observed(self) -> FiniteModel:
        """The same problem for an agent that sees the state."""
        by_state = self.transitions.transpose(1, 0, 2).reshape(-1, len(self.states))
        return FiniteModel(csr_array(by_state), self.expected_rewards, self.start)
