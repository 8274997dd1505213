"""Tables in users' text files: cells, plain names for headings, and rows with their lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

HEADER_LINES = 200
"""How far down the header may lie."""


class Row(NamedTuple):
    number: int
    """Of its first line."""
    cells: list[str]
    lines: list[str]
    """It has several where a quoted cell holds line breaks."""


class BadRow(ValueError):
    """The row that begins on line `number` cannot be read."""

    def __init__(self, number: int, cause: object) -> None:
        super().__init__(cause)
        self.number = number


def plain(name: str) -> str:
    """`Market Price` and `market_price` alike as `marketprice`."""
    return re.sub(r"[\W_]", "", name.lower())


def first_lines(text: str, line_end: str = "\n") -> list[str]:
    """Those among which the header lies."""
    return [line.rstrip("\r") for line in text.split(line_end, HEADER_LINES)[:HEADER_LINES]]


def split_line(line: str, separator: str, space_before_quote: bool = False) -> list[str]:
    """Its cells without the space round them, or none if it is no row."""
    try:
        cells = next(
            csv.reader([line], delimiter=separator, skipinitialspace=space_before_quote), []
        )
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def read_rows(lines: Iterable[str], separator: str, number: int, strict: bool) -> Iterator[Row]:
    """The first of `lines` has that `number`. If `strict`, a stray quote is a `BadRow`."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line.rstrip("\r\n"))
            yield taken[-1] + "\n"

    try:
        for cells in csv.reader(noted(), delimiter=separator, skipinitialspace=True, strict=strict):
            yield Row(number, cells, taken.copy())
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise BadRow(number, error) from None
