"""The exact model of an environment with finitely many states and actions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

ToyTextTable = Mapping[int, Mapping[int, Sequence[tuple[float, int, float, bool]]]]


@dataclass(frozen=True)
class FiniteModel:
    """A Markov decision process with S states and A actions.

    Attributes:
        transitions: Sparse [S·A, S]. Row `s·A + a` is P(s′ | s, a) for the episode going on. What
            the row lacks of 1 is the chance that the episode ends.
        rewards: [S, A], the expected reward.
        start: [S], the distribution of the first state.
    """

    transitions: csr_array
    rewards: Array
    start: Array

    def __post_init__(self) -> None:
        states, actions = self.rewards.shape
        if self.transitions.shape != (states * actions, states) or self.start.shape != (states,):
            raise InputError(
                f"Rewards of shape {self.rewards.shape} need transitions of shape "
                f"{(states * actions, states)} and a start of shape {(states,)}."
            )
        if not np.isfinite(self.rewards).all():
            raise InputError("The model has a reward that is not finite.")
        if not ((self.transitions.data > 0).all() and (self.ending_chance() > -1e-9).all()):
            raise InputError("Stored probabilities must be positive, and sum to at most 1 a row.")

    def ending_chance(self) -> Array:
        """[S, A], the chance that taking the action ends the episode."""
        going_on: Array = self.transitions @ np.ones(len(self.start))
        return 1 - going_on.reshape(self.rewards.shape)

    def at_start(self, values: Array) -> float:
        """The expectation of `values` [S] over the first state."""
        possible = self.start > 0
        return float(self.start[possible] @ values[possible])

    @classmethod
    def from_table(cls, table: ToyTextTable, start: Array) -> Self:
        """From a Gymnasium toy-text table: `table[s][a]` lists (chance, s′, reward, ended)."""
        states, actions = len(table), len(table[0])
        rewards = np.zeros((states, actions))
        chances, rows, columns = [], [], []
        for state, action in np.ndindex(states, actions):
            for chance, successor, reward, ended in table[state][action]:
                rewards[state, action] += chance * reward
                if chance > 0 and not ended:
                    chances.append(float(chance))
                    rows.append(state * actions + action)
                    columns.append(successor)
        transitions = csr_array((chances, (rows, columns)), shape=(states * actions, states))
        return cls(transitions, rewards, np.asarray(start, dtype=np.float64))
