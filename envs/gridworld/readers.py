"""Maps from built-in names, text, YAML and Moving AI files."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import yaml

from rlsuite.core.documents import parse_yaml, validate
from rlsuite.core.errors import InputError, suggestion
from rlsuite.core.text_files import plain_suffix, read_text
from rlsuite.envs.gridworld.grids import read_grid, title_lines
from rlsuite.envs.gridworld.layout import STANDARD_LEGEND, Kind, Layout, Rules, Tile
from rlsuite.envs.gridworld.mazes import MAZE_NAME, named_maze

LayoutSource = str | os.PathLike[str] | Sequence[str]
Position = str | Sequence[int]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("maps").glob("*.yaml"))}

_NOT_CELLS = ' \t\xa0,;"'
_MOVING_AI_HEADER = re.compile(r"^[ \t]*type[ \t]+octile", re.IGNORECASE | re.MULTILINE)
# Swamp (S) and G are open ground in this format. Water cannot be entered from land.
_MOVING_AI_TERRAIN = dict.fromkeys(".GS", ".") | dict.fromkeys("@OTW", "#")


def load_layout(
    source: LayoutSource, start: Position | None = None, goal: Position | None = None
) -> Layout:
    """The map that `source` names or spells. `start` and `goal`, as (x, y), replace its own."""
    layout = _read(source)
    if start is not None:
        layout = _move(layout, "start", start)
    if goal is not None:
        layout = _move(layout, "goal", goal)
    if not layout.where("start").any():
        raise InputError(f"{layout.name}: no start. Mark one with S, or give the option start=X,Y.")
    if not (layout.where("goal").any() or layout.endless):
        raise InputError(f"{layout.name}: no goal. Mark one with G, or give the option goal=X,Y.")
    return layout


def map_file(source: LayoutSource) -> Path | None:
    """The user's file that `source` names, or None for a built-in map or a list of rows."""
    if isinstance(source, str):
        own = source in BUILT_IN or MAZE_NAME.fullmatch(source) or "\n" in source
        return None if own else Path(source)
    return Path(source) if isinstance(source, os.PathLike) else None


def _is_stored(path: Path) -> bool:
    """Whether it is a run's own copy, which cannot be corrected and must always open."""
    folder = path.absolute().parent
    return folder.name == "inputs" and folder.with_name("run.json").is_file()


def _read(source: LayoutSource) -> Layout:
    if path := map_file(source):
        return _read_file(path)
    if not isinstance(source, str):
        return _from_text(_rows_of(cast("Sequence[str]", source), "layout"), "layout")
    if source in BUILT_IN:
        return _from_yaml(BUILT_IN[source], source)
    if "\n" in source:
        return _from_text(source.splitlines(), "layout")
    return Layout(source, named_maze(source), STANDARD_LEGEND, Rules())


def _read_file(path: Path) -> Layout:
    if not path.exists():
        hint = "" if path.suffix else " " + suggestion(path.name, [*BUILT_IN, "maze-21x15"])
        if " " in str(path) and set(str(path).upper()) <= {" ", *STANDARD_LEGEND}:
            hint = " If these are a map's rows, write `layout: |` above them in YAML."
        raise InputError(f"{path}: no such file or built-in map.{hint}")
    if plain_suffix(path) in (".yaml", ".yml"):
        return _from_yaml(path, str(path))
    text = read_text(path)
    if _MOVING_AI_HEADER.search(text):
        return _from_moving_ai(text.splitlines(), str(path))
    return _from_text(text.splitlines(), str(path), _is_stored(path))


def _rows_of(rows: str | Iterable[Iterable[str]], name: str) -> list[str]:
    if isinstance(rows, str):
        return rows.splitlines()
    try:
        return [row if isinstance(row, str) else ",".join(row) for row in rows]
    except TypeError:
        raise InputError(
            f"{name}: a map is a list of rows of text. In YAML, write `map: |` above the rows."
        ) from None


def _from_text(lines: list[str], name: str, is_stored: bool = False) -> Layout:
    spellings = {key: key for key in STANDARD_LEGEND}
    numbered = list(enumerate(lines, 1))
    title = title_lines(lines)
    cells = read_grid(
        numbered[title:], spellings, f"{name}, line", below_title=title > 0, is_stored=is_stored
    )
    return Layout(name, cells, STANDARD_LEGEND, Rules())


class _Document(Rules):
    map: Any
    legend: dict[str | int, Tile] = {}  # noqa: RUF012  (pydantic copies defaults)


def _check_bar(text: str, characters: Iterable[str], name: str) -> None:
    """Without `|`, YAML joins a map's rows into one, and reads a wall as a comment's start."""
    if re.search(r"^map: *\|", text, re.MULTILINE):
        return
    root = yaml.compose(text, yaml.SafeLoader)
    entries = root.value if root else []
    keys = [key.value for key, _ in entries]
    if "map" not in keys:
        return
    index = keys.index("map")
    key, rows = entries[index]
    end = entries[index + 1][0].start_mark.index if keys[index + 1 :] else len(text)
    is_scalar = isinstance(rows, yaml.ScalarNode)
    written = text[rows.start_mark.index : rows.end_mark.index].strip()
    is_folded = is_scalar and "\n" in written and "\n" not in rows.value.strip()
    scalars = [rows] if is_scalar else rows.value
    has_bare_rows = any(isinstance(row, yaml.ScalarNode) and not row.style for row in scalars)
    walls = re.compile(rf"(?<!^#)[ \t]#[{re.escape(''.join(characters))} \t,;]*$", re.MULTILINE)
    if is_folded or (has_bare_rows and walls.search(text, key.end_mark.index, end)):
        raise InputError(
            f"{name}, line {key.start_mark.line + 1}: the bar is missing: write `map: |` above the "
            "rows, or YAML joins them into one and takes # for the start of a comment."
        )


def _from_yaml(path: Path, name: str) -> Layout:
    text = read_text(path)
    content = parse_yaml(text, name)
    if not isinstance(content, dict):
        raise InputError(f"{name}: expected lines of the form `key: value`.")
    document = validate(_Document, content, name)
    legend = dict(STANDARD_LEGEND)
    for key, tile in document.legend.items():
        character = str(key)
        if len(character) != 1 or character in _NOT_CELLS or not character.isprintable():
            raise InputError(f"{name}: legend: {key!r} must be one character, and no separator.")
        changes = tile.model_dump(exclude_unset=True)
        legend[character] = legend.get(character, Tile()).replace(f"{name}: {key}", **changes)
    _check_bar(text, legend, name)
    rows = list(enumerate(_rows_of(document.map, name), 1))
    is_stored = _is_stored(path)
    cells = read_grid(rows, {key: key for key in legend}, f"{name}: map row", is_stored=is_stored)
    rules = Rules(**document.model_dump(exclude={"map", "legend"}))
    return Layout(name, cells, legend, rules, endless=True)


def _from_moving_ai(lines: list[str], name: str) -> Layout:
    """Moves cost their length and the goal pays nothing, so a value is minus a path length."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    top = next(index for index, (_, line) in enumerate(numbered) if _MOVING_AI_HEADER.match(line))
    numbered = numbered[top:]
    header = " ".join(line for _, line in numbered[1:4]).lower()
    size = dict(re.findall(r"(height|width)\s+(\d{1,9})", header))
    if len(size) != 2 or header.split()[-1] != "map":
        raise InputError(f"{name}, lines 2 to 4: expected `height H`, `width W` and `map`.")
    cells = read_grid(numbered[4:], _MOVING_AI_TERRAIN, f"{name}, line")
    if cells.shape != (int(size["height"]), int(size["width"])):
        raise InputError(
            f"{name}: the header says height {size['height']} and width {size['width']}, "
            f"but the map has {cells.shape[0]} rows of {cells.shape[1]} cells."
        )
    rules = Rules(step_reward=-1, gamma=1, moves=8, diagonal_cost=math.sqrt(2))
    return Layout(name, cells, STANDARD_LEGEND | {"G": Tile(kind="goal")}, rules)


def _move(layout: Layout, kind: Kind, position: Position) -> Layout:
    """`layout` with its only start, or its only goal, at `position`."""
    text = position if isinstance(position, str) else ",".join(map(str, np.ravel(position)))
    if not (match := re.fullmatch(r"[\s(\[]*(\d{1,9})[\s,;]+(\d{1,9})[\s)\]]*", text)):
        raise InputError(f"{kind}: expected X,Y (column and row, from 0), not {position!r}.")
    x, y = map(int, match.groups())
    height, width = layout.cells.shape
    if x >= width or y >= height:
        raise InputError(f"{layout.name}: {kind} {x},{y} is outside the {width}×{height} map.")
    tile = layout.legend[layout.cells[y, x]]
    if tile.kind not in ("floor", kind):
        raise InputError(f"{layout.name}: {kind} {x},{y} is on a {tile.kind}.")
    cells, legend = layout.cells.copy(), dict(layout.legend)
    # The old cells become floor and the new one keeps its wind, so each needs a legend entry.
    spare = (chr(code) for code in range(0xE000, 0xF000) if chr(code) not in layout.legend)
    for old in np.unique(cells[layout.where(kind)]):
        cells[cells == old] = floor = next(spare)
        legend[floor] = Tile(wind=legend[old].wind, wind_strength=legend[old].wind_strength)
    letter = kind[0].upper()
    legend[letter] = legend[letter].model_copy(
        update={"kind": kind, "wind": tile.wind, "wind_strength": tile.wind_strength}
    )
    cells[y, x] = letter
    return replace(layout, cells=cells, legend=legend)
