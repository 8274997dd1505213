"""Auction logs: `click price pctr` lines, iPinYou's format, and tables with named columns."""

import csv
import functools
import itertools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rlsuite.envs.documents import Schema
from rlsuite.envs.errors import InputError, suggestion

MAX_ROWS = 200_000_000

_NAMES = {
    "click": ("click", "clicks", "clicked", "isclick"),
    "price": (
        "payprice",
        "payingprice",
        "marketprice",
        "winprice",
        "winningprice",
        "price",
        "cost",
    ),
    "pctr": ("pctr", "predictedctr", "pclick", "clickprobability", "theta"),
}
# Only what is known before the auction. Any other column might give the outcome away.
_REQUEST_COLUMNS = (
    *("weekday", "hour", "useragent", "region", "city", "adexchange", "domain", "slotid"),
    *(
        "slotwidth",
        "slotheight",
        "slotvisibility",
        "slotformat",
        "slotprice",
        "creative",
        "usertag",
    ),
    *("site", "app", "publisher", "placement", "device", "os", "browser", "country", "segment"),
)
_RULES: dict[str, tuple[str, Callable[[pl.Series], pl.Series]]] = {
    "click": ("0 or 1", lambda value: value.is_in([0.0, 1.0])),
    "price": ("a number from 0 up", lambda value: value.is_finite() & (value >= 0)),
    "pctr": ("a probability from 0 to 1", lambda value: value.is_between(0, 1)),
}
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


class Columns(Schema):
    """The log's own names for what rlsuite needs, where they are not the usual ones."""

    click: str | None = None
    price: str | None = None
    pctr: str | None = None
    features: tuple[str, ...] | None = None
    """What to predict clicks from, where there is no `pctr`."""


class _Source(NamedTuple):
    """A table not yet read, and how to name its rows."""

    frame: pl.LazyFrame
    unit: str = "row"
    first: int = 1
    separator: str | None = None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _find(names: list[str], role: str, columns: Columns) -> list[str]:
    chosen = getattr(columns, role)
    wanted = (_plain(chosen),) if chosen else _NAMES[role]
    return [name for name in names if _plain(name) in wanted]


def _scan_text(path: Path, columns: Columns) -> _Source:
    """The table starts at the first line that names a needed column, or is three numbers."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(itertools.islice(iter(lambda: file.readline(100_000), ""), 200))
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    options: dict[str, Any] = {"infer_schema": False, "encoding": "utf8-lossy", "glob": False}
    options["eol_char"] = "\r" if lines and lines[0].endswith("\r") else "\n"
    lines = [line.rstrip("\r\n") for line in lines]
    for skipped, line in enumerate(lines):
        for separator in "\t;|, ":
            fields = next(csv.reader([line], delimiter=separator), [])
            fields = [field.strip() for field in fields if field.strip()]
            numbers = len(fields) == 3 and all(map(_NUMBER.fullmatch, fields))
            roles = sum(bool(_find(fields, role, columns)) for role in _NAMES)
            if not numbers and (len(fields) < 2 or roles < (2 if separator == " " else 1)):
                continue
            options |= {"skip_lines": skipped, "has_header": not numbers}
            if separator == " " and any(re.search(r"^ |  |\t| $", each) for each in lines):
                return _Source(_scan_aligned(path, fields, options), "line", skipped + 2 - numbers)
            names = list(_NAMES) if numbers else None
            frame = pl.scan_csv(path, separator=separator, new_columns=names, **options)
            return _Source(frame, "line", skipped + 2 - numbers, separator)
    raise InputError(
        f"{path}: found neither lines of `click price pctr` nor a header that names a click and a "
        "price column. Name yours with columns, as in --column price=paid."
    )


def _scan_aligned(path: Path, fields: list[str], options: dict[str, Any]) -> pl.LazyFrame:
    """Columns with any run of spaces between them."""
    frame = pl.scan_csv(path, separator="\x1f", new_columns=["line"], **options)
    words = pl.col("line").str.extract_all(r"\S+")
    names = fields if options["has_header"] else _NAMES
    return frame.select(
        words.list.get(index, null_on_oob=True).alias(name) for index, name in enumerate(names)
    )


def _choose_columns(names: list[str], columns: Columns, source: str) -> dict[str, str]:
    """The log's name for each role. Features are named `feature:` and their plain name."""
    chosen = {}
    for role in _NAMES:
        found = _find(names, role, columns)
        if len(found) > 1:
            raise InputError(
                f"{source}: the {role} could be {found[0]!r} or {found[1]!r}. "
                f"Choose one, as in --column {role}=NAME."
            )
        if found:
            chosen[role] = found[0]
        elif role != "pctr" or columns.pctr:
            hint = suggestion(getattr(columns, role) or role, names)
            raise InputError(
                f"{source}: the header has no {role} column. "
                f"Name it with --column {role}=NAME. {hint}"
            )
    by_plain = {_plain(name): name for name in names}
    for feature in () if "pctr" in chosen else columns.features or _REQUEST_COLUMNS:
        if (name := by_plain.get(_plain(feature))) in chosen.values():
            raise InputError(f"{source}: {name!r} is an outcome, so it cannot be a feature.")
        if name:
            chosen[f"feature:{_plain(name)}"] = name
        elif columns.features:
            raise InputError(f"{source}: no column {feature!r}. {suggestion(feature, names)}")
    return chosen


def _respelt(text: pl.Series, role: str, source: str) -> pl.Series:
    """Numbers as people type them: with spaces, a currency, a decimal comma, %, or yes and no."""
    text = text.str.replace_all(r"[\s$€£¥]", "").str.to_lowercase()
    if role == "click":
        text = text.replace(_WORDS)
    text = text.str.replace(r"^(\d{1,3}),(\d{3}\.\d*)$", "${1}${2}")
    text = text.str.replace(r"^(\d{1,3})\.(\d{3}),(\d*)$", "${1}${2}.${3}")
    commas = text.filter(text.str.contains(","))
    if len(commas) and commas.str.contains(r"^[1-9]\d{0,2},\d{3}$").all():
        raise InputError(
            f"{source}: the comma in the {role} {commas[0]!r} may mark decimals or thousands. "
            "Save the numbers without it."
        )
    number = text.str.replace(",", ".").str.strip_suffix("%").cast(pl.Float64, strict=False)
    return number / (1 + 99 * (text.str.ends_with("%") & (role == "pctr")).cast(pl.Float64))


def _checked(table: _Source, columns: Columns, source: str) -> pl.DataFrame:
    header = f"{source}, line {table.first - 1}" if table.unit == "line" else source
    chosen = _choose_columns(table.frame.collect_schema().names(), columns, header)
    roles, selection = [role for role in _NAMES if role in chosen], []
    for role, name in chosen.items():
        spelt, number = pl.col(name).cast(pl.String), pl.col(name).cast(pl.Float64, strict=False)
        if role in roles:
            odd = pl.when(number.is_null()).then(spelt).cast(pl.Categorical)
            selection += [number.alias(role), odd.alias(f"odd {role}")]
        else:
            selection.append(spelt.fill_null("").cast(pl.Categorical).alias(role))
    frame = table.frame.head(MAX_ROWS + 1).select(selection).collect(engine="streaming")
    if len(frame) > MAX_ROWS:
        raise InputError(f"{source}: more than the limit of {MAX_ROWS:,} rows.")
    odd_text = {role: frame[f"odd {role}"].cast(pl.String).str.strip_chars() for role in roles}
    blank = pl.repeat(True, len(frame), eager=True)
    for role, text in odd_text.items():
        blank &= frame[role].is_null() & (text.fill_null("") == "")
    for role, text in odd_text.items():
        values = frame[role]
        if text.null_count() < len(text):
            values = values.fill_null(_respelt(text, role, source))
        expected, is_valid = _RULES[role]
        if len(bad := (~(is_valid(values).fill_null(False) | blank)).arg_true()):
            got = text[bad[0]] or values[bad[0]]
            raise InputError(
                f"{source}, {table.unit} {bad[0] + table.first}: the {role} must be {expected}, "
                f"but {'is missing' if got is None else f'is {got!r:.60}'}."
            )
        frame = frame.with_columns(values.alias(role)).drop(f"odd {role}")
    if blank.all():
        raise InputError(f"{source}: the log has no auctions.")
    return frame.filter(~blank) if blank.any() else frame


def _refuse_long_rows(path: Path, separator: str, first: int, width: int) -> None:
    """Polars does not say which row it was."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file, delimiter=separator)
        for row in rows:
            if rows.line_num >= first and len(row) > width:
                raise InputError(f"{path}, line {rows.line_num}: {len(row)} fields, not {width}.")


@functools.lru_cache(2)
def _read_file(path: Path, columns: Columns, version: tuple[int, int]) -> pl.DataFrame:
    parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        table = _Source(pl.scan_parquet(path, glob=False)) if parquet else _scan_text(path, columns)
        try:
            return _checked(table, columns, str(path))
        except pl.exceptions.PolarsError:
            if table.separator:
                width = len(table.frame.collect_schema())
                _refuse_long_rows(path, table.separator, table.first, width)
            raise
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read: {str(error).splitlines()[0]}") from None


def read_log(source: Any, columns: Columns) -> pl.DataFrame:
    """From a path, or a mapping of columns: `click`, `price`, and `pctr` or else any features."""
    if isinstance(source, Mapping):
        return _checked(_Source(pl.LazyFrame(dict(source), strict=False)), columns, "log")
    path = Path(source).absolute()
    if not path.is_file():
        raise InputError(f"{source}: no such file.")
    return _read_file(path, columns, (path.stat().st_mtime_ns, path.stat().st_size))
