"""The tabular learners' hyperparameters."""

from typing import Literal

from pydantic import Field

from rlsuite.agents.schedules import Linear, Share
from rlsuite.core.documents import Schema


class Values(Schema):
    gamma: float = Field(default=0.99, ge=0, le=1)
    initial_value: float = 0.0
    """A high one makes untried actions look good."""


class Stepwise(Values):
    patience: int | None = Field(default=1000, ge=1)
    """The visits to a state and action after which its step size has halved. None keeps it."""


class Prediction(Stepwise):
    learning_rate: Share = Linear(start=0.05, end=0)
    policy: Literal["random"] | list[int] | list[list[float]] = "random"
    """For each state, an action or the actions' probabilities."""


class Control(Stepwise):
    learning_rate: Share = Linear(start=0.3, end=0)
    epsilon: Share = Linear(start=1, end=0)


class OnPolicy(Control):
    patience: int | None = Field(default=None, ge=1)
    """None, because the values to be learned move as ε falls."""


class Dyna(Control):
    planning_steps: int = Field(default=10, ge=0, le=100_000)


class Planned(Values):
    epsilon: Share = Linear(start=1, end=0)
    plans: int = Field(default=50, ge=1, le=1000)
    """How often in the run the estimated model is solved."""
