"""Corpus files. Each reader yields dialogues as lists of messages: who spoke, and what."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlsuite.envs.documents import read_text
from rlsuite.envs.errors import InputError

MAX_BYTES = 1_000_000_000

Message = tuple[object, str]

_LISTS = ("messages", "conversations", "conversation", "dialogue", "dialog", "turns")
_TEXTS = ("content", "value", "text", "utterance", "message")
_SPEAKERS = ("role", "from", "speaker", "sender", "author")
_NOT_SPEECH = {"system", "developer", "tool", "function", "function_call", "observation"}
_DIALOGUE_ID = re.compile(r"(dialog|dialogue|conv|conversation|chat|thread|session)(id|no|number)?")
_ORDER = ("turn", "turnid", "turnindex", "turnnumber", "utteranceid", "utteranceidx")
_PAIRS = (
    ("prompt", "response"), ("prompt", "completion"), ("question", "answer"), ("input", "output"),
    ("context", "response"), ("user", "assistant"), ("message", "reply"), ("message", "response"),
)  # fmt: skip
_SEPARATORS = re.compile(r"[\s,]*")
_ARRAY = re.compile(r"\s*\[(?=\s*[][{])")
_BARE_MESSAGES = re.compile(r'\s*\[\s*\{\s*"(role|from|content|value)"')
_LABEL = re.compile(r"([^\W\d][\w .#'-]{0,24}):\s+(.*)")


def _field(record: dict[str, Any], names: tuple[str, ...]) -> Any:
    lowered = {key.lower(): value for key, value in record.items()}
    return next((lowered[name] for name in names if name in lowered), None)


def _json_message(index: int, message: Any) -> Message:
    if isinstance(message, str):
        return index % 2, message
    if not isinstance(message, dict):
        raise ValueError(f"message {index + 1} is neither text nor an object")
    text, speaker = _field(message, _TEXTS), _field(message, _SPEAKERS)
    if isinstance(text, list):  # parts, of which some may be pictures
        parts = (part.get("text") if isinstance(part, dict) else part for part in text)
        text = " ".join(part for part in parts if isinstance(part, str))
    if text is None and ("tool_calls" in message or "function_call" in message):
        text = ""
    if not isinstance(text, str):
        raise ValueError(f"message {index + 1} has no text under `content` or `value`")
    return index % 2 if speaker is None else str(speaker), text


def _json(text: str) -> Iterator[list[Message]]:
    """One record a line, or one array of records."""
    decoder, place, end = json.JSONDecoder(), 0, len(text.rstrip())
    if (opening := _ARRAY.match(text)) and not _BARE_MESSAGES.match(text):
        if text[end - 1] != "]":
            raise InputError(f"line {text.count(chr(10), 0, end) + 1}: the array is not closed.")
        place, end = opening.end(), end - 1
    while (place := _SEPARATORS.match(text, place).end()) < end:  # type: ignore[union-attr]
        try:
            record, after = decoder.raw_decode(text, place)
            messages = _field(record, _LISTS) if isinstance(record, dict) else record
            if not isinstance(messages, list):
                raise ValueError("expected a list under `messages` or `conversations`")
            yield list(itertools.starmap(_json_message, enumerate(messages)))
        except (RecursionError, ValueError) as error:
            line, cause = text.count("\n", 0, place) + 1, str(error)
            if isinstance(error, json.JSONDecodeError):
                cause = f"not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            elif isinstance(error, RecursionError):
                cause = "nested too deeply"
            raise InputError(f"line {line}: {cause}.") from None
        place = after


def _daily_dialog(text: str) -> Iterator[list[Message]]:
    """One dialogue a line. The corpus puts spaces around punctuation, which people do not."""
    text = re.sub(r" (?=[,.!?;:%)])", "", re.sub(r"(?<=\w) ?’ ?(?=\w)", "'", text))
    text = re.sub(r"(?<=[a-z][.!?])(?=[A-Z])", " ", text)
    for line in text.split("\n"):
        yield [(index % 2, turn) for index, turn in enumerate(line.split("__eou__"))]


def _plain(text: str) -> Iterator[list[Message]]:
    """One turn a line, with or without `Name:` before it. Blank lines part the dialogues."""
    for block in re.split(r"\n\s*\n", text):
        lines = [line.strip() for line in block.split("\n") if line.strip()]
        labelled = [_LABEL.fullmatch(line) for line in lines]
        if all(labelled):
            yield [(found[1], found[2]) for found in labelled if found]
        else:
            yield [(index % 2, line) for index, line in enumerate(lines)]


def _columns(header: list[str]) -> dict[str, int] | None:
    """Where each role's column is, if this is a header."""
    names = [re.sub(r"[\W_]", "", name.lower()) for name in header]
    for first, second in _PAIRS:
        if first in names and second in names:
            return {"text": names.index(first), "reply": names.index(second)}
    ids = [*filter(_DIALOGUE_ID.fullmatch, names), "id"]
    roles = {"dialogue": ids, "text": _TEXTS, "speaker": _SPEAKERS, "order": _ORDER}
    found = {
        role: names.index(name)
        for role, choices in roles.items()
        for name in reversed(choices)
        if name in names
    }
    return found if {"dialogue", "text"} <= found.keys() else None


def _header(text: str) -> tuple[int, str, dict[str, int]]:
    """The header's line, the separator and the columns."""
    for number, line in enumerate(text[:100_000].split("\n")[:20], 1):
        for separator in ",;\t|":
            if columns := _columns(next(csv.reader([line], delimiter=separator), [])):
                return number, separator, columns
    raise InputError(
        "line 1: expected a header with the columns `dialogue_id` and `text`, "
        "or `prompt` and `response`."
    )


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by role."""
    line, separator, columns = _header(text)
    lines = io.StringIO(text)
    skipped = len(list(itertools.islice(lines, line - 1)))
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        width = len(next(reader))
        for row in reader:
            begun, line = line + 1, skipped + reader.line_num
            if any(map(str.strip, row[width:])) or (any(row) and len(row) <= max(columns.values())):
                raise InputError(f"line {begun}: {len(row)} cells, but the header has {width}.")
            if any(map(str.strip, row)):
                yield begun, {role: row[index].strip() for role, index in columns.items()}
    except csv.Error as error:
        raise InputError(f"line {line + 1}: not valid CSV: {error}.") from None


def _table(text: str) -> Iterator[list[Message]]:
    """A turn in each row, or a prompt and its response."""
    dialogues: dict[str, list[tuple[float, str | None, str]]] = {}
    for line, row in _rows(text):
        if "reply" in row:
            yield [(0, row["text"]), (1, row["reply"])]
            continue
        if not row["dialogue"]:
            raise InputError(f"line {line}: the dialogue's id is missing.")
        try:
            order = float(row.get("order", "0").replace(",", "."))
        except ValueError:
            raise InputError(f"line {line}: the turn's number is {row['order']!r:.40}.") from None
        dialogues.setdefault(row["dialogue"], []).append((order, row.get("speaker"), row["text"]))
    for rows in dialogues.values():
        rows.sort(key=lambda row: row[0])
        yield [(who or index % 2, said) for index, (_, who, said) in enumerate(rows)]


def read_dialogues(path: Path) -> list[list[Message]]:
    text, suffix = read_text(path, MAX_BYTES), path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        reader = _table
    elif suffix in (".json", ".jsonl", ".ndjson") or re.match(r'[\s\[]*\{\s*"', text):
        reader = _json
    else:
        reader = _daily_dialog if "__eou__" in text else _plain
    try:
        dialogues = list(reader(text))
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    return [
        [(name, said) for who, said in each if (name := str(who).lower()) not in _NOT_SPEECH]
        for each in dialogues
    ]
