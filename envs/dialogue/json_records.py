"""The records of a corpus that is saved as JSON, or as JSON Lines."""

import json
import re
from collections.abc import Iterator

from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.records import Record, is_message

_NEXT_VALUE = re.compile(r"[^\s,]")
_ARRAY_OF_RECORDS = re.compile(r"\s*\[(?=\s*[][{])")
_DECODER = json.JSONDecoder()


def _values(text: str, place: int, in_array: bool) -> Iterator[Record]:
    """The values from `place` on: to the end of the text, or of the array that they are in."""
    line, counted = 1, 0
    while found := _NEXT_VALUE.search(text, place):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        if in_array and found[0] == "]":
            # Arrays follow one another where files were joined.
            if following := _ARRAY_OF_RECORDS.match(text, found.end()):
                place = following.end()
                continue
            if _NEXT_VALUE.search(text, found.end()):
                raise InputError(f"line {line}: not valid JSON: more follows the array's end.")
            return
        try:
            value, place = _DECODER.raw_decode(text, found.start())
        except RecursionError:
            raise InputError(f"line {line}: nested too deeply.") from None
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise InputError(f"line {line}: not valid JSON: {error.msg} ({where}).") from None
        except ValueError as error:  # a number of thousands of digits
            raise InputError(f"line {line}: not valid JSON: {error}.") from None
        yield Record(line, value)
    if in_array:
        raise InputError(f"line {line}: the array is not closed.")


def _has_a_value_on_each_line(text: str) -> bool:
    start = _NEXT_VALUE.search(text)
    end = text.find("\n", start.start()) if start else -1
    if end < 0 or not _NEXT_VALUE.search(text, end):
        return False
    try:
        json.loads(text[:end].rstrip(", "))
    except (RecursionError, ValueError):
        return False
    return True


def _unwrapped(document: Record) -> Iterator[Record]:
    """A file's one object holds its records: in lists such as `data`, or each under its id."""
    assert isinstance(document.value, dict)
    parts = list(document.value.values())
    lists = [part for part in parts if isinstance(part, list) and any(map(_is_nested, part))]
    records = [record for part in lists for record in part]
    if all(map(_is_nested, parts)) and all(map(is_message, records)):
        records = parts
    return (Record(document.line, record) for record in records or [document.value])


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def read_records(text: str) -> Iterator[Record]:
    """A record on each line, an array of records, or an object that holds them."""
    opening = _ARRAY_OF_RECORDS.match(text)
    if opening and not _has_a_value_on_each_line(text):
        yield from _values(text, opening.end(), in_array=True)
        return
    records = _values(text, 0, in_array=False)
    first, second = next(records, None), next(records, None)
    if first and not second and isinstance(first.value, dict):
        yield from _unwrapped(first)
        return
    yield from filter(None, (first, second))
    yield from records
