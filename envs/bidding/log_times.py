"""Whether a log's rows are in time order, by dates and times in any usual spelling."""

import itertools
import re
from collections import Counter
from typing import Literal, NamedTuple

import polars as pl

from rlsuite.core.tables import plain

# Not the times of clicks or conversions, which come late and in any order.
_EVENT = (
    "event|bid|auction|request|req|bidrequest|impression|imp|log|logged|win|won|server|served|"
    "created|creation|received|occurred|start|report|unix|epoch|utc|local"
)
_UNIT = "(utc|gmt|local|iso|unix|epoch|[pec][sd]?t|[mun]?s|u?sec|seconds|(milli|micro)(s|seconds))*"
_IN_OTHER_LANGUAGES = (
    "zeitstempel|zeitpunkt|horodatage|dato|(datum|date|fecha|data|дата)?(und|et|y|e|en|и)?"
    "(zeit|uhrzeit|heure|hora|ora|tijd|время)|datum|fecha|data|дата"
)
_BARE = re.compile(f"(timestamp|datetime|time|date|ts|epoch|unixtime){_UNIT}")
_NAME = re.compile(
    f"({_EVENT})*(timestamp|datetime|time|date|ts|dt|epoch|day|hour|timeofday|datehour|when|"
    f"{_IN_OTHER_LANGUAGES}){_UNIT}|({_EVENT})+(at|on){_UNIT}"
)
_MAY_BE_NO_TIME = "day|hour|timeofday|when|data|hora|ora|heure"
_LEAST_STAMP = 1e7  # smaller numbers under `day` or `bid_time` may be weekdays or durations
_UNREAD_SHARE = 0.01  # a stray time that cannot be read hides no disorder
_HALF_A_DAY = 12 * 3600 * 10**9  # nanoseconds

_PIECES = (
    (r"\d{1,2}:\d\d:\d\d(\.\d+)?(?=\s?[AaPp][Mm])", "%I:%M:%S%.f"),
    (r"\d{1,2}:\d\d(?=\s?[AaPp][Mm])", "%I:%M"),
    (r"\d{1,2}:\d\d:\d\d,\d{3}", "%H:%M:%S,%3f"),
    (r"(?<!\d)\d{1,2}:\d\d:\d\d(\.\d+)?", "%H:%M:%S%.f"),
    (r"(?<=[:T ]\d\d:\d\d)[+-]\d\d:\d\d$", "%#z"),
    (r"(?<=%.f)[+-]\d\d(:?\d\d)?|(?<=%.f )[+-]\d\d(:?\d\d)?|(?<=[A-Z] )[+-]\d{4}$", "%#z"),
    (r"(?<=GMT)[+-]\d{4}", "%z"),
    (r"\d{1,2}:\d\d", "%H:%M"),
    (r"(?<=\d )\d{1,2}\.\d\d\.\d\d$", "%H.%M.%S"),
    (r"(?<=\d )\d{1,2}\.\d\d$", "%H.%M"),
    (r"\d{1,2}h\d\d", "%Hh%M"),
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
    """`readings` give numbers that grow with time, by the spelling that each assumes. 01/02/2024
    has two. A spelling with a `%` is a date's format, and gives microseconds since 1970."""

    name: str
    kind: Kind
    readings: dict[str, pl.Expr]


class Span(NamedTuple):
    """A log's first and last time, by one reading of one column."""

    name: str
    kind: Kind
    spelling: str
    first: float
    last: float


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


def _sortable(name: str, text: pl.Expr, shape: str) -> TimeColumn:
    """Values of one `shape` that begin with the year, such as 2024-W09-3, sort by their digits."""
    fits = text.str.replace_all(r"\d", "0") == shape
    digits = text.str.replace_all(r"\D", "").str.head(18).cast(pl.Int64, strict=False)
    return TimeColumn(name, "moment", {shape: pl.when(fits).then(digits)})


def _spelt(name: str, text: pl.Expr, sample: list[str]) -> TimeColumn | None:
    # Values that differ only in their digits have one format.
    shapes = Counter(re.sub(r"\d", "0", value) for value in sample if "%" not in value)
    spellings = []
    for order in _FIELD_ORDERS:
        formats = (_format(shape, order) for shape, _ in shapes.most_common(40))
        spellings.append(tuple(dict.fromkeys(filter(None, formats)))[:4])
    spellings = [formats for formats in dict.fromkeys(spellings) if formats]
    # Digits may be left over, or a week's number taken for a month's.
    is_understood = spellings and not re.search("0|W%m", spellings[0][0])
    if not is_understood and len(shapes) == 1 and re.match(r"(19|20)\d\d", sample[0]):
        return _sortable(name, text, *shapes)
    if not spellings:
        return None
    if not any("%d" in each for each in spellings[0]):
        clocks = [text.str.to_time(each, strict=False) for each in spellings[0]]
        return TimeColumn(name, "clock", {"clock": pl.coalesce(clocks).cast(pl.Int64)})
    readings = {
        formats[0]: pl.coalesce(
            text.str.to_datetime(each, time_unit="us", strict=False, cache=False).dt.epoch()
            for each in formats
        )
        for formats in spellings
    }
    has_clock = any("%M" in each for each in spellings[0])
    return TimeColumn(name, "moment" if has_clock else "date", readings)


def _without_unit(name: str) -> str:
    return plain(re.sub(r"\(.*\)", "", name))


def is_time_name(name: str) -> bool:
    return bool(_NAME.fullmatch(_without_unit(name)))


def must_be_read(name: str, sample: pl.Series) -> bool:
    """Whether a column that `is_time_name` surely holds times, and not weekdays or durations."""
    is_number = sample.cast(pl.String).str.contains(r"^\s*-?[\d.,]*\s*([mµn]?s)?\s*$").all()
    is_date = sample.cast(pl.String).str.contains(r"\d\.\d+\.\d").any()
    return (is_date or not is_number) and not re.fullmatch(_MAY_BE_NO_TIME, _without_unit(name))


def time_column(name: str, column: pl.Expr, sample: pl.Series) -> TimeColumn | None:
    """How to read a column that `is_time_name`, judging by a `sample` of its values."""
    if sample.dtype == pl.Datetime:
        return TimeColumn(name, "moment", {"%s": column.dt.epoch()})
    text = column.cast(pl.String).str.strip_chars()
    values = sample.cast(pl.String).str.strip_chars().replace("", None).drop_nulls()
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    if len(numbers) <= len(values) / 2:
        return _spelt(name, text, values.to_list())
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    bare_name = _without_unit(name)
    if numbers.is_between(19_000_000, 21_000_000).all() and re.search("dat|day|dt", bare_name):
        return TimeColumn(name, "date", {"number": number})
    for per_second in (1, 1e3, 1e6, 1e9):
        if (numbers / per_second).is_between(1e9, 2e9).all():  # Unix time, from 2001 to 2033
            return TimeColumn(name, "moment", {"%s": number * (1e6 / per_second)})
    if _BARE.fullmatch(bare_name) or (numbers >= _LEAST_STAMP).all():
        return TimeColumn(name, "moment", {"number": number})
    return TimeColumn(name, "hour", {"number": number}) if bare_name == "hour" else None


def _best_readings(frame: pl.DataFrame, column: TimeColumn) -> list[pl.Series]:
    """Those that fit the most of its values, each named for its spelling."""
    readings = frame.select(**column.readings).get_columns()
    fewest = min(reading.null_count() for reading in readings)
    return [reading for reading in readings if reading.null_count() == fewest < len(frame)]


def first_unread(frame: pl.DataFrame, column: TimeColumn | None, is_given: pl.Series) -> int | None:
    """The first row whose time `is_given` but cannot be read, unless such rows are stray."""
    readings = _best_readings(frame, column) if column else []
    rows = (is_given & readings[0].is_null() if readings else is_given).arg_true()
    return rows[0] if len(rows) > _UNREAD_SHARE * len(frame) else None


def _steps(frame: pl.DataFrame, columns: list[TimeColumn], kind: Kind) -> list[pl.Series]:
    """From row to row, in each of the best readings."""
    steps = [
        reading.forward_fill().diff().fill_null(0).alias(column.name)
        for column in columns
        if column.kind == kind
        for reading in _best_readings(frame, column)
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


def spans(frame: pl.DataFrame, columns: list[TimeColumn]) -> list[Span]:
    found = []
    for column in columns:
        for reading in _best_readings(frame, column):
            times = reading.drop_nulls()
            if column.kind != "moment" or times[0] != times[-1]:  # else the time of the export
                found.append(Span(column.name, column.kind, reading.name, times[0], times[-1]))
    return found


def _gaps(earlier: list[Span], later: list[Span], kind: Kind) -> list[tuple[float, str]]:
    """From the end of one log to the start of the other, by each reading that they share."""
    pairs = [(a, b) for a, b in itertools.product(earlier, later) if a.kind == b.kind == kind]
    alike = [(a, b) for a, b in pairs if a.spelling == b.spelling]
    dated = [(a, b) for a, b in pairs if "%" in a.spelling and "%" in b.spelling]
    return [(b.first - a.last, b.name) for a, b in alike or dated]


def begins_too_early(earlier: list[Span], later: list[Span]) -> str | None:
    """The column by which the `later` log begins before the `earlier` ends, in every reading."""
    gaps = _gaps(earlier, later, "date")
    if not gaps or max(gaps)[0] == 0:
        finer = _gaps(earlier, later, "moment")
        if gaps:
            finer = finer or _gaps(earlier, later, "clock") or _gaps(earlier, later, "hour")
        gaps = finer
    gap, name = max(gaps, default=(0, ""))
    return name if gap < 0 else None
