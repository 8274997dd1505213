"""A learner's actions, as members of the env's own action space."""

import math
from collections.abc import Sequence
from types import ModuleType

import numpy as np
from gymnasium import spaces

from rlsuite.agents.abilities import ActionForm
from rlsuite.agents.batches import choice_sizes
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.env.space_parts import Member, Space, assemble, part_at, parts_of

_MOST_VALUES = 64
"""An integer Box with more values in one entry is learned as a quantity, and not as a choice."""
_MOST_COMBINATIONS = 4096


def _is_integer_box(part: Space) -> bool:
    return isinstance(part, spaces.Box) and part.dtype.kind in "biu"


def _sizes(part: Space) -> list[int]:
    """How many values each entry of a part has. A float Box has none."""
    if isinstance(part, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return choice_sizes(part)
    if isinstance(part, spaces.Box) and _is_integer_box(part):
        ends = zip(part.low.ravel().tolist(), part.high.ravel().tolist(), strict=True)
        return [high - low + 1 for low, high in ends]
    return []


def has_choices(space: Space) -> bool:
    return any(_sizes(part) for part in parts_of(space).values())


def _starts(part: Space) -> Array:
    """The lowest value of each entry of a part that has `_sizes`."""
    if isinstance(part, spaces.MultiBinary):
        return np.zeros(math.prod(part.shape), np.int64)
    assert isinstance(part, spaces.Box | spaces.Discrete | spaces.MultiDiscrete)
    return np.ravel(part.low if isinstance(part, spaces.Box) else part.start).astype(np.int64)


def _plain_form(space: Space) -> ActionForm:
    """The form that needs the least change."""
    if isinstance(space, spaces.Discrete):
        return "discrete"
    has_box = any(isinstance(part, spaces.Box) for part in parts_of(space).values())
    return "continuous" if has_box else "multi-discrete"


def _fitting_forms(parts: Sequence[Space], sizes: Sequence[int]) -> list[ActionForm]:
    """The best first."""
    boxes = [part for part in parts if isinstance(part, spaces.Box)]
    forms: list[ActionForm] = []
    if all(_is_integer_box(box) and max(_sizes(box)) <= _MOST_VALUES for box in boxes):
        forms.append("discrete" if len(sizes) == 1 else "multi-discrete")
        if len(sizes) == 1:
            forms.append("multi-discrete")
        elif math.prod(sizes) <= _MOST_COMBINATIONS:
            forms.append("discrete")
    return [*forms, "continuous"] if boxes else forms


class ActionAdapter:
    """From the learner's `space` to the env's `own`, in the best of the `forms` that it takes.

    multi-discrete: one choice for each entry of each part.
    discrete: one choice among all their combinations.
    continuous: a float Box as it is. An integer Box is stretched from [−1, 1] and rounded, and a
        discrete part is the highest of a score for each of its values.

    With no `forms`, it is the form nearest to `own`, and an integer Box is only rounded.
    With `adapt=False`, for an env that is its learner's own affair, nothing changes.
    """

    def __init__(self, own: Space, forms: Sequence[ActionForm] = (), adapt: bool = True) -> None:
        self.own, self._parts = own, list(parts_of(own).values())
        kinds = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete
        if adapt and not (self._parts and all(isinstance(part, kinds) for part in self._parts)):
            raise InputError(
                f"env: no learner here can choose actions in {own}. "
                "Add a wrapper that makes them from a Box or from discrete spaces."
            )
        self.sizes = [size for part in self._parts for size in _sizes(part)]
        """How many values each discrete entry has, in the order of a mask."""
        self._offsets = np.cumsum(self.sizes) - self.sizes
        taken = [form for form in _fitting_forms(self._parts, self.sizes) if form in forms]
        self.form = taken[0] if taken else _plain_form(own)
        self.was_chosen = bool(taken)
        """Whether `form` is one of `forms`."""
        self.space = self._learners_space() if adapt else own
        self.changes = self.space is not own
        self._combinations = np.empty((0, 0), np.int64)
        if self.form == "discrete" and self.changes:
            self._combinations = np.indices(self.sizes).reshape(len(self.sizes), -1).T

    def _learners_space(self) -> Space:
        own = self.own
        if self.form == "discrete":
            is_plain = isinstance(own, spaces.Discrete) and not own.start
            return own if is_plain else spaces.Discrete(math.prod(self.sizes))
        if self.form == "multi-discrete":
            if isinstance(own, spaces.MultiBinary):
                return own if len(own.shape) == 1 else spaces.MultiBinary(len(self.sizes))
            is_flat = isinstance(own, spaces.MultiDiscrete) and len(own.shape) == 1
            is_plain = is_flat and not _starts(own).any()
            return own if is_plain else spaces.MultiDiscrete(self.sizes)
        if isinstance(own, spaces.Box) and own.shape and not _is_integer_box(own):
            return own
        low, high = np.concatenate([self._bounds(part) for part in self._parts], axis=1)
        return spaces.Box(low, high)

    def _bounds(self, part: Space) -> Array:
        """[2, width]: the low and high ends of a part's entries, in the continuous form."""
        if not isinstance(part, spaces.Box):
            width = sum(_sizes(part))
        elif _is_integer_box(part) and self.was_chosen:
            width = math.prod(part.shape)
        else:
            return np.array([part.low.ravel(), part.high.ravel()], np.float32)
        return np.repeat(np.array([[-1], [1]], np.float32), width, axis=1)

    def decode(self, actions: Member, xp: ModuleType = np) -> list[Member]:
        """For each part of the env's actions, its batch. `xp` is NumPy or torch."""
        if self.form == "discrete":
            actions = xp.asarray(self._combinations)[actions]
        actions = actions.reshape(actions.shape[0], -1)
        decoded, first = [], 0
        for part in self._parts:
            if self.form == "continuous":
                width = self._bounds(part).shape[1]
                values = self._from_continuous(part, actions[:, first : first + width], xp)
            else:
                width = len(_sizes(part))
                values = actions[:, first : first + width] + xp.asarray(_starts(part))
            decoded.append(values.reshape(-1, *part.shape or ()))
            first += width
        return decoded

    def _from_continuous(self, part: Space, values: Member, xp: ModuleType) -> Member:
        if not isinstance(part, spaces.Box):
            ends = np.cumsum([0, *_sizes(part)]).tolist()
            best = [values[:, ends[i] : ends[i + 1]].argmax(1) for i in range(len(ends) - 1)]
            return xp.stack(best, 1) + xp.asarray(_starts(part))
        low, high = (xp.asarray(end.ravel().astype(float)) for end in (part.low, part.high))
        if _is_integer_box(part):
            if self.was_chosen:  # so that each whole number, the ends too, has an equal share
                values = low - 0.5 + (values + 1) / 2 * (high - low + 1)
            values = xp.round(values)
        return xp.minimum(xp.maximum(values, low), high)

    def batch(self, actions: Array) -> Member:
        """The env's actions, laid out as a Gymnasium vector env takes them."""
        if not self.changes:
            return actions
        parts = zip(self.decode(actions), self._parts, strict=True)
        return assemble(self.own, (values.astype(part.dtype) for values, part in parts))

    def __call__(self, action: Member) -> Member:
        if not self.changes:
            return action
        parts = zip(self.decode(np.asarray(action)[None]), self._parts, strict=True)
        return assemble(self.own, (_member(values, part) for values, part in parts))

    def is_legal(self, mask: Array, own_action: Member) -> bool:
        values = [
            np.ravel(part_at(own_action, place)).astype(np.int64) - _starts(part)
            for place, part in parts_of(self.own).items()
        ]
        return bool(mask[np.concatenate(values) + self._offsets].all())

    def mask(self, own: Member) -> Member:
        """The learner's masks, from any that have an entry for each value in `sizes`.

        They are an array or a tensor, and may be a batch.
        """
        if len(self.sizes) == 1 or self.form != "discrete":
            return own
        return own[..., self._combinations + self._offsets].all(-1)


def _member(batch_of_one: Array, part: Space) -> Member:
    """A number for a Discrete, and an array, if only of no dimensions, for the others."""
    values = batch_of_one.astype(part.dtype)
    return values[0] if isinstance(part, spaces.Discrete) else values.reshape(part.shape or ())
