"""What the columns of a corpus's table, or the keys of its JSON records, stand for."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rlsuite.core.tables import plain

# Names are compared without case, spaces or punctuation. Earlier patterns are preferred.
_ASKER = "(user|human|customer|client)"
_ANSWERER = "(assistant|bot|chatbot|ai|gpt|agent)"
TEXTS = ("content", "value", "text", "utterance", "message", "body", "parts", "sentence", "line")
SPEAKERS = (
    "role", "from", "speaker", "sender", "author", "(speaker|sender|author|user)(id|idx|name)",
    "who", "participant", "character", "name", "user", "agent",
)  # fmt: skip
_LISTS = (
    "messages", "conversations?", "dialog(ue)?", "turns", "utterances", "chat", "transcript",
    "contents",
)  # fmt: skip
_PREAMBLES = ("instructions?", "context")
_PROMPTS = (
    "prompts?", "inputs?(text)?", "questions?(text)?", "query",
    _ASKER + "(message|input|text|query|question|prompt|utterance)",
)  # fmt: skip
_REPLIES = (
    "responses?", "completions?", "answers?", "outputs?", "reply", "targets?", "chosen",
    "(response|reply|answer|output|target)text", _ANSWERER + "(message|text|utterance)",
    f"({_ANSWERER}|model|system)(response|reply|answer|output)",
)  # fmt: skip
_DIALOGUE_IDS = (
    "(dialog|dialogue|conv|conversation|chat|thread|session)(id|idx|index|no|number)?",
)  # fmt: skip
_ORDERS = ("turn", "turn(id|idx|index|no|number)", "utterance(id|idx|index)", "order")
_TIMES = ("timestamp", "datetime", "createdat", "sentat", "time", "date")
_NUMBERED_TURN = re.compile(r"(?:turn|utterance|message)(\d{1,4})")


@dataclass(frozen=True)
class Fields:
    """Each attribute is the name of a field as the file spells it, or None if there is none.

    A record holds a whole dialogue (`messages` or `numbered`), one exchange (`prompts` and
    `reply`), or one turn (`text`). Exchanges and turns are gathered by `dialogue`.
    """

    messages: str | None = None
    numbered: tuple[str, ...] = ()
    history: str | None = None
    prompts: tuple[str, ...] = ()
    reply: str | None = None
    text: str | None = None
    speaker: str | None = None
    dialogue: str | None = None
    order: str | None = None
    time: str | None = None
    date: str | None = None

    @functools.cached_property
    def used(self) -> frozenset[str]:
        single = (self.messages, self.history, self.reply, self.text, self.speaker)
        placing = (self.dialogue, self.order, self.time, self.date)
        return frozenset(filter(None, (*single, *placing, *self.numbered, *self.prompts)))


@functools.lru_cache(maxsize=1024)
def _matching(names: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for each in patterns for name in names if re.fullmatch(each, plain(name)))


def find(names: Sequence[str], patterns: tuple[str, ...]) -> str | None:
    """The name that fits the earliest pattern."""
    return next(iter(_matching(tuple(names), patterns)), None)


def _exchange(names: tuple[str, ...]) -> Fields | None:
    prompts = _matching(names, _PREAMBLES + _PROMPTS)
    asker, text = find(names, (_ASKER,)), find(names, TEXTS)
    reply = find(names, _REPLIES)
    if reply:
        # Beside a prompt, `text` is often the whole record over again, and `user` a name.
        if prompts == _matching(names, ("context",)) and (said := text or asker):
            prompts += (said,)
    elif not (text and find(names, _DIALOGUE_IDS)):
        reply = find(names, (_ANSWERER,))
        if asker:
            prompts += (asker,)
            reply = reply or find(names, ("system",))
    if not (prompts and reply):
        return None
    fields = Fields(history=find(names, ("history", "chathistory")), prompts=prompts, reply=reply)
    if fields.history or find(names, ("context",)):
        return fields  # each record brings its earlier turns with it
    placed = _placed(fields, names)
    # A bare `id` beside an exchange most often numbers the rows.
    return placed if placed.order or find(names, _DIALOGUE_IDS) else fields


def _placed(fields: Fields, names: tuple[str, ...]) -> Fields:
    order = find(names, _ORDERS)
    time = None if order else find(names, _TIMES)
    date = find(names, ("date",)) if time and plain(time) == "time" else None
    dialogue = find(names, (*_DIALOGUE_IDS, "id"))
    return replace(fields, dialogue=dialogue, order=order, time=time, date=date)


def _numbered(names: tuple[str, ...]) -> tuple[str, ...]:
    matches = {name: _NUMBERED_TURN.fullmatch(plain(name)) for name in names}
    numbers = {name: int(match[1]) for name, match in matches.items() if match}
    return tuple(sorted(numbers, key=numbers.__getitem__))


@functools.lru_cache(maxsize=1024)
def find_fields(names: tuple[str, ...], lists: tuple[str, ...] = ()) -> Fields | None:
    """None if these are not a corpus's fields. `lists` are those whose values are lists."""
    if messages := find(lists, _LISTS):
        return Fields(messages=messages, reply=find(names, _REPLIES))
    if exchange := _exchange(names):
        return exchange
    if len(numbered := _numbered(names)) > 1:
        return Fields(numbered=numbered)
    if text := find(names, TEXTS):
        turn = _placed(Fields(text=text, speaker=find(names, SPEAKERS)), names)
        if turn.dialogue or turn.speaker:
            return turn
    if messages := find(names, (*_LISTS, "chosen")):
        reply = None if messages == "chosen" else find(names, _REPLIES)
        return Fields(messages=messages, reply=reply)
    return None
