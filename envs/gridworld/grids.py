"""From a map's lines, as typed or as a spreadsheet saves them, to a grid of characters."""

import itertools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.gridworld.layout import MAX_CELLS, STANDARD_LEGEND

Line = tuple[int, str]
"""Its number, and its text."""

_SEPARATORS = ",;\t"
_BETWEEN_CELLS = re.compile(r'[\s,;"]+')
_FLOOR = re.compile("[.Ff]")


def _not_a_row(line: Line, where: str) -> InputError:
    return InputError(
        f"{where} {line[0]}: {line[1].strip()[:40]!r} is not a row of cells. "
        "Separate all of the cells or none, and write . for floor."
    )


def _too_large(number: int, where: str) -> InputError:
    return InputError(f"{where} {number}: more than the limit of {MAX_CELLS:,} cells.")


def _typed_rows(lines: Sequence[Line], has_floor: bool, where: str) -> list[Line]:
    """Rows whose cells have spaces between them, or nothing."""
    rows, indents = [], set()
    for number, line in lines:
        if not (cells := _BETWEEN_CELLS.sub(" ", line).split()):
            continue
        indents.add(len(line) - len(line.lstrip()))
        # With no floor written anywhere, uneven spaces stand for it, and their count is unsure.
        is_uneven = not has_floor and (len(indents) > 1 or "  " in line.strip())
        if is_uneven or (len(cells) > 1 and any(len(cell) > 1 for cell in cells)):
            raise _not_a_row((number, line), where)
        rows.append((number, "".join(cells)))
    return rows


def _sheet(lines: Sequence[Line], where: str) -> dict[int, list[str]] | None:
    """Each line's cells, if they are a spreadsheet's with one character in each at most."""
    separator = next((each for each in _SEPARATORS if any(each in line for _, line in lines)), None)
    if separator is None:
        return None
    sheet, count = {}, 0
    for number, line in lines:
        if (count := count + line.count(separator)) > MAX_CELLS:
            raise _too_large(number, where)
        if separator in line or line.strip():
            sheet[number] = [cell.strip() for cell in line.replace('"', "").split(separator)]
    is_one_each = all(len(cell) < 2 for cells in sheet.values() for cell in cells)
    return sheet if is_one_each else None


def _sheet_rows(
    sheet: Mapping[int, list[str]], has_floor: bool, below_title: bool, is_stored: bool, where: str
) -> list[Line]:
    """An empty cell is floor. Where floor is written out, empty margins are padding."""
    filled = {number: cells for number, cells in sheet.items() if any(cells)}
    if not filled:
        return []
    columns = {index for cells in filled.values() for index, cell in enumerate(cells) if cell}
    inside = slice(min(columns), max(columns) + 1)
    if has_floor:
        numbers = list(filled)
        spanned = [number for number in sheet if numbers[0] <= number <= numbers[-1]]
        if any("" in cells[inside] for cells in filled.values()):
            numbers = spanned
        elif numbers != spanned and not is_stored:
            raise InputError(
                f"{where} {min(set(spanned) - set(numbers))}: this empty row may be floor, or a "
                "gap. Write . in its cells, or delete it."
            )
        return [(n, "".join(cell or "." for cell in sheet[n][inside])) for n in numbers]
    first, last = min(sheet), max(sheet)
    has_margin = last not in filled or max(map(len, sheet.values())) > inside.stop
    if has_margin or (below_title and first not in filled):
        raise InputError(
            f"{where} {last if has_margin else first}: the empty cells along the map's edge may be "
            "floor, or padding. Write . in its top left and bottom right cells, if they are empty."
        )
    return [(number, "".join(cell or "." for cell in cells)) for number, cells in sheet.items()]


def read_grid(
    lines: Sequence[Line],
    spellings: Mapping[str, str],
    where: str,
    below_title: bool = False,
    is_stored: bool = False,
) -> Array:
    """[height, width] characters. `spellings` maps each one that may be written to its key.

    A map that `is_stored` in a run keeps the shape it was trained on, without its empty rows.
    """
    spellings = {key.lower(): value for key, value in spellings.items()} | dict(spellings)
    has_floor = any(_FLOOR.search(line) for _, line in lines)
    if sheet := _sheet(lines, where):
        rows = _sheet_rows(sheet, has_floor, below_title, is_stored, where)
    else:
        rows = _typed_rows(lines, has_floor, where)
    if not rows:
        raise InputError(f"{where} 1: the map is empty.")
    width = len(rows[0][1])
    for count, (number, row) in enumerate(rows, 1):
        if unknown := set(row) - spellings.keys():
            column = min(map(row.index, unknown))
            raise InputError(
                f"{where} {number}, column {column + 1}: unknown character {row[column]!r}. "
                f"Known: {' '.join(sorted({key.upper() for key in spellings}))}"
            )
        if len(row) != width:
            raise InputError(
                f"{where} {number}: this row has {len(row)} cells, but the first row has {width}."
            )
        if count * width > MAX_CELLS:
            raise _too_large(number, where)
    translation = str.maketrans(dict(spellings))
    texts = [row.translate(translation) for _, row in rows]
    return np.array(texts).view("U1").reshape(len(rows), -1)


def _is_words(line: str, below: str) -> bool:
    """Whether a line above the map is a title, and not a row with mistakes in it."""
    characters = _BETWEEN_CELLS.sub("", line).upper()
    is_as_wide = len(characters) == len(_BETWEEN_CELLS.sub("", below))
    if is_as_wide and not {".", "#"}.isdisjoint(characters) and not line.startswith("# "):
        return False
    foreign = [each for each in characters if each not in STANDARD_LEGEND]
    return len(set(foreign)) > 2 and 2 * len(foreign) > len(characters)


def title_lines(lines: Sequence[str]) -> int:
    """How many lines a title or a summary takes up above the map."""
    count = 0
    for number, (line, below) in enumerate(itertools.pairwise([*lines, ""]), 1):
        if _is_words(line, below):
            count = number
        elif _BETWEEN_CELLS.sub("", line):
            break
    return count
