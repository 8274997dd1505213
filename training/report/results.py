"""Results as data and in words. Needs no torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from rlsuite.core.kernels import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Result = dict[str, Any]
Table = Sequence[Sequence[str]]
"""Rows of text, the heading first."""


class Outcome(NamedTuple):
    """`result` is what `--json` prints. `summary` is the same in words, by heading."""

    result: Result
    summary: dict[str, str]
    picture: str | None


class Section(NamedTuple):
    """A part of the report, with a Matplotlib figure or a table."""

    title: str
    caption: str
    figure: "Figure | None" = None
    table: Table = ()
    prose: bool = False
    """Whether the table's cells hold lines of text in place of numbers."""


def not_held_out(files: Sequence[str], reader: str) -> str:
    """Of test episodes from an env whose data `files` were also used by `reader`."""
    return (
        f"They have seeds of their own, but the env reads {', '.join(files[:5])}. "
        f"{reader} read the same data, so any that they replay is not held out."
    )


def interval(values: Array | Sequence[float]) -> list[float]:
    """Student's 95% interval for the mean. One sample has none, and nor has an infinite one."""
    samples = np.asarray(values)
    if len(samples) < 2 or not np.isfinite(samples).all():
        return [np.nan, np.nan]
    margin = stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / np.sqrt(len(samples))
    return [float(samples.mean() - margin), float(samples.mean() + margin)]


def number(value: float | None) -> str:
    """A figure for people to read."""
    if value is None or not np.isfinite(value):
        return "not finite"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def rounded(value: float, digits: int = 4) -> float:
    """To significant digits, for a setting that people will read."""
    return float(f"{value:.{digits}g}")


def with_interval(mean: float, bounds: list[float]) -> str:
    if np.isnan(bounds[0]):
        return f"{number(mean)} (no interval)"
    return f"{number(mean)} (95% interval {number(bounds[0])} to {number(bounds[1])})"


def as_text(table: Table) -> str:
    """Aligned columns: the first to the left, and the rest to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table
    )
