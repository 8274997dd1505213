"""A Gymnasium env as the stack of wrappers that it is."""

from typing import SupportsFloat

import gymnasium as gym

from rlsuite.envs.driver import Info
from rlsuite.training.env.space_parts import Member

Env = gym.Env[Member, Member]
Wrapper = gym.Wrapper[Member, Member, Member, Member]
ActionWrapper = gym.ActionWrapper[Member, Member, Member]
ResetOutcome = tuple[Member, Info]
StepOutcome = tuple[Member, SupportsFloat, bool, bool, Info]

_ADDED_BY_MAKE = (
    gym.wrappers.TimeLimit,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
)


def wrappers_of(env: Env) -> list[Wrapper]:
    """From the inside out."""
    return [*wrappers_of(env.env), env] if isinstance(env, gym.Wrapper) else []


def layers_of(env: Env) -> list[Env]:
    """The bare env, and then its wrappers."""
    wrappers = wrappers_of(env)
    return [wrappers[0].env if wrappers else env, *wrappers]


def is_added_by_make(layer: Env) -> bool:
    return type(layer) in _ADDED_BY_MAKE


def is_from_a_library(thing: object) -> bool:
    """Whether Gymnasium or rlsuite defines this class or function, and not the user."""
    return getattr(thing, "__module__", "").partition(".")[0] in ("gymnasium", "rlsuite")


def time_limit(env: Env) -> int | None:
    limits = (
        layer._max_episode_steps
        for layer in layers_of(env)
        if isinstance(layer, gym.wrappers.TimeLimit)
    )
    return min(limits, default=None)


class Tap(Wrapper):
    """Goes between a wrapper and its env. To that wrapper it is the env, attributes and all.

    A subclass gives each attribute of its own a default in the class.
    """

    def __init__(self, env: Env) -> None:
        vars(self).update(vars(gym.Wrapper(env)))

    def __getattr__(self, name: str) -> object:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self.env, name, value)
