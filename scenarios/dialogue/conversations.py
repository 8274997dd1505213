"""Holding conversations from fixed openers, and what is measured on them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from rlsuite.core.kernels import Array
from rlsuite.envs.dialogue.chats import Chat, DialogueSimulator
from rlsuite.envs.dialogue.words import ngrams, words
from rlsuite.training.report.results import Result, interval

Speaker = Callable[[Sequence[Sequence[str]]], list[str]]
"""From conversations to the next turn of each."""

_FEWEST_FOR_A_BOOTSTRAP = 10
_PHRASE_WORDS = 4
_SHUFFLES = 20


class Talks(NamedTuple):
    chats: list[Chat]
    replies: list[str]
    """The speaker's own."""
    returns: Array
    terms: dict[str, float]
    """Each reward's mean over the replies."""

    @property
    def turns(self) -> Array:
        return np.array([len(chat) for chat in self.chats])


def converse(
    simulator: DialogueSimulator, speak: Speaker, openers: Sequence[str], scored: bool = True
) -> Talks:
    """One conversation from each opener, to its end."""
    chats = [Chat(opener) for opener in openers]
    said: list[tuple[int, tuple[str, ...], str]] = []
    while rows := [row for row, chat in enumerate(chats) if not simulator.is_over(chat)]:
        conversations = [tuple(chats[row].turns) for row in rows]
        replies = speak(conversations)
        said += zip(rows, conversations, replies, strict=True)
        simulator.advance([chats[row] for row in rows], replies)
    owners, before, texts = zip(*said, strict=True)
    terms = simulator.reward_model.terms(before, texts) if scored else {}
    returns = (
        np.bincount(owners, simulator.reward_model.total(terms)) if scored else np.zeros(len(chats))
    )
    return Talks(chats, list(texts), returns, {key: float(v.mean()) for key, v in terms.items()})


def distinct(replies: Sequence[str], size: int, count: int) -> float:
    """Distinct n-grams per word, in `count` words of replies that are taken at random.

    The ratio falls as a text grows, so only equal counts can be compared.
    """
    random, found = np.random.default_rng(0), 0
    for _ in range(_SHUFFLES):
        seen, left = set(), count
        for index in random.permutation(len(replies)):
            if left <= 0:
                break
            seen.update(ngrams(replies[index], size)[: max(left - size + 1, 0)])
            left -= len(words(replies[index]))
        found += len(seen)
    return found / _SHUFFLES / max(count, 1)


def commonest_phrase(replies: Sequence[str]) -> tuple[str, float]:
    """The four words in a row that most replies have, and the share of replies that have them."""
    counts = Counter(
        each for reply in replies for each in dict.fromkeys(ngrams(reply, _PHRASE_WORDS))
    )
    phrase, count = counts.most_common(1)[0] if counts else ((), 0)
    return " ".join(phrase), count / len(replies)


def statistics(speakers: Mapping[str, Talks]) -> dict[str, Result]:
    """Each speaker's figures. Distinct-n is measured on as many words as the tersest one said."""
    count = min(sum(len(words(reply)) for reply in each.replies) for each in speakers.values())
    figures = {}
    for name, talks in speakers.items():
        phrase, share = commonest_phrase(talks.replies)
        endings = Counter(chat.ending or "cap" for chat in talks.chats)
        figures[name] = {
            "turns": float(talks.turns.mean()),
            "turns_ci": interval(talks.turns),
            "distinct_1": distinct(talks.replies, 1, count),
            "distinct_2": distinct(talks.replies, 2, count),
            "words_compared": count,
            "words_per_reply": float(np.mean([len(words(reply)) for reply in talks.replies])),
            "commonest_phrase": phrase,
            "commonest_phrase_share": share,
            "endings": {key: endings[key] for key in ("dull", "repeat", "cap")},
            "mean_return": float(talks.returns.mean()),
            "rewards": talks.terms,
        }
    return figures


def ratio_interval(after: Array, before: Array) -> list[float]:
    """A paired bootstrap 95% interval for the ratio of the means.

    From a few conversations it would be far too narrow, so then there is none.
    """
    if len(after) < _FEWEST_FOR_A_BOOTSTRAP:
        return [np.nan, np.nan]
    found = stats.bootstrap(
        (after, before),
        lambda one, other, axis: one.mean(axis) / other.mean(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    return [float(end) for end in found.confidence_interval]
