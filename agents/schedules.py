"""Hyperparameters that may change over a run."""

from typing import Annotated

import pydantic

from rlsuite.core.documents import Schema

Amount = Annotated[float, pydantic.Field(ge=0)]


class Linear(Schema):
    """A value that moves from `start` to `end` over the run."""

    start: Amount
    end: Amount


Schedule = Annotated[
    Annotated[Amount, pydantic.Tag("number")] | Annotated[Linear, pydantic.Tag("linear")],
    pydantic.Discriminator(
        lambda value: "linear" if isinstance(value, dict | Linear) else "number"
    ),
]


def value_at(schedule: float | Linear, progress: float) -> float:
    """`progress` runs from 0 to 1."""
    if isinstance(schedule, Linear):
        return schedule.start + (schedule.end - schedule.start) * min(progress, 1)
    return float(schedule)


def _at_most_one(schedule: float | Linear) -> float | Linear:
    if max(value_at(schedule, 0), value_at(schedule, 1)) > 1:
        raise ValueError("expected a number from 0 to 1.")
    return schedule


Share = Annotated[Schedule, pydantic.AfterValidator(_at_most_one)]
