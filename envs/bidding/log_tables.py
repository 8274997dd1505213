"""Finding the table in a log's text: its separator, its header, and one row to each line."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from rlsuite.core.errors import InputError
from rlsuite.core.tables import BadRow, first_lines, plain, read_rows, split_line
from rlsuite.envs.bidding.log_columns import ROLES, Columns, find_role, mentions_a_role
from rlsuite.envs.bidding.log_numbers import FALSE_WORDS, TRUE_WORDS

_SEPARATORS = "\t;|, "
_HEAD_BYTES = 2_000_000
_NUMBER = re.compile(r"[-+]?[$€£¥]?[\d.,]*\d[.,]?([eE][-+]?\d+)? ?[%$€£¥]?")
_CLICK = re.compile(rf"[01]([.,]0*)?|{TRUE_WORDS}|{FALSE_WORDS}", re.IGNORECASE)
_PROBABILITY = re.compile(r"0?[.,]\d+|[\d.,]+(e-\d+|%)", re.IGNORECASE)
_TITLE_WORDS = re.compile(r" (and|&|by|for|of|per|the|vs\.?|with|report)( |$)", re.IGNORECASE)


class TableLayout(NamedTuple):
    """Where the table is. A row's `names` are those of the header, or else the roles."""

    separator: str
    skipped: int
    """The lines above the table."""
    has_header: bool
    names: list[str]
    line_end: str = "\n"
    is_aligned: bool = False
    """Whether any run of spaces separates the columns."""

    @property
    def separator_pattern(self) -> str:
        """The separator as a regular expression spells it."""
        return f"\\x{ord(self.separator):02x}"

    @property
    def first_line(self) -> int:
        """The number of the first row's line."""
        return self.skipped + (2 if self.has_header else 1)


def _fields(line: str, separator: str) -> list[str]:
    if separator == " " and '"' not in line:
        return re.findall(r"\S+(?: \([^)]*\)| \[[^]]*\])?", line)  # `pctr (%)` is one name
    return split_line(line, separator)


def _headers(lines: list[str], columns: Columns) -> Iterator[tuple[TableLayout, int]]:
    """Every line that could be the header, and how many of the roles it names."""
    for index, line in enumerate(lines):
        for separator in _SEPARATORS if mentions_a_role(line, columns) else "":
            names = _fields(line, separator)
            count = sum(bool(find_role(names, role, columns)) for role in ROLES)
            is_title = separator == " " and _TITLE_WORDS.search(line)
            if len(names) > 1 and count and not is_title:
                yield TableLayout(separator, index, True, names), count


def _auction_lines(lines: list[str], layout: TableLayout, columns: Columns) -> list[int]:
    """The lines, above or below `layout`'s header, that look like auctions in its columns."""
    clicks, prices = (find_role(layout.names, role, columns) for role in ("click", "price"))
    found = []
    for index, line in enumerate(lines if clicks and prices else ()):
        fields = _fields(line, layout.separator)
        if len(fields) <= max(clicks[0], prices[0]):
            continue
        if _CLICK.fullmatch(fields[clicks[0]]) and re.search(r"\d", fields[prices[0]]):
            found.append(index)
    return found


def _under_a_header(lines: list[str], columns: Columns, source: str) -> TableLayout | None:
    """A title or a summary may name the columns too, so the header is the line that has the most
    auctions directly under it."""
    headers = [layout for layout, count in _headers(lines, columns) if count >= 2]
    best, best_score = None, (0, 0)
    for layout in headers:
        below = (each for each in headers if each.skipped > layout.skipped)
        heading = plain(lines[layout.skipped])
        others = (each.skipped for each in below if plain(lines[each.skipped]) != heading)
        end = next(others, len(lines))
        auctions = len(_auction_lines(lines[layout.skipped + 1 : end], layout, columns))
        if auctions and (auctions, len(layout.names)) > best_score:
            best, best_score = layout, (auctions, len(layout.names))
    if best is None:
        return None
    summaries = {layout.skipped + 1 for layout in headers}
    for index in _auction_lines(lines[: best.skipped], best, columns):
        if index not in summaries:
            raise InputError(
                f"{source}, line {index + 1}: this looks like an auction, but the header is below "
                f"it, on line {best.skipped + 1}. Keep one table in the file."
            )
    return best


def _bare_rows(lines: list[str]) -> Iterator[TableLayout]:
    """Every line of three numbers."""
    for index, line in enumerate(lines):
        for separator in _SEPARATORS:
            fields = _fields(line, separator)
            values = [field for field in fields if field]
            if len(values) != 3 or not all(map(_NUMBER.fullmatch, values[1:])):
                continue
            if _CLICK.fullmatch(values[0]) or _NUMBER.fullmatch(values[0]):
                roles = iter(ROLES)
                names = [next(roles) if field else "" for field in fields]
                yield TableLayout(separator, index, False, names)
                break


def _refuse_broken_rows(titles: list[str], separator: str, source: str) -> None:
    """What stands above rows without a header is a title, unless it is much like them."""
    for number, line in enumerate(titles, 1):
        fields = [field for field in _fields(line, separator) if field]
        if not fields or line.startswith("#"):
            continue
        starts_as_row = re.fullmatch(r"[01]", fields[0]) or (
            len(fields) == 3 and _CLICK.fullmatch(fields[0])
        )
        ends_as_row = 2 <= len(fields) <= 3 and _NUMBER.fullmatch(fields[-2])
        if starts_as_row or (ends_as_row and _PROBABILITY.fullmatch(fields[-1])):
            raise InputError(
                f"{source}, line {number}: expected the three numbers `click price pctr`, "
                f"but found {line.strip()!r:.60}."
            )


def _locate(lines: list[str], columns: Columns, source: str) -> TableLayout:
    if layout := _under_a_header(lines, columns, source):
        return layout
    bare = next(_bare_rows(lines), None)
    # A header that lacks a role, or has no good row under it, is returned for its error.
    headers = [
        (layout, count)
        for layout, count in _headers(lines, columns)
        if count >= 2 or layout.separator != " " or bare
    ]
    if bare:
        shape = bare.separator, len(bare.names)
        headers = [
            (layout, count)
            for layout, count in headers
            if (layout.separator, len(layout.names)) == shape
            and (count >= 2 or layout.separator != " ")
        ]
    if headers:
        return max(headers, key=lambda each: (each[1], each[0].skipped))[0]
    if bare is None:
        raise InputError(
            f"{source}: found neither lines of `click price pctr` nor a header that names a click "
            "and a price column. Name yours with columns, as in --column price=paid."
        )
    _refuse_broken_rows(lines[: bare.skipped], bare.separator, source)
    return bare


def find_layout(path: Path, columns: Columns, source: str) -> TableLayout:
    """Of a plain UTF-8 file, from its first lines."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = file.read(_HEAD_BYTES)
    line_end = "\r" if "\r" in head and "\n" not in head else "\n"
    lines = first_lines(head, line_end)
    layout = _locate(lines, columns, source)
    is_aligned = layout.separator == " " and any(
        re.search(r"^ |  |\t| $| [(\[]", line) for line in lines[layout.skipped :]
    )
    return layout._replace(line_end=line_end, is_aligned=is_aligned)


def _scan(path: Path, layout: TableLayout, splits: bool) -> pl.LazyFrame:
    return pl.scan_csv(
        path,
        skip_lines=layout.skipped,
        has_header=layout.has_header,
        eol_char=layout.line_end,
        infer_schema=False,
        encoding="utf8-lossy",
        glob=False,
        separator=layout.separator if splits else "\x1f",
        quote_char='"' if splits else None,
        truncate_ragged_lines=not splits,
    )


def scan_lines(path: Path, layout: TableLayout) -> pl.LazyFrame:
    """The table's rows unsplit, as the column `line`, with their index as `row`."""
    lines = _scan(path, layout, splits=False)
    return lines.select(line=pl.first().fill_null("")).with_row_index("row")


def scan_cells(path: Path, layout: TableLayout) -> pl.LazyFrame:
    """The table as text, with a column for each of `layout.names`."""
    if not layout.is_aligned:
        return _scan(path, layout, splits=True)
    words = pl.col("line").str.extract_all(r"\S+")
    return scan_lines(path, layout).select(
        words.list.get(index, null_on_oob=True).alias(str(index))
        for index in range(len(layout.names))
    )


def is_irregular(layout: TableLayout) -> pl.Expr:
    """Whether a `line` has too many fields or an open quote. Polars says nothing of either."""
    line = pl.col("line")
    if layout.is_aligned:
        return line.str.count_matches(r"\S+") > len(layout.names)
    separator = layout.separator_pattern
    field = f'(?:"(?:[^"]|"")*"\\r?|[^"{separator}]*)'
    regular = f"^{field}(?:{separator}{field}){{0,{len(layout.names) - 1}}}$"
    # Counting is quicker than matching, and clears most lines.
    is_long = line.str.count_matches(layout.separator, literal=True) >= len(layout.names)
    doubtful = pl.when(is_long | line.str.contains('"', literal=True)).then(line)
    return ~doubtful.str.contains(regular).fill_null(True)


def _records(file: Iterator[str], layout: TableLayout, source: str) -> Iterator[list[str]]:
    """One record for each line. Empty ones follow a record that has line breaks in quotes."""
    separator, width = layout.separator, len(layout.names)
    try:
        for number, cells, lines in read_rows(file, separator, layout.skipped + 1, strict=False):
            is_whole_row = [line.count(separator) >= width - 1 for line in lines if line]
            if sum(is_whole_row) <= 1:
                yield [cell.replace("\n", " ") for cell in cells]
                yield from ([] for _ in lines[1:])
            elif all(is_whole_row):  # the quotes were meant as text
                yield from (line.split(separator) for line in lines)
            else:
                raise BadRow(number, "a quote is open")
    except BadRow as error:
        raise InputError(
            f"{source}, line {error.number}: a quote opens here, and does not close on this line."
        ) from None


def write_regular(path: Path, layout: TableLayout, copy: Path, source: str) -> TableLayout:
    """Write the table to `copy` with each row on its own line, which keeps its number."""
    width = len(layout.names)
    with (
        path.open(encoding="utf-8-sig", errors="replace", newline=layout.line_end) as file,
        copy.open("w", encoding="utf-8", newline="") as output,
    ):
        output.write("\n" * layout.skipped)
        writer = csv.writer(output, delimiter=layout.separator, lineterminator="\n")
        lines = itertools.islice(file, layout.skipped, None)
        records = _records(lines, layout, source)
        if layout.is_aligned:
            records = (_fields(line.strip(), " ") for line in lines)
        for number, record in enumerate(records, layout.skipped + 1):
            if any(field.strip() for field in record[width:]):
                raise InputError(f"{source}, line {number}: {len(record)} fields, not {width}.")
            writer.writerow(record[:width])
    return layout._replace(line_end="\n", is_aligned=False)
