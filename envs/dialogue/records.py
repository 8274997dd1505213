"""From a table's rows or a JSON file's records to dialogues."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.fields import SPEAKERS, TEXTS, Fields, find, find_fields
from rlsuite.envs.dialogue.omissions import Omissions
from rlsuite.envs.dialogue.times import CLOCK, as_number, time_orders
from rlsuite.envs.dialogue.transcripts import Message, read_transcripts

_ANSWERERS = ("assistant", "gpt", "bot", "model")
_WRITTEN_LIST = re.compile(r"""\s*\[\s*['"{[\]]""")
_WRITTEN_MESSAGES = re.compile(r"""\s*\[\s*\{\s*['"](role|from|content)['"]""")


class Record(NamedTuple):
    line: int
    value: object
    """A row by its columns' names, or any JSON value. An empty row is None."""


class _Piece(NamedTuple):
    """A turn or an exchange, which has yet to find its place in a dialogue."""

    number: float | None
    time: str
    messages: list[Message]


def _text(value: object, name: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str | int | float):
        raise ValueError(f"`{name:.40}` is not text")
    return str(value)


def _holds_turns(value: object, name: str) -> bool:
    """Whether it is a list, or a table's cell with a list of turns written in it."""
    if not isinstance(value, str):
        return isinstance(value, list)
    pattern = _WRITTEN_LIST if name.lower() == "context" else _WRITTEN_MESSAGES
    return bool(pattern.match(value))


def _fields_of(record: Mapping[str, object]) -> Fields | None:
    lists = tuple(name for name, value in record.items() if _holds_turns(value, name))
    return find_fields(tuple(record), lists)


def is_message(value: object) -> bool:
    """Whether it is one turn that does not say which dialogue it belongs to."""
    fields = _fields_of(value) if isinstance(value, dict) else None
    return bool(fields and fields.text and not fields.dialogue)


def _turn_number(record: Mapping[str, object], fields: Fields) -> float | None:
    if not fields.order:
        return None
    written = str(record[fields.order])
    if not math.isfinite(number := as_number(written)):
        raise ValueError(f"the turn's number is {written!r:.40}")
    return number


def _time(record: Mapping[str, object], fields: Fields) -> str:
    """As it is written, with the date if that has a field of its own."""
    time = str(record[fields.time]).strip() if fields.time else ""
    if fields.date and record[fields.date] and CLOCK.match(time):
        return f"{record[fields.date]} {time}"
    return time


def _messages_of(pieces: Sequence[_Piece]) -> list[Message]:
    if all(piece.number is not None for piece in pieces):
        pieces = sorted(pieces, key=lambda piece: piece.number or 0)
    messages = [message for piece in pieces for message in piece.messages]
    return [(n % 2 if who is None else who, said) for n, (who, said) in enumerate(messages)]


class _DialogueIds:
    """An id is on every row, or only on each dialogue's first, as merged cells are saved."""

    def __init__(self) -> None:
        self.above = ""
        self._seen: set[str] = set()
        self._has_gaps = False
        self._has_repeats = False

    def read(self, written: str) -> str:
        if written:
            self._has_repeats |= written in self._seen
            self._seen.add(written)
            self.above = written
        else:
            self._has_gaps = True
        if not self.above or (self._has_gaps and self._has_repeats):
            raise ValueError(
                "the dialogue's id is missing here or above. Give it on every row, or only on "
                "each dialogue's first"
            )
        return self.above


class _DialogueBuilder:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._whole: list[list[Message]] = []
        self._pieces: defaultdict[object, list[_Piece]] = defaultdict(list)
        self._unnamed = 0
        """Counts the dialogues of turns that have no id."""
        self._ids = _DialogueIds()
        self._times: set[str] = set()

    def _note_unread(self, record: Mapping[str, object], read: Iterable[str | None]) -> None:
        unread = record.keys() - {*read, "id"}
        self._omissions.fields.update(name for name in unread if record[name] not in (None, ""))

    def _message(self, index: int, message: object) -> list[Message]:
        if isinstance(message, str):
            return [(index % 2, message)]
        if not isinstance(message, dict):
            raise ValueError(f"message {index + 1} is neither text nor an object")
        if (fields := find_fields(tuple(message))) and fields.prompts:
            self._note_unread(message, fields.used)
            return self._exchange(message, fields)
        text_key, speaker_key = find([*message], TEXTS), find([*message], SPEAKERS)
        self._note_unread(message, (text_key, speaker_key))
        text, speaker = message.get(text_key), message.get(speaker_key)
        if isinstance(text, list):
            parts = [part.get("text") if isinstance(part, dict) else part for part in text]
            texts = [part for part in parts if isinstance(part, str)]
            self._omissions.counts["attachments"] += len(parts) - len(texts)
            text = " ".join(texts)
        if text is None and ("tool_calls" in message or "function_call" in message):
            text = ""
        if not isinstance(text, str | int | float):
            raise ValueError(f"message {index + 1} has no text under `content` or `value`")
        return [(index % 2 if speaker is None else str(speaker), str(text))]

    def _messages(self, value: object, name: str) -> list[Message]:
        """A list of messages. In a table's cell, that is JSON or a transcript."""
        if isinstance(value, str):
            if not _WRITTEN_LIST.match(value):
                parts = read_transcripts(value, self._omissions)
                return [message for part in parts for message in part]
            try:
                value = json.loads(value)
            except (RecursionError, ValueError):
                raise ValueError(f"`{name:.40}` holds a list that is not JSON") from None
        if value is None:
            return []
        if not isinstance(value, list):
            raise ValueError(f"expected a list of messages under `{name:.40}`")
        if (
            all(isinstance(each, list) and len(each) == 2 for each in value)
            and "history" in name.lower()
        ):
            value = [turn for pair in value for turn in pair]
        return [said for index, each in enumerate(value) for said in self._message(index, each)]

    def _reply(self, value: object, name: str) -> list[Message]:
        is_choice_of_texts = isinstance(value, list) and any(isinstance(x, str) for x in value)
        if _holds_turns(value, name) and not is_choice_of_texts:
            return self._messages(value, name)
        return [("assistant", _text(value, name))]

    def _exchange(self, record: Mapping[str, object], fields: Fields) -> list[Message]:
        """The fields of the prompt make one turn. A list among them holds the earlier turns."""
        assert fields.reply
        messages = self._messages(record[fields.history], fields.history) if fields.history else []
        texts: list[str] = []
        for name in fields.prompts:
            if _holds_turns(record[name], name):
                messages += self._messages(record[name], name)
            elif (text := _text(record[name], name)) not in texts:
                texts.append(text)
        messages += [("user", text) for text in texts]
        reply = self._reply(record[fields.reply], fields.reply)
        # Preference data often gives the whole dialogue as the chosen reply.
        is_whole = len(reply) > 1 and any(said in texts for _, said in reply[:-1])
        return reply if is_whole else messages + reply

    def _dialogue(self, record: Mapping[str, object], fields: Fields) -> list[Message]:
        if not fields.messages:
            return [(n % 2, _text(record[name], name)) for n, name in enumerate(fields.numbered)]
        messages = self._messages(record[fields.messages], fields.messages)
        if fields.reply and record[fields.reply]:
            if messages and str(messages[-1][0]).lower() in _ANSWERERS:
                self._omissions.fields.add(fields.reply)
            else:
                messages += self._reply(record[fields.reply], fields.reply)
        return messages

    def _add_piece(
        self, record: Mapping[str, object], fields: Fields, messages: list[Message]
    ) -> None:
        number = _turn_number(record, fields)
        if fields.time:
            self._times.add(fields.time)
        key: object
        if fields.dialogue:
            key = self._ids.read(_text(record[fields.dialogue], fields.dialogue))
        else:
            earlier = self._pieces[self._unnamed]
            if fields.order and earlier and (number or 0) < (earlier[-1].number or 0):
                self._unnamed += 1
            key = self._unnamed
        self._pieces[key].append(_Piece(number, _time(record, fields), messages))

    def add(self, record: object) -> None:
        if record is None:
            self._unnamed += 1
            self._ids.above = ""
            return
        if isinstance(record, list):
            self._whole.append(self._messages(record, "messages"))
            return
        if not (isinstance(record, dict) and (fields := _fields_of(record))):
            raise ValueError(
                "expected a list under `messages` or `conversations`, a `prompt` and a `response`, "
                "or a `dialogue_id` and a `text`"
            )
        self._note_unread(record, fields.used)
        if fields.text:
            speaker = _text(record[fields.speaker], fields.speaker) if fields.speaker else ""
            said = _text(record[fields.text], fields.text)
            self._add_piece(record, fields, [(speaker or None, said)])
        elif not fields.prompts:
            self._whole.append(self._dialogue(record, fields))
        elif fields.dialogue or fields.order:
            self._add_piece(record, fields, self._exchange(record, fields))
        else:
            self._whole.append(self._exchange(record, fields))

    def dialogues(self) -> list[list[Message]]:
        dialogues = list(self._pieces.values())
        times = [[piece.time for piece in pieces] for pieces in dialogues]
        if orders := time_orders(times, min(self._times, default="")):
            pairs = zip(dialogues, orders, strict=True)
            dialogues = [[pieces[index] for index in order] for pieces, order in pairs]
        else:
            self._omissions.fields |= self._times
        return [*self._whole, *map(_messages_of, dialogues)]


def gather(records: Iterator[Record], omissions: Omissions) -> list[list[Message]]:
    """Turns with no dialogue's id are parted by an empty row, or where their numbers restart."""
    builder = _DialogueBuilder(omissions)
    for line, record in records:
        try:
            builder.add(record)
        except ValueError as error:
            raise InputError(f"line {line}: {error}.") from None
    return builder.dialogues()
