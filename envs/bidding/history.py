"""A user's logs, split by order into what may be learned from and what is kept for the test."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.bidding.logs import Columns, LogSource, read_log, read_pair
from rlsuite.envs.bidding.statistics import Statistics, read_statistics

Part = Literal["all", "train", "validation", "tuning", "test"]

TRAINING_SHARE = 0.7
"""Of a single log. The rest is the test."""
VALIDATION_SHARE = 0.2
"""Of the training rows, at their end."""


class Auctions(NamedTuple):
    click: Array
    price: Array
    pctr: Array

    def cut(self, start: int | None, end: int | None) -> "Auctions":
        return Auctions(*(column[start:end] for column in self))


@dataclass(frozen=True)
class History:
    """`whole` is the log. `training` is empty where only statistics were given."""

    whole: Auctions
    training: Auctions
    test: Auctions
    statistics: Statistics
    prediction: str
    """Where `pctr` came from, in words."""

    def part(self, name: Part) -> Auctions:
        """`tuning` is all the training rows: `train`, then `validation`."""
        border = max(1, round(len(self.training.price) * (1 - VALIDATION_SHARE)))
        parts = {"all": self.whole, "test": self.test, "tuning": self.training}
        parts |= {"train": self.training.cut(None, border)}
        rows = parts.get(name) or self.training.cut(border, None)
        if not len(rows.price):
            raise InputError(f"There are no {name} rows. Give a longer log, or --train-log.")
        return rows


def load_history(
    log: LogSource,
    train_log: LogSource | None,
    train_stats: str | Path | None,
    columns: Columns,
    *,
    for_stored_run: bool = False,
) -> History:
    """With neither `train_log` nor `train_stats`, the start of `log` is for training."""
    if train_log is None:
        frames = [read_log(log, columns, for_stored_run=for_stored_run)]
    else:
        frames = read_pair(log, train_log, columns, for_stored_run=for_stored_run)
    count = len(frames[0])
    border = max(1, int(count * TRAINING_SHARE)) if len(frames) == 1 and not train_stats else 0
    training = frames[1] if len(frames) > 1 else frames[0].head(border)
    if all("pctr" in frame.columns for frame in frames):
        predictions, origin = [frame["pctr"].to_numpy() for frame in frames], "the log's own"
    elif any("pctr" in frame.columns for frame in frames) or not len(training):
        raise InputError(
            f"{log}: to fit a click prediction there must be training rows, and no pctr column "
            "in either log. Otherwise every log needs that column."
        )
    else:
        predictions, origin = _fitted(_FramesKey(*frames), border)
    whole, *other = (
        Auctions(frame["click"].to_numpy(), frame["price"].to_numpy(), pctr)
        for frame, pctr in zip(frames, predictions, strict=True)
    )
    rows = other[0] if other else whole.cut(None, border)
    clicks = rows.click if rows.click.any() else rows.pctr  # where nobody clicked
    statistics = (
        read_statistics(Path(train_stats)) if train_stats else Statistics.of(clicks, rows.price)
    )
    if not (statistics.cost > 0 and statistics.clicks > 0):
        raise InputError(
            f"{train_log or log}: the training rows have no price or no click above 0."
        )
    return History(whole, rows, whole.cut(border, None), statistics, origin)


class _FramesKey:
    """Frames as a cache key. `read_log` returns the same frame while its file is unchanged."""

    def __init__(self, *frames: pl.DataFrame) -> None:
        self.frames = frames
        self._key = tuple(map(id, frames))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _FramesKey) and self._key == other._key


@functools.lru_cache(1)
def _fitted(logs: _FramesKey, border: int) -> tuple[list[Array], str]:
    from rlsuite.envs.bidding.click_model import fit_click_model  # slow to import

    training = logs.frames[0].head(border) if border else logs.frames[1]
    names = [
        name.removeprefix("feature:") for name in training.columns if name not in Auctions._fields
    ]
    if differing := set(logs.frames[0].columns) ^ set(training.columns):
        raise InputError(f"Only one of the logs has the {min(differing).replace(':', ' ')}.")
    predict = fit_click_model(training)
    basis = ", ".join(names) or "no feature, so it is one constant"
    return [predict(frame) for frame in logs.frames], f"fitted on the training rows, from {basis}"
