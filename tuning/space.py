"""Search spaces as data: a config's `search` section."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeGuard

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import Field, JsonValue, model_validator

from rlsuite.agents.registry import family_of
from rlsuite.core.documents import Document, Schema, read_mapping, validate
from rlsuite.core.errors import InputError, suggestion
from rlsuite.training.config import Config, Layer, flatten, merge, nest
from rlsuite.training.report.results import rounded

MAX_KEYS = 100

Distribution = CategoricalDistribution | FloatDistribution | IntDistribution
Param = str | float | None
Params = dict[str, Param]
"""A point as Optuna holds it: numbers on the scale searched, and choices as scalars or text."""

_FIXED = ("env", "scenario", "seed", "evaluation", "device", "envpool", "checkpoint_seconds")


def _label(choice: JsonValue) -> Param:
    return json.dumps(choice) if isinstance(choice, list | dict) else choice


class Dimension(Schema):
    """A range from `low` to `high`, or `choices`."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    complement: bool = False
    """Search 1 − x, on a log scale."""
    doubling: bool = False
    """Only the powers of two."""
    choices: list[JsonValue] | None = Field(default=None, min_length=1, max_length=1000)
    when: dict[str, JsonValue] = Field(default_factory=dict)
    """Search this only where each of these keys has that value, or one of those values."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.choices is not None:
            if (self.low, self.high) != (None, None):
                raise ValueError("give `choices`, or `low` and `high`, but not both.")
        elif self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("a range needs a `low` that is less than its `high`.")
        elif self.complement and self.high >= 1:
            raise ValueError("with `complement`, `high` must be less than 1.")
        elif self.log and not self.complement and self.low <= 0:
            raise ValueError("on a log scale, `low` must be more than 0.")
        elif self.doubling and not all(x >= 1 and math.log2(x) % 1 == 0 for x in self._ends):
            raise ValueError("with `doubling`, `low` and `high` must be powers of two.")
        return self

    @property
    def _ends(self) -> tuple[float, float]:
        assert self.low is not None
        assert self.high is not None
        return self.low, self.high

    def unused_scale(self) -> str | None:
        """A scale that is asked for, and that the rest of the entry leaves no use for."""
        scales = {"doubling": self.doubling, "complement": self.complement, "log": self.log}
        asked = [name for name, is_on in scales.items() if is_on]
        if asked and (self.choices is not None or (self.doubling and self.complement)):
            return asked[0]
        return None

    def name(self, key: str) -> str:
        """What Optuna calls it."""
        short = key.removeprefix("hyperparameters.")
        short = key if short in Config.model_fields and short != "gamma" else short
        return f"1 - {short}" if self.complement else f"log2 {short}" if self.doubling else short

    @property
    def distribution(self) -> Distribution:
        if self.choices is not None:
            return CategoricalDistribution([*map(_label, self.choices)])
        low, high = self._ends
        if self.complement:
            return FloatDistribution(round(1 - high, 12), round(1 - low, 12), log=True)
        if self.doubling:
            return IntDistribution(int(math.log2(low)), int(math.log2(high)))
        if isinstance(low, int) and isinstance(high, int):
            return IntDistribution(low, high, log=self.log)
        return FloatDistribution(low, high, log=self.log)

    @property
    def extreme_params(self) -> list[Param]:
        """Every choice, or both ends of a range."""
        if isinstance(searched := self.distribution, CategoricalDistribution):
            return list(searched.choices)
        return [searched.low, searched.high]

    def tidy(self, param: Param) -> Param:
        """To three digits, so that a config can be read and typed."""
        searched = self.distribution
        if isinstance(searched, FloatDistribution) and isinstance(param, float):
            close = rounded(param, 3) if searched.high - searched.low > abs(param) / 10 else param
            return min(max(close, searched.low), searched.high)
        return param

    def value(self, param: Param) -> JsonValue:
        if self.choices is not None:
            return next(each for each in self.choices if _label(each) == param)
        assert isinstance(param, int | float)
        return round(1 - param, 12) if self.complement else 2**param if self.doubling else param

    def param(self, value: JsonValue) -> Iterator[Param]:
        """The param that stands for `value`, if one does."""
        if self.choices is not None:
            yield from [_label(each) for each in self.choices if each == value][:1]
        elif isinstance(value, int | float) and self._ends[0] <= value <= self._ends[1]:
            param = round(1 - value, 12) if self.complement else value
            param = math.log2(value) if self.doubling else param
            if isinstance(self.distribution, FloatDistribution):
                yield float(param)
            elif param % 1 == 0:
                yield int(param)


def full_key(key: str) -> str:
    """`hyperparameters.` may be left out. `gamma` is the learner's, and never the yardstick's."""
    is_own = key != "gamma" and key.partition(".")[0] in Config.model_fields
    return key if is_own else f"hyperparameters.{key}"


def _entries(section: Layer, prefix: str = "") -> Iterator[tuple[str, Document]]:
    for key, entry in section.items():
        if isinstance(entry, list):
            yield f"{prefix}{key}", {"choices": entry}
        elif not isinstance(entry, dict) or not entry:
            raise InputError(
                f"search: {prefix}{key}: expected a list of choices, or a range such as "
                f"{{low: 1, high: 10}}, not {entry!r:.60}."
            )
        elif entry.keys() & {"low", "high", "choices"}:
            yield f"{prefix}{key}", entry
        else:
            yield from _entries(entry, f"{prefix}{key}.")


def shipped_search(algo: str) -> Document:
    spaces = read_mapping(Path(__file__).with_name("spaces.yaml"))
    if not (section := spaces.get(family_of(algo))):
        raise InputError(f"No search space ships for {algo}. Add a `search` section.")
    return dict(section)


def _is_schedule(value: object) -> TypeGuard[dict[str, float]]:
    return isinstance(value, dict) and value.keys() == {"start", "end"}


class Space:
    """`current` is the whole config that the study starts from, with the defaults filled in."""

    def __init__(self, section: object, current: Layer) -> None:
        if not isinstance(section, dict) or not section:
            raise InputError("search: expected lines such as `learning_rate: [0.001, 0.01]`.")
        self._current = flatten(current, keep=_is_schedule)
        found: dict[str, Dimension] = {}
        for written, entry in _entries(section):
            if (key := full_key(written)).partition(".")[0] in _FIXED or written in _FIXED:
                raise InputError(f"search: {written}: trials must share this, to be compared.")
            if key in found or len(found) >= MAX_KEYS:
                raise InputError(f"search: {written}: repeated, or past the limit of {MAX_KEYS}.")
            if isinstance(self._now(key), float) and not entry.get("doubling"):
                ends = [end for end in ("low", "high") if type(entry.get(end)) is int]
                entry = entry | {end: float(entry[end]) for end in ends}
            found[key] = validate(Dimension, entry, f"search: {written}")
        self.dimensions = dict(sorted(found.items(), key=lambda item: bool(item[1].when)))
        known = [*self._current, *(key for key, each in found.items() if not each.when)]
        for key, dimension in found.items():
            for other in map(full_key, dimension.when):
                if other not in known or (other in found and found[other].when):
                    raise InputError(f"search: {key}: when: {other}? {suggestion(other, known)}")

    def _now(self, key: str) -> JsonValue:
        """A schedule stands for its start."""
        value = self._current.get(key, self._current.get(key.removesuffix(".start")))
        return value["start"] if _is_schedule(value) else value

    def section(self) -> Document:
        """As data, in one spelling."""
        return {
            key: each.model_dump(exclude_defaults=True) for key, each in self.dimensions.items()
        }

    def active(self, params: Params) -> Iterator[tuple[str, str, Dimension]]:
        """The key, name and dimension of each that applies. `params` may grow meanwhile."""
        values: Document = {}
        for key, dimension in self.dimensions.items():
            wanted = {full_key(other): each for other, each in dimension.when.items()}
            if all(
                (value := values.get(other, self._current.get(other))) == allowed
                or (isinstance(allowed, list) and value in allowed)
                for other, allowed in wanted.items()
            ):
                yield key, (name := dimension.name(key)), dimension
                if name in params:
                    values[key] = dimension.value(params[name])

    def values(self, params: Params) -> Document:
        """By dotted key."""
        chosen = ((key, each, name) for key, name, each in self.active(params) if name in params)
        return {key: dimension.value(params[name]) for key, dimension, name in chosen}

    def settings(self, params: Params) -> Document:
        """As a layer of config. A number for a scheduled setting scales the whole schedule."""
        layers = []
        for key, value in self.values(params).items():
            if _is_schedule(now := self._current.get(key)) and isinstance(value, int | float):
                value = {
                    "start": value,
                    "end": rounded(value * now["end"] / (now["start"] or 1), 3),
                }
            layers.append(nest(key, value))
        return merge(*layers)

    def current_params(self) -> Params:
        """The current settings, as far as they lie in the space."""
        params: Params = {}
        for key, name, dimension in self.active(params):
            params.update((name, param) for param in dimension.param(self._now(key)))
        return params

    def corners(self) -> Iterator[Params]:
        """The lowest and the highest point, and each with one setting at another extreme."""
        extremes = {each.name(key): each.extreme_params for key, each in self.dimensions.items()}
        for end in (0, -1):
            corner = {name: params[end] for name, params in extremes.items()}
            for name, params in extremes.items():
                yield from (corner | {name: param} for param in params)

    def distributions(self, params: Params) -> dict[str, BaseDistribution]:
        return {name: each.distribution for _, name, each in self.active(params) if name in params}
