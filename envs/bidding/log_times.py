"""Whether a log's rows are in time order, by dates and times in any usual spelling."""

import itertools
import re
from collections import Counter
from typing import Literal, NamedTuple

import polars as pl

from rlsuite.envs.bidding.log_columns import plain

# Not the times of clicks or conversions, which come late and in any order.
_EVENT = (
    "event|bid|auction|request|req|bidrequest|impression|imp|log|logged|win|won|server|served|"
    "created|creation|received|occurred|start|report|unix|epoch|utc|local"
)
_UNIT = "(utc|gmt|local|iso|unix|epoch|[pec][sd]?t|[mun]?s|u?sec|seconds|(milli|micro)(s|seconds))*"
_BARE = re.compile(f"(timestamp|datetime|time|date|ts|epoch|unixtime){_UNIT}")
_NAME = re.compile(
    f"({_EVENT})*(timestamp|datetime|time|date|ts|dt|epoch|day|hour|timeofday|datehour|when|datum|"
    f"zeit|zeitstempel|fecha){_UNIT}|({_EVENT})+(at|on){_UNIT}"
)
_LEAST_STAMP = 1e7  # smaller numbers under `day` or `bid_time` may be weekdays or durations
_HALF_A_DAY = 12 * 3600 * 10**9  # nanoseconds

_PIECES = (
    (r"\d{1,2}:\d\d:\d\d(\.\d+)?(?=\s?[AaPp][Mm])", "%I:%M:%S%.f"),
    (r"\d{1,2}:\d\d(?=\s?[AaPp][Mm])", "%I:%M"),
    (r"\d{1,2}:\d\d:\d\d,\d{3}", "%H:%M:%S,%3f"),
    (r"(?<!\d)\d{1,2}:\d\d:\d\d(\.\d+)?", "%H:%M:%S%.f"),
    (r"(?<=[:T ]\d\d:\d\d)[+-]\d\d:\d\d$", "%#z"),
    (r"(?<=%.f)[+-]\d\d(:?\d\d)?|(?<=%.f )[+-]\d\d(:?\d\d)?|(?<=[A-Z] )[+-]\d{4}$", "%#z"),
    (r"\d{1,2}:\d\d", "%H:%M"),
    (r"(?i)(?<![a-z%])[ap]m\b", "%p"),
    (r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "%A"),
    (r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "%B"),
    (r"\d{8}", "%Y%m%d"),
    (r"\d{6}", "%H%M%S"),
    (r"\d{4}", "%Y"),
)
_SHORT_NUMBER = r"(?<![%\d])\d{1,2}(?!\d)"
_FIELD_ORDERS = ("dmy", "mdy", "ymd")

Kind = Literal["moment", "date", "clock", "hour"]


class TimeColumn(NamedTuple):
    """`readings` give numbers that grow with time. 01/02/2024 has two readings."""

    name: str
    kind: Kind
    readings: list[pl.Expr]


def _format(value: str, order: str) -> str | None:
    """The `strptime` format of `value`, if its short numbers are day, month and year in `order`."""
    for pattern, code in _PIECES:
        value = re.sub(pattern, code, value, count=1)
    if not re.search(_SHORT_NUMBER, value):
        return value if "%Y%m%d" in value or ("%M" in value and "%Y" not in value) else None
    if value.startswith("%Y"):
        order = "ymd"
    named = {"y": "%Y" in value, "m": "%B" in value, "d": False}
    fields = [field for field in order if not named[field]]
    if len(re.findall(_SHORT_NUMBER, value)) != len(fields):
        return None
    for field in fields:
        value = re.sub(_SHORT_NUMBER, f"%{field}", value, count=1)
    return value


def _spelt(name: str, text: pl.Expr, sample: list[str]) -> TimeColumn | None:
    # Values that differ only in their digits have one format.
    shapes = Counter(re.sub(r"\d", "0", value) for value in sample if "%" not in value)
    spellings = []
    for order in _FIELD_ORDERS:
        formats = (_format(shape, order) for shape, _ in shapes.most_common(40))
        spellings.append(tuple(dict.fromkeys(filter(None, formats)))[:4])
    spellings = [formats for formats in dict.fromkeys(spellings) if formats]
    if not spellings:
        return None
    if not any("%d" in each for each in spellings[0]):
        clocks = [text.str.to_time(each, strict=False) for each in spellings[0]]
        return TimeColumn(name, "clock", [pl.coalesce(clocks).cast(pl.Int64)])
    readings = [
        pl.coalesce(
            text.str.to_datetime(each, time_unit="us", strict=False, cache=False).dt.epoch()
            for each in formats
        )
        for formats in spellings
    ]
    has_clock = any("%M" in each for each in spellings[0])
    return TimeColumn(name, "moment" if has_clock else "date", readings)


def is_time_name(name: str) -> bool:
    return bool(_NAME.fullmatch(plain(re.sub(r"\(.*\)", "", name))))


def time_column(name: str, column: pl.Expr, sample: pl.Series) -> TimeColumn | None:
    """How to read a column that `is_time_name`, judging by a `sample` of its values."""
    if sample.dtype == pl.Datetime:
        return TimeColumn(name, "moment", [column.dt.epoch()])
    text = column.cast(pl.String).str.strip_chars()
    values = sample.cast(pl.String).str.strip_chars().replace("", None).drop_nulls()
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    if len(numbers) <= len(values) / 2:
        return _spelt(name, text, values.to_list())
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    bare_name = plain(re.sub(r"\(.*\)", "", name))
    if numbers.is_between(19_000_000, 21_000_000).all() and re.search("date|day|dt", bare_name):
        return TimeColumn(name, "date", [number])
    if _BARE.fullmatch(bare_name) or (numbers >= _LEAST_STAMP).all():
        return TimeColumn(name, "moment", [number])
    return TimeColumn(name, "hour", [number]) if bare_name == "hour" else None


def _steps(frame: pl.DataFrame, columns: list[TimeColumn], kind: Kind) -> list[pl.Series]:
    """From row to row, in each of a column's readings that fits the most of its values."""
    steps = []
    for column in columns:
        if column.kind == kind:
            readings = frame.select(column.readings).get_columns()
            fewest = min(reading.null_count() for reading in readings)
            steps += [
                reading.forward_fill().diff().fill_null(0).alias(column.name)
                for reading in readings
                if reading.null_count() == fewest < len(frame)
            ]
    # A column that never changes, such as the time of the export, is in order whatever the rows.
    return [step for step in steps if (step != 0).any()] or (steps if kind == "date" else [])


def first_out_of_order(frame: pl.DataFrame, columns: list[TimeColumn]) -> tuple[int, str] | None:
    """The first row that is earlier than the one before, and the name of the column that says so.
    There is none if the rows are in order by any one reading of the finest times."""
    dates = _steps(frame, columns, "date")
    times = _steps(frame, columns, "moment")
    if dates:
        times = times or _steps(frame, columns, "clock") or _steps(frame, columns, "hour")
    if dates and times:
        pairs = itertools.product(dates, times)
        backward = [(date < 0) | ((date == 0) & (time < 0)) for date, time in pairs]
    elif dates or times:
        backward = [step < 0 for step in dates or times]
    else:  # a clock alone goes back each midnight
        backward = [(step < 0) & (step > -_HALF_A_DAY) for step in _steps(frame, columns, "clock")]
    if not backward or not all(each.any() for each in backward):
        return None
    return max((each.arg_true()[0], each.name) for each in backward)
