"""A corpus: cleaned, without duplicates, and split by dialogue."""

import functools
import hashlib
import importlib.resources
import itertools
import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.contacts import without_contacts
from rlsuite.envs.dialogue.omissions import Omissions
from rlsuite.envs.dialogue.readers import read_dialogues
from rlsuite.envs.dialogue.transcripts import Message
from rlsuite.envs.dialogue.words import Words, clip, is_dull, words

DEFAULT = "chitchat"
TURN_WORDS = 20
"""The longest opener, and the longest turn that is learned from."""

Part = Literal["train", "validation", "test"]
Dialogue = tuple[str, ...]

_OPENER_WORDS = 5
_CONTEXT_TURNS = 8


class ReplyPair(NamedTuple):
    """A human reply, and the turns before it."""

    turns: Dialogue
    reply: str


def _scrubbed(text: str) -> str:
    """On one line, without links, addresses, phone numbers or halves of broken emoji."""
    text = unicodedata.normalize("NFC", text.encode(errors="ignore").decode())
    return " ".join(without_contacts(" ".join(text.split())).split())


def _joined(first: str, second: str) -> str:
    return f"{first}{'.' if first[-1].isalnum() else ''} {second}"


def _cleaned(messages: Iterable[Message]) -> Dialogue:
    """One speaker's messages in a row make one turn."""
    said = [(who, text) for who, raw in messages if (text := _scrubbed(raw))]
    runs = itertools.groupby(said, key=lambda message: message[0])
    return tuple(functools.reduce(_joined, (text for _, text in run)) for _, run in runs)


def _digest(dialogue: Dialogue) -> bytes:
    """The same for dialogues that differ only in case, spaces and punctuation."""
    letters = re.sub(r"[^\w\n]+", "", "\n".join(dialogue).casefold())
    return hashlib.sha256(letters.encode()).digest()


class Corpus:
    """A tenth of the dialogues is for testing and a twentieth for validation.

    The split follows a hash of the text, so it depends on no seed and no order.
    """

    def __init__(self, dialogues: Iterable[Iterable[Message]], name: str) -> None:
        cleaned = sorted(filter(None, map(_cleaned, dialogues)))
        distinct = {_digest(each): each for each in cleaned if len(each) > 1}
        ordered = [distinct[key] for key in sorted(distinct)]
        self.lone_turns = sum(len(each) == 1 for each in cleaned)
        self.duplicates = len(cleaned) - self.lone_turns - len(ordered)
        if len(ordered) < 3:
            raise InputError(
                f"{name}: {len(ordered)} distinct dialogues of two or more turns, and "
                f"{self.lone_turns:,} of one turn. Training, validation and testing need three."
            )
        test, validation = max(len(ordered) // 10, 1), max(len(ordered) // 20, 1)
        self.name = name
        self.parts: dict[Part, list[Dialogue]] = {
            "train": ordered[test + validation :],
            "validation": ordered[test : test + validation],
            "test": ordered[:test],
        }
        self.openers = functools.cache(self._openers)
        self.reply_pairs = functools.cache(self._exchanges)
        self.unseen_openers = functools.cache(self._unseen_openers)

    def _unseen_openers(self, part: Part) -> list[str]:
        """From each dialogue, its first turn of fit length that no earlier part has had.

        Most chats begin with a greeting, which would be neither unseen nor a subject to talk about.
        """
        earlier = itertools.takewhile(lambda name: name != part, self.parts)
        turns = (turn for name in earlier for each in self.parts[name] for turn in each)
        seen: set[Words] = {words(clip(turn, TURN_WORDS)) for turn in turns}
        openers = []
        for dialogue in self.parts[part]:
            whole = (turn for turn in dialogue if _OPENER_WORDS <= len(words(turn)) <= TURN_WORDS)
            for turn in itertools.chain(whole, (clip(turn, TURN_WORDS) for turn in dialogue)):
                if words(turn) not in seen and not is_dull(turn):
                    seen.add(words(turn))
                    openers.append(turn)
                    break
        return openers

    def _openers(self, part: Part) -> list[str]:
        """The unseen openers. A corpus that is too repetitive to have any gives its first turns."""
        firsts = (clip(dialogue[0], TURN_WORDS) for dialogue in self.parts[part])
        return self.unseen_openers(part) or list(dict.fromkeys(firsts))

    def _exchanges(self, part: Part) -> list[ReplyPair]:
        """Those whose reply and last turn are short. If under a tenth are, all, with turns cut."""
        whole, cut = [], []
        for dialogue in self.parts[part]:
            turns, short_since = tuple(clip(turn, TURN_WORDS) for turn in dialogue), 0
            for index, turn in enumerate(turns):
                first = max(index - _CONTEXT_TURNS, 0)
                if turn != dialogue[index]:
                    short_since = index + 1
                if index > short_since:
                    whole.append(ReplyPair(turns[max(first, short_since) : index], turn))
                if index:
                    cut.append(ReplyPair(turns[first:index], turn))
        return whole if 10 * len(whole) >= len(cut) else cut


def _chitchat() -> Iterator[list[Message]]:
    file = importlib.resources.files("chitchat_dataset") / "dataset.json"
    for chat in json.loads(file.read_text(encoding="utf-8")).values():
        yield [(each["sender"], each["text"]) for turn in chat["messages"] for each in turn]


@functools.lru_cache(maxsize=2)
def _read(source: str, version: object) -> Corpus:
    if source == DEFAULT:
        return Corpus(_chitchat(), source)
    omissions = Omissions()
    corpus = Corpus(read_dialogues(Path(source), omissions), source)
    omissions.counts["dialogues of one turn"] = corpus.lone_turns
    omissions.counts["duplicates"] = corpus.duplicates
    if left_out := omissions.describe():
        count = sum(map(len, corpus.parts.values()))
        message = f"{source}: read {count:,} dialogues, and left out {left_out}."
        logging.getLogger("rlsuite").warning(message)
    return corpus


def load_corpus(source: str | Path | Sequence[Sequence[str]] = DEFAULT) -> Corpus:
    """The built-in corpus, a file, or dialogues given as lists of turns."""
    if not isinstance(source, str | Path):
        return Corpus((zip(itertools.cycle("AB"), turns) for turns in source), "corpus")
    file = Path(source)
    is_file = source != DEFAULT and file.is_file()
    return _read(
        str(source), is_file and (file.absolute(), file.stat().st_mtime_ns, file.stat().st_size)
    )
