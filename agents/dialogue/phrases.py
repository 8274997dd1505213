"""What each next token would cost for being a repeat, or part of a stock phrase.

A sampled reply seldom repeats a whole turn, though the greedy one does. So REINFORCE alone rarely
sees the fault. And no reward within a conversation can notice one phrase taking over all of them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from rlsuite.networks.language.tree import Tokens

REMEMBERED = 512
"""How many of the policy's latest replies count as recent."""

_START = (-1, -1)


def _continuations(turn: Sequence[int]) -> Iterator[tuple[Tokens, int]]:
    """Each token, after the one before it and after the two before it."""
    padded = (*_START, *turn)
    for place, token in enumerate(turn):
        yield padded[place + 1 : place + 2], token
        yield padded[place : place + 2], token


def _index(turns: Iterable[Sequence[int]]) -> defaultdict[Tokens, Counter[int]]:
    counts: defaultdict[Tokens, Counter[int]] = defaultdict(Counter)
    for turn in turns:
        for before, token in _continuations(turn):
            counts[before][token] += 1
    return counts


class TokenCosts:
    """A token costs `repeat` for completing a pair of tokens that the conversation has had, and as
    much again for a triple. It costs `phrase` · log(1 + n) for a triple that the `recent` replies
    have had n times. Ending after k tokens costs `repeat` · 4 / (k + 2), or the cheapest reply
    would be the shortest."""

    def __init__(
        self, recent: Iterable[Sequence[int]], stops: Collection[int], repeat: float, phrase: float
    ) -> None:
        self._recent = _index(recent)
        self._stops = stops
        self._repeat = repeat
        self._phrase = phrase

    def along(self, turns: Iterable[Tokens], reply: Tokens) -> list[dict[int, float]]:
        """At each place in `reply`, the tokens that would cost something there."""
        said, steps = _index(turns), _continuations(reply)
        costs: list[dict[int, float]] = []
        for (one, token), (two, _) in zip(steps, steps, strict=True):
            here = {each: self._phrase * math.log1p(n) for each, n in self._recent[two].items()}
            for before in (one, two):
                here |= {each: here.get(each, 0) + self._repeat for each in said[before]}
                said[before][token] += 1
            costs.append(here | dict.fromkeys(self._stops, self._repeat * 4 / (len(costs) + 2)))
        return costs
