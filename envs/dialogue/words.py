"""What can be judged from the words alone: dullness, repeats and novelty."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

DULL_REPLIES = (
    "I don't know",
    "I don't know what you mean",
    "I have no idea",
    "I'm not sure",
    "I agree",
    "That's true",
    "Yeah",
    "Ok",
)
"""The replies whose likelihood measures how hard a turn is to answer."""

REPEAT_OVERLAP = 0.8

Words = tuple[str, ...]
Ending = Literal["dull", "repeat"]

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
_MORE_DULL = (
    "I don't know what you are talking about", "I don't know what you're talking about",
    "I know what you mean", "you know what I mean", "I do not know", "I am not sure",
    "that is true", "I don't understand", "I see", "I know", "I guess", "I think so", "me too",
    "you too", "me neither", "no idea", "not sure", "for sure", "either", "too", "idk", "dunno",
    "yes", "yep", "yup", "yea", "ya", "no", "nope", "okay", "sure", "true", "same", "right", "cool",
    "nice", "wow", "oh", "well", "lol", "exactly", "agreed",
)  # fmt: skip


@functools.lru_cache(maxsize=20_000)
def words(text: str) -> Words:
    """Without case, punctuation or apostrophes."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("'", "").replace("’", "")
    return tuple(_WORD.findall(plain))


_PHRASES = sorted((" ".join(words(each)) for each in DULL_REPLIES + _MORE_DULL), key=len)
_DULL = re.compile(rf"\b(?:{'|'.join(reversed(_PHRASES))}|a?(?:ha)+h?|hm+)\b")


def is_dull(text: str) -> bool:
    """Whether it has nothing but dull phrases and fillers, or no words at all."""
    return not _DULL.sub("", " ".join(words(text))).strip()


@functools.lru_cache(maxsize=4096)
def _distinct_words(text: str) -> frozenset[str]:
    return frozenset(words(text))


def overlap(first: str, second: str) -> float:
    """The distinct words that they share, as a part of the longer one's."""
    one, other = _distinct_words(first), _distinct_words(second)
    return len(one & other) / max(len(one), len(other), 1)


def ending(turns: Sequence[str], reply: str) -> Ending | None:
    """Why `reply` ends the conversation. Any earlier turn counts, so no cycle is too long."""
    if is_dull(reply):
        return "dull"
    return "repeat" if any(overlap(turn, reply) > REPEAT_OVERLAP for turn in turns) else None


def ngrams(text: str, size: int) -> list[Words]:
    said = words(text)
    return [said[start : start + size] for start in range(len(said) - size + 1)]


def novelty(turns: Sequence[str], reply: str) -> float:
    """The part of the reply's word pairs that neither it nor the conversation has had before."""
    pairs = ngrams(reply, 2)
    earlier = (pair for turn in turns for pair in ngrams(turn, 2))
    return len(set(pairs).difference(earlier)) / max(len(pairs), 1)


def clip(text: str, most: int) -> str:
    """Its first sentences, within `most` words. A longer first sentence is cut."""
    parts = text.split(maxsplit=most)
    if len(parts) <= most:
        return text
    kept = " ".join(parts[:most])
    sentences = re.match(r".*[.!?](?= )", kept + " ")
    return sentences[0] if sentences else kept
