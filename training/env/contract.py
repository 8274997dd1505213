"""Holding a user's env to Gymnasium's API, with a sentence for each way of breaking it."""

import inspect
import reprlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.core.errors import InputError
from rlsuite.envs.driver import Info
from rlsuite.training.env.layers import Env, ResetOutcome, StepOutcome, Wrapper
from rlsuite.training.env.space_parts import Member, Place, Space, part_at, parts_of

_RESET = "(observation, info)"
_STEP = "(observation, reward, terminated, truncated, info)"
_INTEGERS = (int, np.integer)
_NUMBERS = (float, int, np.floating, np.integer)
_FLAGS = (bool, np.bool_)


class _Usual(NamedTuple):
    """The values of a space that need no closer look, since every step is checked."""

    arrays: Collection[tuple[object, str]] = ()
    """By shape and dtype."""
    numbers: range = range(0)


def _usual(space: Space) -> _Usual:
    if isinstance(space, spaces.Discrete):
        return _Usual(numbers=range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        assert space.dtype is not None
        codes = "fd" if space.dtype.kind == "f" else space.dtype.char
        return _Usual(arrays={(space.shape, code) for code in codes})
    return _Usual()


def _shown(value: object) -> str:
    return " ".join(reprlib.repr(value).split())


def _fault(value: object, space: Space) -> str | None:
    """What is wrong with one part of an observation. A Box's bounds are not held against it."""
    if space.shape is None or space.dtype is None or space.dtype.kind not in "biuf":
        return None
    try:
        values = np.asarray(value)
    except ValueError:
        return "is ragged"
    if values.dtype.kind not in "biuf":
        return f"is {_shown(value)}, which is not made of numbers"
    if values.squeeze().shape != tuple(size for size in space.shape if size != 1):
        return f"has shape {values.shape}"
    if values.dtype.kind == "f" and space.dtype.kind != "f" and (values != values.round()).any():
        return f"has fractions, as in {_shown(value)}"
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        codes = values.reshape(space.shape) - space.start
        if ((codes < 0) | (codes >= sizes)).any():
            return f"is {_shown(value)}"
    elif space.dtype.kind in "iu" and not np.can_cast(values.dtype, space.dtype):
        limits = np.iinfo(space.dtype)
        if values.min() < limits.min or values.max() > limits.max:
            return f"has values from {values.min()} to {values.max()}"
    return None


class Checked(Wrapper):
    """Checks every `reset` and `step`. A reward or a flag in an array of one is put up with."""

    def __init__(self, env: Env, name: str) -> None:
        super().__init__(env)
        self._name = name
        for attribute in ("observation_space", "action_space"):
            if not isinstance(getattr(env, attribute, None), spaces.Space):
                raise self._error(f"its {attribute} must be one of gymnasium.spaces")
        self._parts = [
            (at, part, _usual(part)) for at, part in parts_of(env.observation_space).items()
        ]
        parameters = inspect.signature(env.reset).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if not (takes_any or "seed" in parameters):
            raise self._error(
                "its reset must be declared as reset(self, *, seed=None, options=None)"
            )
        self._takes_options = takes_any or "options" in parameters

    def _error(self, fault: str) -> InputError:
        return InputError(f"{self._name} breaks Gymnasium's API: {fault}.")

    def _check_outcome(self, outcome: object, method: str, wanted: str) -> None:
        count = wanted.count(",") + 1
        if not isinstance(outcome, tuple | list):
            raise self._error(f"{method} returned {_shown(outcome)}, and not {wanted}")
        if len(outcome) != count:
            raise self._error(f"{method} returned {len(outcome)} values, and not {wanted}")
        if not isinstance(outcome[-1], Mapping):
            raise self._error(f"{method} must return {wanted}, with a dict as info")

    def _check_observation(self, observation: Member, method: str) -> None:
        for place, space, usual in self._parts:
            try:
                value = part_at(observation, place) if place else observation
            except (IndexError, KeyError, TypeError):
                raise self._error(
                    f"{_label(place)} is missing from what {method} returned"
                ) from None
            if type(value) is np.ndarray and (value.shape, value.dtype.char) in usual.arrays:
                continue
            if isinstance(value, _INTEGERS) and int(value) in usual.numbers:
                continue
            if fault := _fault(value, space):
                where = f"{_label(place)} from {method}"
                raise self._error(f"{where} {fault}, but its space is {_shown_space(space)}")

    def _number(self, value: object, name: str) -> float:
        values = np.asarray(value)
        if values.size != 1 or values.dtype.kind not in "biuf":
            raise self._error(f"step returned {_shown(value)} as {name}, which must be one value")
        return float(values.item())

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> ResetOutcome:
        arguments = {"options": options} if self._takes_options else {}
        outcome = self.env.reset(seed=seed, **arguments)
        if type(outcome) is not tuple or len(outcome) != 2 or type(outcome[1]) is not dict:
            self._check_outcome(outcome, "reset", _RESET)
        self._check_observation(outcome[0], "reset")
        return outcome

    def step(self, action: Member) -> StepOutcome:
        outcome = self.env.step(action)
        if type(outcome) is not tuple or len(outcome) != 5 or type(outcome[4]) is not dict:
            self._check_outcome(outcome, "step", _STEP)
        observation, reward, terminated, truncated, info = outcome
        self._check_observation(observation, "step")
        if not isinstance(reward, _NUMBERS):
            reward = self._number(reward, "the reward")
        if not isinstance(terminated, _FLAGS):
            terminated = bool(self._number(terminated, "terminated"))
        if not isinstance(truncated, _FLAGS):
            truncated = bool(self._number(truncated, "truncated"))
        return observation, reward, terminated, truncated, info


def _label(place: Place) -> str:
    return "the observation" + "".join(f"[{key!r}]" for key in place)


def _shown_space(space: Space) -> str:
    if isinstance(space, spaces.Box):
        return f"a Box of shape {space.shape} and dtype {space.dtype}"
    return " ".join(str(space).split())[:200]
