"""Reward terms, and their weighted sum."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from rlsuite.core.errors import InputError, suggestion
from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.corpus import Corpus
from rlsuite.envs.dialogue.words import ending, novelty

Reward = Callable[[Sequence[str], str], float]
"""From the turns so far and a reply, to a number."""
ModelScores = Callable[[Collection[str], Sequence[Sequence[str]], Sequence[str]], dict[str, Array]]

FROM_MODELS = ("ease_of_answering", "information_flow", "coherence", "backward")
REWARDS: dict[str, Reward] = {
    "novelty": novelty,
    "continuation": lambda turns, reply: float(ending(turns, reply) is None),
}
"""Functions by name. Add your own, and configs can give it a weight."""
DEFAULT_REWARDS = {
    "ease_of_answering": 0.25,
    "information_flow": 0.25,
    "coherence": 0.5,
    "novelty": 2.0,
    "continuation": 1.0,
}

_HUMAN_REPLIES = 96
_UNSCALED = ("novelty", "continuation")
_LOWEST, _HIGHEST = -3.0, 1.0


def _term(name: str, given: object) -> tuple[Reward | None, float]:
    """A weight, a function, or a pair of both."""
    if callable(given):
        return given, 1.0
    function, weight = given if isinstance(given, tuple) and len(given) == 2 else (None, given)
    if isinstance(weight, bool) or not (isinstance(weight, int | float) and math.isfinite(weight)):
        raise InputError(f"rewards: {name}: expected a weight, not {given!r:.60}.")
    if function is None and name not in (known := [*FROM_MODELS, *REWARDS]):
        raise InputError(f"rewards: unknown reward {name!r}. {suggestion(name, known)}")
    return function or REWARDS.get(name), float(weight)


class RewardModel:
    """Scores replies. `scorers` gives the terms that need models.

    With `normalize`, a term is measured in standard deviations from the mean of human replies in
    the training part, from −3 to +1. Far above people lie the replies that game a term: an echo is
    the most coherent of all. `novelty` and `continuation` stay between 0 and 1.
    """

    def __init__(
        self, rewards: Mapping[str, object], corpus: Corpus, scorers: ModelScores, normalize: bool
    ) -> None:
        terms = {name: _term(name, given) for name, given in rewards.items()}
        self.weights = {name: weight for name, (_, weight) in terms.items() if weight}
        if not self.weights:
            raise InputError("rewards: give at least one a weight other than 0.")
        self._functions = {name: function for name, (function, _) in terms.items() if function}
        self._corpus = corpus
        self._normalize = normalize
        self.scorers = scorers
        self.scales: dict[str, Sequence[float]] = {}
        """Each term's mean and standard deviation, once they have been measured."""

    def _raw(
        self, names: Collection[str], conversations: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> dict[str, Array]:
        modelled = [name for name in names if name not in self._functions]
        values = self.scorers(modelled, conversations, replies) if modelled else {}
        for name in names:
            if function := self._functions.get(name):
                values[name] = np.array([*map(function, conversations, replies)], float)
            if not np.isfinite(values[name]).all():
                raise InputError(f"rewards: {name} gave a value that is not a finite number.")
        return {name: values[name] for name in names}

    def _calibrate(self, names: Collection[str]) -> None:
        reply_pairs = self._corpus.reply_pairs("train")
        chosen = np.random.default_rng(0).permutation(len(reply_pairs))[:_HUMAN_REPLIES]
        conversations, replies = zip(*(reply_pairs[index] for index in chosen), strict=True)
        for name, values in self._raw(names, conversations, replies).items():
            spread = float(values.std()) if np.ptp(values) > 1e-6 else 1.0
            self.scales[name] = (0, 1) if name in _UNSCALED else (float(values.mean()), spread)

    def terms(
        self,
        conversations: Sequence[Sequence[str]],
        replies: Sequence[str],
        only: Collection[str] | None = None,
    ) -> dict[str, Array]:
        """Each term's value for each reply, before its weight. `only` narrows them, if it can."""
        names = [name for name in self.weights if only is None or name in only] or [*self.weights]
        values = self._raw(names, conversations, replies)
        if not self._normalize:
            return values
        if unscaled := [name for name in self.weights if name not in self.scales]:
            self._calibrate(unscaled)
        return {
            name: ((each - self.scales[name][0]) / self.scales[name][1]).clip(_LOWEST, _HIGHEST)
            for name, each in values.items()
        }

    def total(self, terms: Mapping[str, Array]) -> Array:
        return np.asarray(sum(self.weights[name] * values for name, values in terms.items()))
