"""The order of a dialogue's turns, by the times that are written beside them."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rlsuite.core.errors import InputError

CLOCK = re.compile(r"\d{1,2}:\d\d")
"""The start of a time that has no date."""

_EARLIEST_UNIX_TIME = 1e9
_HALF_A_DAY = 12 * 3600 * 10**9  # nanoseconds

Reading = Mapping[str, float]
"""For each written time that can be read, a number that grows with it."""


def as_number(written: str) -> float:
    """NaN if it is none."""
    try:
        return float(written.replace(",", "."))
    except ValueError:
        return math.nan


def _standard(written: str) -> float | None:
    """A Unix time or an ISO one."""
    if (number := as_number(written)) >= _EARLIEST_UNIX_TIME:
        return number
    try:
        time = datetime.fromisoformat(written)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _local(times: Sequence[str]) -> list[Reading]:
    """The readings that fit the most times. 3/1/2026 has one for March and one for January."""
    # Polars is slow to load, and most corpora do without it.
    import polars as pl

    from rlsuite.envs.bidding.log_times import time_column

    frame = pl.DataFrame({"time": times})
    column = time_column("time", pl.col("time"), frame["time"])
    readings = []
    for expression in column.readings.values() if column else []:
        numbers = frame.select(expression).to_series().to_list()
        pairs = zip(times, numbers, strict=True)
        readings.append({time: number for time, number in pairs if number is not None})
    most = max(map(len, readings), default=0)
    return [reading for reading in readings if len(reading) == most] or [{}]


def _is_newest_first(dialogues: Sequence[Sequence[str]], reading: Reading, is_clock: bool) -> bool:
    lead = 0
    for times in dialogues:
        known = (reading[time] for time in times if time in reading)
        for above, below in itertools.pairwise(known):
            passes_midnight = is_clock and abs(above - below) > _HALF_A_DAY
            if above != below and not passes_midnight:
                lead += 1 if above > below else -1
    return lead > 0


def _orders(
    dialogues: Sequence[Sequence[str]], reading: Reading, is_clock: bool = False
) -> list[list[int]]:
    """Turns with the same time, with none or with no date follow the direction of the file."""
    is_newest_first = _is_newest_first(dialogues, reading, is_clock)
    orders = []
    for times in dialogues:
        order = sorted(range(len(times)), reverse=is_newest_first)
        if not is_clock and all(time in reading for time in times):
            order.sort(key=[reading[time] for time in times].__getitem__)
        orders.append(order)
    return orders


def time_orders(dialogues: Sequence[Sequence[str]], name: str) -> list[list[int]] | None:
    """For each dialogue's times, their indices from the earliest. None if these are no times."""
    times = list(dict.fromkeys(time for each in dialogues for time in each))
    standard = {time: number for time in times if (number := _standard(time)) is not None}
    # A small number may be a duration, and a word a day of the week.
    local = [
        time
        for time in times
        if time not in standard and re.search(r"\d", time) and math.isnan(as_number(time))
    ]
    if not local:
        return _orders(dialogues, standard) if standard else None
    readings = _local([*standard, *local])
    if all(CLOCK.match(time) and len(time) <= len("10:00:00.000 AM") for time in local):
        return _orders(dialogues, readings[0], is_clock=True)
    advice = "Write the times as 2026-03-01 10:03, or number the turns in a column `turn`."
    for time in local:
        if time not in readings[0]:
            raise InputError(f"`{name:.40}`: the time {time!r:.40} cannot be read. {advice}")
    orders, *others = (_orders(dialogues, reading) for reading in readings)
    if any(other != orders for other in others):
        raise InputError(
            f"`{name:.40}`: dates such as {local[0]!r:.40} may begin with the day or the month, "
            f"and the order of the turns depends on which. {advice}"
        )
    return orders
