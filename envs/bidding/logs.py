"""Auction logs: `click price pctr` lines, iPinYou's format, and tables with named columns."""

import contextlib
import functools
import logging
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from rlsuite.core.errors import InputError
from rlsuite.core.text_files import as_utf8_file
from rlsuite.envs.bidding import log_columns, log_numbers, log_pairs, log_tables, log_totals
from rlsuite.envs.bidding.log_columns import Columns as Columns
from rlsuite.envs.bidding.log_numbers import DecimalMark
from rlsuite.envs.bidding.log_pairs import Log
from rlsuite.envs.bidding.log_signs import Signs
from rlsuite.envs.bidding.log_tables import TableLayout

MAX_ROWS = 200_000_000
MAX_BYTES = 100 * 10**9

LogSource = str | os.PathLike[str] | Mapping[str, object]

_SAMPLE_ROWS = 1000
_RULES = {
    "click": ("0 or 1", pl.col("click").is_in([0.0, 1.0])),
    "price": ("a number from 0 up", pl.col("price").is_finite() & (pl.col("price") >= 0)),
    "pctr": ("a probability from 0 to 1", pl.col("pctr").is_between(0, 1)),
}
_LACKS_OUTCOME = pl.col("price").is_null() | (pl.col("price") < 0) | pl.col("click").is_null()


class _TextLines(NamedTuple):
    """A table's unsplit `lines`. Those that look like totals may be read already, as `labelled`."""

    layout: TableLayout
    lines: pl.LazyFrame
    labelled: pl.DataFrame | None


class _RawTable(NamedTuple):
    """A table not yet read. `names` are the headings of the columns of `cells`."""

    cells: pl.LazyFrame
    names: list[str]
    source: str
    text: _TextLines | None = None

    def place(self, row: int) -> str:
        if self.text is None:
            return f"{self.source}, row {row + 1}"
        return f"{self.source}, line {row + self.text.layout.first_line}"


def _collect(rows: pl.LazyFrame) -> pl.DataFrame:
    return rows.collect(engine="streaming")


def _read_roles(table: _RawTable, roles: dict[str, pl.Expr], others: list[pl.Expr]) -> pl.DataFrame:
    """Each role as a number, and as `odd ROLE` its text where that is not a plain number."""
    selection = []
    for role, column in roles.items():
        number = column.cast(pl.Float64, strict=False)
        odd = pl.when(number.is_null()).then(column.cast(pl.String)).cast(pl.Categorical)
        selection += [number.alias(role), odd.alias(f"odd {role}")]
    if table.text:
        selection.append(roles["price"].str.contains(".", literal=True).alias("has point"))
    frame = _collect(table.cells.head(MAX_ROWS + 1).select(*selection, *others))
    if len(frame) > MAX_ROWS:
        raise InputError(f"{table.source}: more than the limit of {MAX_ROWS:,} rows.")
    return frame.with_row_index("row")


def _decimal_mark(table: _RawTable, digits: pl.Series, pctr: pl.Expr | None) -> DecimalMark | None:
    """Of prices such as 1.250. The other prices tell, or else the predictions."""
    marks = log_numbers.decimal_marks(digits)
    if not marks and pctr is not None:
        sample = _collect(table.cells.head(_SAMPLE_ROWS).select(pctr.cast(pl.String))).to_series()
        marks = log_numbers.decimal_marks(sample.str.strip_chars(' "%'))
    if marks:
        return marks.pop() if len(marks) == 1 else None
    either = digits.filter(digits.str.contains(log_numbers.EITHER_MARK))
    if either.str.contains(",").any():
        return None
    # Whoever writes 950 without decimals does not write 1.25 as 1.250.
    is_padded = digits.str.contains(r"^\d+$").any() and either.str.ends_with("0").all()
    separator = table.text.layout.separator if table.text else ","
    return None if separator == ";" or (is_padded and separator != ",") else "."


def _has_plain_prices(table: _RawTable, frame: pl.DataFrame) -> bool:
    """Whether a point in a price can only be a decimal point, which spares reading them again."""
    odd = frame.select(pl.col("^odd (price|pctr)$").unique().cast(pl.String).str.join("")).row(0)
    if any(character.isdigit() for text in odd for character in text):
        return False
    if table.text is None or table.text.layout.separator == "," or not frame["has point"].any():
        return True
    return "pctr" in frame.columns and (frame["pctr"] % 1 > 0).any()


def _respelt(
    table: _RawTable, frame: pl.DataFrame, roles: dict[str, pl.Expr], pctr_parts: int
) -> tuple[pl.DataFrame, DecimalMark | None]:
    """`frame` with what was not a plain number read too, and the prices' decimal mark."""
    mark: DecimalMark | None = "."
    if not _has_plain_prices(table, frame):
        text = _collect(table.cells.select(roles["price"].cast(pl.String))).to_series()
        distinct = text.unique()  # prices repeat, so each spelling is read once
        digits = log_numbers.digits_of_money(distinct)
        mark = _decimal_mark(table, digits, roles.get("pctr"))
        prices = text.replace_strict(
            distinct, log_numbers.money(digits, mark), return_dtype=pl.Float64
        )
        frame = frame.with_columns(prices.alias("price"), text.alias("odd price"))
    if frame["odd click"].null_count() < len(frame):
        frame = frame.with_columns(frame["click"].fill_null(log_numbers.clicks(frame["odd click"])))
    if "pctr" in roles and pctr_parts > 1:
        frame = frame.with_columns(log_numbers.share(frame["pctr"], pctr_parts))
    if "pctr" in roles and frame["odd pctr"].null_count() < len(frame):
        spelt = log_numbers.probabilities(frame["odd pctr"], pctr_parts)
        frame = frame.with_columns(frame["pctr"].fill_null(spelt))
    return frame, mark


def _blanks_as_no_click(frame: pl.DataFrame) -> pl.DataFrame:
    """Some logs mark only the clicks. Beside a 0, a blank is a value that has gone missing."""
    clicks = frame["click"]
    if not clicks.has_nulls() or (clicks == 0).any() or not (clicks == 1).any():
        return frame
    is_blank = pl.col("odd click").cast(pl.String).fill_null("").str.strip_chars(' \t\r"') == ""
    return frame.with_columns(pl.col("click").fill_null(pl.when(is_blank).then(0.0)))


def _is_valid(frame: pl.DataFrame) -> pl.Series:
    rules = (rule for role, (_, rule) in _RULES.items() if role in frame.columns)
    return frame.select(pl.all_horizontal(rules).fill_null(False)).to_series()


def _only_auctions(frame: pl.DataFrame, text: _TextLines, source: str) -> pl.DataFrame:
    """Without the rows that are plainly something else. A broken row stays, to be named."""
    layout, labelled, dropped = text.layout, text.labelled, []
    is_valid = _is_valid(_blanks_as_no_click(frame))
    if labelled is None and not is_valid.all():
        labelled = _collect(text.lines.filter(log_totals.may_be_total(layout)))
    if labelled is not None and len(labelled):
        dropped = log_totals.labelled_totals(frame, is_valid, labelled, layout, source)
    if not is_valid.all():
        valid_rows = frame["row"].filter(is_valid)
        last = valid_rows[-1] if len(valid_rows) else len(frame)
        lines = text.lines.filter(pl.col("row").is_in(frame["row"].filter(~is_valid).implode()))
        dropped += _collect(lines.filter(log_totals.is_filler(layout, last)))["row"].to_list()
    if dropped:
        frame = frame.filter(~pl.col("row").is_in(dropped))
    if len(frame) and log_totals.ends_with_sums(frame):
        row = frame["row"][-1]
        line = _collect(text.lines.slice(row, 1))["line"].item()
        if is_valid[row] and not line.lstrip('"').startswith(layout.separator):
            raise InputError(
                f"{source}, line {row + layout.first_line}: this row is the sum of all the others. "
                "If it is a total, delete it."
            )
        frame = frame.head(-1)
    return frame


def _refuse_bad_values(table: _RawTable, frame: pl.DataFrame) -> None:
    bad = frame.filter(~_is_valid(frame)).head(1)
    for role, (expected, rule) in _RULES.items():
        if not len(bad) or role not in frame.columns or bad.select(rule).item():
            continue
        place, text = table.place(bad["row"].item()), (bad[f"odd {role}"].item() or "").strip()
        digits = log_numbers.digits_of_money(pl.Series([text]))
        if role == "price" and digits.str.contains(log_numbers.EITHER_MARK).item():
            raise InputError(
                f"{place}: the mark in the price {text!r} may be for decimals or thousands. "
                "Save the prices with a decimal point and two decimals, or with no marks."
            )
        got = text or bad[role].item()
        message = f"{place}: the {role} must be {expected}, but is "
        if got is not None:
            raise InputError(f"{message}{got!r:.60}.")
        advice = " If the auction was lost, keep only the rows that were won."
        raise InputError(f"{message}missing.{advice if role == 'price' else ''}")


def _only_currency(table: _RawTable, frame: pl.DataFrame) -> str:
    """The sign on the prices, if they have one."""
    if frame["odd price"].null_count() == len(frame):
        return ""
    firsts = frame["odd price"].arg_unique()
    signs = log_numbers.currencies(frame["odd price"].gather(firsts))
    rows = frame["row"].gather(firsts).filter(signs.is_first_distinct() & signs.is_not_null())
    if len(rows) > 1:
        raise InputError(
            f"{table.place(rows[1])}: this price is in another currency than those before it. "
            "Convert them all to one."
        )
    return "".join(signs.drop_nulls().head(1))


def _read(table: _RawTable, columns: Columns) -> Log:
    names, schema = table.names, table.cells.collect_schema()
    keys = schema.names()
    header = table.place(-1) if table.text and table.text.layout.has_header else table.source
    positions = log_columns.choose_roles(names, columns, header)
    roles = {role: pl.nth(index) for role, index in positions.items()}
    features = [
        pl.nth(index).cast(pl.String).fill_null("").cast(pl.Categorical).alias(feature)
        for feature, index in log_columns.choose_features(names, positions, columns, header).items()
    ]
    others = {
        index: name
        for index, name in enumerate(names)
        if index not in positions.values() and not schema[keys[index]].is_nested()
    }
    signs = Signs(others, _collect(table.cells.head(_SAMPLE_ROWS)))

    frame = _read_roles(table, roles, features + signs.selection)
    pctr_parts = log_columns.parts_per_one(names[positions["pctr"]]) if "pctr" in roles else 1
    frame, mark = _respelt(table, frame, roles, pctr_parts)
    if table.text:
        frame = _only_auctions(frame, table.text, table.source)
    if not len(frame):
        raise InputError(f"{table.source}: the log has no auctions.")
    frame = _blanks_as_no_click(frame)

    rows = frame["row"]
    objection = next(signs.found(frame, mark or ".", lambda index: table.place(rows[index])), None)
    if objection and frame.select(_LACKS_OUTCOME.any()).item():  # the sign may be the reason
        raise InputError(objection)
    _refuse_bad_values(table, frame)
    price_unit = f"{names[positions['price']]} {_only_currency(table, frame)}"
    if unused := log_columns.unused_prediction(names, positions, columns):
        objection = objection or f"{header}: {unused}"
    auctions = frame.select(*roles, "^feature:.*$")
    return Log(auctions, objection, price_unit, signs.labels(frame), signs.spans(frame))


def _text_table(path: Path, layout: TableLayout, columns: Columns, source: str) -> _RawTable | None:
    """None if the lines are not regular enough for Polars."""
    lines, labelled = log_tables.scan_lines(path, layout), None
    # If every column is read, Polars itself refuses a long row, and a label is a bad value.
    read = [log_columns.find_role(layout.names, role, columns) for role in log_columns.ROLES]
    if layout.is_aligned or sum(map(len, read)) < len(layout.names):
        irregular = log_tables.is_irregular(layout)
        labelled = _collect(lines.filter(irregular | log_totals.may_be_total(layout)))
        if labelled.select(irregular.any()).item():
            return None
    cells = log_tables.scan_cells(path, layout)
    return _RawTable(cells, layout.names, source, _TextLines(layout, lines, labelled))


def _read_text(path: Path, columns: Columns, source: str) -> Log:
    layout = log_tables.find_layout(path, columns, source)
    with contextlib.suppress(pl.exceptions.PolarsError):
        if table := _text_table(path, layout, columns, source):
            return _read(table, columns)
    with tempfile.TemporaryDirectory(prefix="rlsuite-") as folder:
        copy = Path(folder, "log")
        layout = log_tables.write_regular(path, layout, copy, source)
        if table := _text_table(copy, layout, columns, source):
            return _read(table, columns)
    raise InputError(f"{source}: its lines are not the rows of one table.")


def _read_typed(cells: pl.LazyFrame, columns: Columns, source: str) -> Log:
    return _read(_RawTable(cells, cells.collect_schema().names(), source), columns)


@functools.lru_cache(2)
def _read_file(path: Path, columns: Columns, version: tuple[int, int]) -> Log:
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_typed(pl.scan_parquet(path, glob=False), columns, str(path))
    with as_utf8_file(path, MAX_BYTES) as text:
        return _read_text(text, columns, str(path))


def _read_source(source: LogSource, columns: Columns) -> Log:
    if isinstance(source, Mapping):
        return _read_typed(pl.LazyFrame(dict(source), strict=False), columns, "log")
    path = Path(source).absolute()
    if not path.is_file():
        raise InputError(f"{source}: no such file.")
    return _read_file(path, columns, (path.stat().st_mtime_ns, path.stat().st_size))


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger("rlsuite").warning(message)


def _refuse(objection: str | None, for_stored_run: bool) -> None:
    if objection and not for_stored_run:
        raise InputError(objection)
    if objection:
        _warn_once(f"A new run would refuse this log. {objection}")


def _name(source: LogSource) -> str:
    return "log" if isinstance(source, Mapping) else str(source)


def _read_checked(source: LogSource, columns: Columns, for_stored_run: bool) -> Log:
    try:
        log = _read_source(source, columns)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{_name(source)}: cannot be read: {str(error).splitlines()[0]}") from None
    _refuse(log.objection, for_stored_run)
    return log


def read_log(source: LogSource, columns: Columns, *, for_stored_run: bool = False) -> pl.DataFrame:
    """From a path, or a mapping of columns: `click`, `price`, and `pctr` or else any features.

    A log that a replay would misread is refused, unless a run has already been trained on it.
    """
    return _read_checked(source, columns, for_stored_run).auctions


@functools.lru_cache(1)
def _first_mismatch(training: Log, test: Log) -> str | None:
    return next(log_pairs.mismatches(training, test), None)


def read_pair(
    test: LogSource, training: LogSource, columns: Columns, *, for_stored_run: bool = False
) -> list[pl.DataFrame]:
    """Both logs, as by `read_log`. They are refused too if they do not go together."""
    test_log = _read_checked(test, columns, for_stored_run)
    training_log = _read_checked(training, columns, for_stored_run)
    if mismatch := _first_mismatch(training_log, test_log):
        _refuse(
            f"{_name(test)}, with the training log {_name(training)}: {mismatch}", for_stored_run
        )
    return [test_log.auctions, training_log.auctions]
