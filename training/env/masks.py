"""Finding an env's action masks, wherever it keeps them, and carrying them out to the learner."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.training.env.action_adapter import ActionAdapter, has_choices
from rlsuite.training.env.contract import Checked
from rlsuite.training.env.layers import (
    ActionWrapper,
    Env,
    ResetOutcome,
    StepOutcome,
    Tap,
    Wrapper,
    is_added_by_make,
    is_from_a_library,
    layers_of,
    wrappers_of,
)
from rlsuite.training.env.space_parts import Member, Place, Space, part_at, parts_of

WAY_OUT = "To train without them, add: --set hyperparameters.use_masks=false"

_KEYS = ("action_mask", "action_masks")
_ATTRIBUTE = re.compile(r"(get_)?(valid_|legal_)?actions?_masks?")


class MaskSource(NamedTuple):
    """Where an env's masks come from."""

    kind: Literal["method", "info", "observation"]
    place: Place
    """The attribute's name, or the keys that lead to them."""
    layer: int
    """Counted from the bare env."""
    is_binding: bool
    """A user's masks say what is legal. Gymnasium's and ours only save wasted moves."""
    obstacle: str | None = None
    """Why no learner can keep to them."""


def mask_key_in(holder: object) -> str | None:
    keys = list(holder) if isinstance(holder, Mapping) else []
    return next((key for key in _KEYS if key in keys), None)


def _is_askable(mask: object) -> bool:
    """Whether it is a mask, or a method that gives one without being told a state."""
    if not callable(mask):
        return isinstance(mask, np.ndarray | list | tuple | Mapping)
    try:
        inspect.signature(mask).bind()
    except TypeError:
        return False
    except ValueError:  # it is compiled, and has no signature to show
        return True
    return True


def _in_an_attribute(layers: Sequence[Env]) -> MaskSource | None:
    """The outermost layer's comes first, and in it sb3-contrib's name for them."""
    for index, layer in reversed(list(enumerate(layers))):
        names = sorted(filter(_ATTRIBUTE.fullmatch, dir(layer)), key=lambda n: n != "action_masks")
        for name in names:
            definition = getattr(type(layer), name, None)
            if isinstance(definition, property) or _is_askable(getattr(layer, name)):
                is_binding = not (callable(definition) and is_from_a_library(definition))
                return MaskSource("method", (name,), index, is_binding)
    return None


def _in_the_observation(layers: Sequence[Env]) -> MaskSource | None:
    for index, layer in enumerate(layers):
        space = getattr(layer, "observation_space", None)
        for place in parts_of(space) if isinstance(space, spaces.Space) else ():
            if depths := [depth for depth, key in enumerate(place, 1) if key in _KEYS]:
                return MaskSource("observation", place[: depths[0]], index, True)
    return None


def _locate(layers: Sequence[Env]) -> MaskSource | None:
    if source := _in_an_attribute(layers) or _in_the_observation(layers):
        return source
    if key := mask_key_in(layers[-1].reset()[1]):
        index = next(index for index, layer in enumerate(layers) if _has_in_info(layer, key))
        return MaskSource("info", (key,), index, not is_from_a_library(type(layers[index])))
    return _in_an_attribute(layers)  # the reset may have set one


def _has_in_info(layer: Env, key: str) -> bool:
    outcome = layer.reset()  # beneath a wrapper, it may be one of the old API
    return isinstance(outcome, tuple) and isinstance(outcome[-1], Mapping) and key in outcome[-1]


def _obstacle(wrappers: Sequence[Wrapper], actions: ActionAdapter) -> str | None:
    """`wrappers` are those outside the layer that has the masks."""
    if actions.form == "continuous":
        return f"masks cannot be kept to in {actions.own}, which is learned as continuous actions"
    for layer in wrappers:
        ends = layer.action_space, layer.env.action_space
        if isinstance(layer, gym.ActionWrapper):
            is_understood = all(isinstance(each, spaces.Discrete) for each in ends)
        else:
            is_understood = ends[0] == ends[1]
        if not is_understood:
            return (
                f"the wrapper {type(layer).__name__} changes the actions, so it needs an "
                "action_masks method of its own"
            )
    return None


def find_masks(env: Env, actions: ActionAdapter) -> MaskSource | None:
    """It may reset `env`, to see its info."""
    layers = layers_of(env)
    if not any(has_choices(layer.action_space) for layer in (env, layers[0])):
        return None
    if (source := _locate(layers)) is None:
        return None
    return source._replace(obstacle=_obstacle(wrappers_of(env)[source.layer :], actions))


def unless_ignored(source: MaskSource | None, is_ignored: bool) -> MaskSource | None:
    """A user's masks that are turned off are never read, so they may be as odd as they like."""
    if source is not None and source.is_binding and is_ignored:
        return source._replace(obstacle="they are turned off")
    return source


def mask_at(holder: Member, place: Place) -> Member:
    """The mask in an info or an observation, or None."""
    try:
        return part_at(holder, place)
    except (IndexError, KeyError, TypeError):
        return None


def _flat(mask: Member, space: Space) -> Array:
    """One row, from a mask that may come in parts, as Gymnasium's `sample(mask=…)` takes it."""
    if isinstance(mask, Mapping):
        return np.concatenate([_flat(part_at(mask, at), space) for at in parts_of(space)])
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        return np.concatenate([_flat(part, space) for part in mask])
    values = np.asarray(mask)
    if values.dtype.kind in "if" and values.size and values.min() < 0:
        raise InputError(
            f"An action mask holds {values.min():g}. It must be true or 1 for each legal action, "
            "and false or 0 for the others."
        )
    return np.asarray(values, bool).ravel()


def checked_mask(mask: Member, actions: ActionAdapter) -> Array:
    """A user's mask as booleans, one for each value of each entry of an action."""
    is_flat = type(mask) is np.ndarray and mask.ndim == 1 and mask.dtype.char == "?"
    flat: Array = mask if is_flat else _flat(mask, actions.own)
    if len(flat) != sum(actions.sizes):
        raise InputError(
            f"An action mask for {actions.own} needs {sum(actions.sizes)} entries, "
            f"one for each value of each part of an action, and this one has {len(flat)}."
        )
    return flat


def require_a_legal_action(mask: Array, sizes: Sequence[int]) -> None:
    if len(sizes) == 1:
        is_playable = bool(np.count_nonzero(mask))
    else:
        is_playable = bool(np.logical_or.reduceat(mask, np.cumsum(sizes) - sizes).all())
    if not is_playable:
        raise InputError(
            "The env's action mask allows no action, though its episode has not ended. "
            "End the episode there, or allow an action that does nothing."
        )


def through_wrappers(mask: Array, wrappers: Sequence[ActionWrapper]) -> Array:
    """An action outside the `ActionWrapper`s is legal if the one that it becomes inside is."""
    for wrapper in wrappers:
        outer, inner = wrapper.action_space, wrapper.env.action_space
        assert isinstance(outer, spaces.Discrete)
        assert isinstance(inner, spaces.Discrete)
        becomes = [wrapper.action(each) for each in np.arange(outer.n) + outer.start]
        mask = mask[np.array(becomes) - inner.start]
    return mask


class _Watch(Tap):
    """Sees what the layer with the masks returns, and what actions really reach it."""

    seen: Member = None
    """The last info or observation, whichever holds the masks."""
    check: Callable[[Member], bool] | None = None
    """Whether an action is legal. It is set when the learner has been told so."""
    is_in_info = False

    def reset(self, **arguments: Any) -> ResetOutcome:
        self.check = None
        outcome = self.env.reset(**arguments)
        self.seen = outcome[-1] if self.is_in_info else outcome[0]
        return outcome

    def step(self, action: Member) -> StepOutcome:
        if self.check is not None and not self.check(action):
            raise InputError(
                f"A wrapper turned a legal action into {action}, which the env's action mask "
                f"forbids. Give that wrapper an action_masks method of its own. {WAY_OUT}"
            )
        self.check = None
        outcome = self.env.step(action)
        self.seen = outcome[-1] if self.is_in_info else outcome[0]
        return outcome


def _leaves_actions_alone(layer: Env) -> bool:
    plain = Checked, gym.ObservationWrapper, gym.RewardWrapper
    return is_added_by_make(layer) or (
        isinstance(layer, plain) and type(layer).step in [each.step for each in plain]
    )


class Masked(Wrapper):
    """The outermost wrapper, whose `action_masks` are for its own actions.

    `for_learner` turns them into those of the space that the learner acts in.
    """

    def __init__(
        self,
        env: Env,
        source: MaskSource,
        for_learner: Callable[[Array], Array] | None = None,
    ) -> None:
        super().__init__(env)
        self._source, self._for_learner = source, for_learner
        self._holder = layers_of(env)[source.layer]
        outer = wrappers_of(env)[source.layer :]
        self._own_actions = ActionAdapter(self._holder.action_space)
        self._sizes = ActionAdapter(env.action_space).sizes
        self._action_wrappers = [each for each in outer if isinstance(each, gym.ActionWrapper)]
        self._watch: _Watch | None = None
        self._checks_actions = not all(map(_leaves_actions_alone, outer))
        if source.kind != "method" or self._checks_actions:
            self._watch = _Watch(self._holder)
            self._watch.is_in_info = source.kind == "info"
            above = outer[0] if outer else self
            above.env = self._watch

    def _given(self) -> Member:
        """The mask as the env gives it, or None if this step has none."""
        if self._source.kind == "method":
            mask = getattr(self._holder, str(self._source.place[0]))
            return mask() if callable(mask) else mask
        assert self._watch is not None
        return mask_at(self._watch.seen, self._source.place)

    def action_masks(self) -> Array:
        if (given := self._given()) is None:
            raise InputError(
                f"The env gave no {self._source.place[-1]} at this step, as it did at others."
            )
        own = checked_mask(given, self._own_actions)
        if self._watch is not None and self._checks_actions:
            self._watch.check = partial(self._own_actions.is_legal, own.copy())
        mask = through_wrappers(own, self._action_wrappers) if self._action_wrappers else own
        require_a_legal_action(mask, self._sizes)
        return self._for_learner(mask) if self._for_learner else mask

    def step(self, action: Member) -> StepOutcome:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if (terminated or truncated) and self._for_learner:
            # DQN looks here for what would have been legal, had the time not run out.
            info = dict(info)
            info.pop("action_mask", None)
            if not terminated and (given := self._given()) is not None:
                own = checked_mask(given, self._own_actions)
                info["action_mask"] = self._for_learner(
                    through_wrappers(own, self._action_wrappers)
                )
        return observation, reward, terminated, truncated, info
