"""One copy of the env that a config asks for, with spaces that its learner takes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlsuite.core.classes import find_class
from rlsuite.core.documents import Document
from rlsuite.core.kernels import Array
from rlsuite.training.config import WrapperEntry, Wrapping
from rlsuite.training.env.action_adapter import ActionAdapter
from rlsuite.training.env.contract import Checked
from rlsuite.training.env.layers import (
    Env,
    ResetOutcome,
    StepOutcome,
    Wrapper,
    is_added_by_make,
    is_from_a_library,
    layers_of,
    time_limit,
    wrappers_of,
)
from rlsuite.training.env.masks import Masked, MaskSource, find_masks, unless_ignored
from rlsuite.training.env.observation_adapter import ObservationAdapter
from rlsuite.training.env.space_parts import Member


class Layout(NamedTuple):
    """What lies between an env, in its wrappers, and the learner."""

    observations: ObservationAdapter
    actions: ActionAdapter
    masks: MaskSource | None
    time_limit: int | None
    has_users_code: bool
    bare: Env | None = None
    """The env inside the config's wrappers, unless it is a native vector env."""

    @property
    def has_usable_masks(self) -> bool:
        return self.masks is not None and self.masks.obstacle is None


class Copy(NamedTuple):
    env: Env
    layout: Layout


def wrapper_classes(
    wrappers: Sequence[WrapperEntry],
    kind: type = gym.Wrapper,
    key: str = "wrappers",
    homes: Sequence[str] = ("gymnasium.wrappers", "sb3_contrib.common.wrappers"),
) -> list[tuple[type, Document]]:
    """Each with its arguments. `key` is the config's, and `homes` are where bare names are."""
    found: list[tuple[type, Document]] = []
    for wrapper in wrappers:
        ((name, arguments),) = wrapper.items() if isinstance(wrapper, dict) else [(wrapper, None)]
        found.append((find_class(name, kind, key, homes), dict(arguments or {})))
    return found


def _rescaled_within(
    rescale: Callable[[Array], Array], box: gym.spaces.Box, action: Array
) -> Array:
    """Gymnasium's `RescaleAction` can round an action past the env's bounds."""
    return np.clip(rescale(action), box.low, box.high).astype(box.dtype)


def wrap(env: Env, wrappers: Sequence[WrapperEntry]) -> Env:
    for kind, arguments in wrapper_classes(wrappers):
        env = kind(env, **arguments)
        if type(env) is gym.wrappers.ClipAction:  # it offers an unbounded Box, which SB3 refuses
            env.action_space = env.env.action_space
        if type(env) is gym.wrappers.RescaleAction:
            assert isinstance(env.env.action_space, gym.spaces.Box)
            env.func = partial(_rescaled_within, env.func, env.env.action_space)
    return env


def _has_users_code(env: Env) -> bool:
    return not all(is_from_a_library(type(layer)) for layer in layers_of(env))


def make_bare(spec: EnvSpec, arguments: Document) -> Env:
    """The env as it is registered. A user's is checked beneath the wrappers that Gymnasium adds."""
    # Gymnasium's checker would only warn, and only at the first step.
    env = gym.make(spec, **{"disable_env_checker": True, **arguments})
    if not _has_users_code(env):
        return env
    added = [layer for layer in wrappers_of(env) if is_added_by_make(layer)]
    if not added:
        return Checked(env, spec.id)
    added[0].env = Checked(added[0].env, spec.id)
    return env


class _Adapted(Wrapper):
    def __init__(self, env: Env, layout: Layout) -> None:
        super().__init__(env)
        self._observations, self._actions = layout.observations, layout.actions
        self.observation_space = layout.observations.space
        self.action_space = layout.actions.space

    def reset(self, **arguments: Any) -> ResetOutcome:
        observation, info = self.env.reset(**arguments)
        return self._observations(observation), info

    def step(self, action: Member) -> StepOutcome:
        outcome = self.env.step(self._actions(action))
        return self._observations(outcome[0]), *outcome[1:]


def _needs_an_outer_check(env: Env) -> bool:
    """Whether a wrapper of the user's lies outside the last check."""
    for layer in reversed(layers_of(env)):
        if isinstance(layer, Checked):
            return False
        if not is_from_a_library(type(layer)):
            return True
    return False


def adapt(env: Env, bare: Env, name: str, wrapping: Wrapping, like: Layout | None = None) -> Copy:
    """`env` is `bare` in the config's wrappers. `like` is another copy's, to save looking again."""
    if _needs_an_outer_check(env):
        env = Checked(env, f"{name}, in its wrappers,")
    actions = ActionAdapter(env.action_space, wrapping.action_forms)
    masks = find_masks(env, actions) if like is None else like.masks
    layout = Layout(
        observations=ObservationAdapter(env.observation_space),
        actions=actions,
        masks=unless_ignored(masks, wrapping.ignores_masks),
        time_limit=time_limit(env),
        has_users_code=_has_users_code(env),
        bare=bare,
    )
    if layout.masks is not None and layout.has_usable_masks:
        env = Masked(env, layout.masks, actions.mask)
    if layout.observations.changes or actions.changes:
        env = _Adapted(env, layout)
    return Copy(env, layout)
