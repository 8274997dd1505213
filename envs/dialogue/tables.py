"""The rows of a corpus that is saved as CSV, or with any other usual separator."""

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rlsuite.core import tables
from rlsuite.core.errors import InputError
from rlsuite.envs.dialogue.fields import Fields, find_fields
from rlsuite.envs.dialogue.records import Record

_LONGEST_HEADER = 10_000
_STRAY_QUOTE = 'a quote opens here and closes some rows later. Write a quote as ""'


class Header(NamedTuple):
    line: int
    separator: str
    names: tuple[str, ...]
    fields: Fields

    @property
    def cells_needed(self) -> int:
        """A row may end early, after the last column that is read."""
        return max(map(self.names.index, self.fields.used)) + 1


def _cells(line: str, separator: str) -> tuple[str, ...]:
    return tuple(tables.split_line(line[:_LONGEST_HEADER], separator, space_before_quote=True))


def _fits(header: Header, below: str) -> bool:
    """Whether the line below it can begin its first row."""
    has_open_quote = below.count('"') % 2 == 1
    return has_open_quote or len(_cells(below, header.separator)) >= header.cells_needed


def _is_unlike_speech(header: Header, below: str) -> bool:
    if any(name[-1] in ".?!:" for name in header.fields.used):
        return False
    return _fits(header, below) and (len(header.fields.used) > 1 or '"[' in below)


def find_header(text: str, is_table: bool) -> Header | None:
    """A title may name a few fields too, so the line that fits its rows and names most is taken.

    Unless the file `is_table` by its suffix, it may be a transcript, and have no header.
    """
    lines = tables.first_lines(text[: tables.HEADER_LINES * _LONGEST_HEADER])
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    ranks: dict[Header, tuple[bool, int]] = {}
    for (number, line), (_, below) in itertools.pairwise([*numbered, (0, "")]):
        for separator in ",;\t|":
            names = _cells(line, separator)
            if fields := find_fields(names):
                header = Header(number, separator, names, fields)
                if is_table or _is_unlike_speech(header, below):
                    ranks[header] = (_fits(header, below), len(fields.used))
    return max(ranks, key=ranks.__getitem__, default=None)


def _swallows_rows(row: Sequence[str], header: Header) -> bool:
    """Whether a cell runs over what look like other rows, as it does after a stray quote."""
    separator, width = header.separator, len(header.names)
    for line in (line for cell in row for line in cell.split("\n")[1:]):
        if separator == "\t" and line.count(separator) == width - 1:
            return True
        if header.fields.text and line.startswith(row[0] + separator):
            return True
    return False


def read_rows(text: str, header: Header) -> Iterator[Record]:
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    for name in header.fields.used:
        if names.count(name) > 1:
            raise InputError(f"line {header.line}: two columns are named {name!r}.")
    needed = header.cells_needed
    lines = itertools.islice(io.StringIO(text), header.line, None)
    try:
        for line, row, _ in tables.read_rows(lines, header.separator, header.line + 1, strict=True):
            cells = [cell.strip() for cell in row]
            if not any(cells):
                yield Record(line, None)
            elif tuple(cells) != header.names:  # files that were joined repeat it
                if _swallows_rows(cells, header):
                    raise tables.BadRow(line, _STRAY_QUOTE)
                if any(cells[len(names) :]) or len(cells) < needed:
                    counts = f"{len(cells)} cells, but the header has {len(names)}"
                    raise InputError(f"line {line}: {counts}.")
                yield Record(line, dict(zip(names, [*cells, *[""] * len(names)], strict=False)))
    except tables.BadRow as error:
        raise InputError(f"line {error.number}: not valid CSV: {error}.") from None
