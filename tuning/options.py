"""A config's `study` section."""

from typing import Literal

from pydantic import Field

from rlsuite.core.documents import Schema

DEFAULT_TRIALS = 50


class Options(Schema):
    trials: int | None = Field(default=None, ge=1, le=100_000)
    """In all, counting those of earlier commands."""
    minutes: float | None = Field(default=None, gt=0)
    """In all. No trial starts once the retest needs the time that is left."""
    seeds: int = Field(default=1, ge=1, le=1000)
    """For each trial. Every trial has the same ones."""
    objective: Literal["best", "mean"] = "best"
    """Of a run's measurements. The mean rewards learning early."""
    minimize_time: bool = False
    """Makes training time a second objective. Optuna cannot prune such a study."""
    sampler: Literal["tpe", "gp", "random"] = "tpe"
    pruner: Literal["median", "halving", "hyperband", "none"] = "median"
    finalists: int = Field(default=3, ge=1, le=100)
    retest_seeds: int = Field(default=5, ge=2, le=1000)
    """For picking the winner. As many again measure its gain."""
    workers: int | None = Field(default=None, ge=1, le=1024)
    """Default: the cores divided by `threads`."""
    threads: int | Literal["all"] = 1
    """For each worker."""
