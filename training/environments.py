"""The vector envs that a config asks for."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
)
from torch.nn import ModuleDict

from rlsuite.agents.classes import find_class
from rlsuite.agents.stepping import Step, lean_step
from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.envs.errors import InputError
from rlsuite.training.config import BARE, Wrapper, Wrapping
from rlsuite.training.env_specs import check_arguments, find_spec, is_native

_REFUSALS = (gym.error.Error, AssertionError, AttributeError, KeyError, TypeError, ValueError)


def _names_a_module(key: Any) -> bool:
    """SB3 gives each part of a Dict a torch module by its key, which `items` or `a.b` cannot be."""
    return isinstance(key, str) and key != "" and "." not in key and not hasattr(ModuleDict(), key)


def is_readable(space: spaces.Space[Any], top: bool = True) -> bool:
    """Whether SB3 takes observations in this space as they are."""
    if isinstance(space, spaces.Dict):
        return top and all(_names_a_module(k) and is_readable(v, False) for k, v in space.items())
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not space.start.any()
    return isinstance(space, spaces.Box | spaces.MultiBinary)


def _wrap(env: Any, wrappers: Sequence[Wrapper], kind: type, key: str, *homes: str) -> Any:
    for wrapper in wrappers:
        ((name, arguments),) = wrapper.items() if isinstance(wrapper, dict) else [(wrapper, None)]
        env = find_class(name, kind, key, homes)(env, **arguments or {})
    return env


def make_plain(
    spec: EnvSpec, arguments: dict[str, Any], wrapping: Wrapping = BARE
) -> gym.Env[Any, Any]:
    """One env in the config's `wrappers`, with its own spaces."""
    # Gymnasium's checker would only warn of a NaN, ahead of the monitor's error.
    env = gym.make(spec, **{"disable_env_checker": True, **arguments})
    homes = "gymnasium.wrappers", "sb3_contrib.common.wrappers"
    wrapped: gym.Env[Any, Any] = _wrap(env, wrapping.wrappers, gym.Wrapper, "wrappers", *homes)
    return wrapped


def make_single(
    spec: EnvSpec, arguments: dict[str, Any], wrapping: Wrapping = BARE
) -> gym.Env[Any, Any]:
    """The same, with spaces that every learner takes."""
    env = make_plain(spec, arguments, wrapping)
    if not is_readable(env.observation_space):
        if not env.observation_space.is_np_flattenable:
            raise InputError(f"env: no learner here can read {env.observation_space}.")
        env = gym.wrappers.FlattenObservation(env)
    if isinstance(space := env.action_space, spaces.Discrete) and space.start:
        env = gym.wrappers.TransformAction(env, space.start.__add__, spaces.Discrete(space.n))
    return env


def wrap_vector(env: VecEnv, wrapping: Wrapping) -> VecEnv:
    home = "stable_baselines3.common.vec_env"
    wrapped: VecEnv = _wrap(env, wrapping.vec_wrappers, VecEnvWrapper, "vec_wrappers", home)
    if wrapping.frame_stack == 1:
        return wrapped
    space = wrapped.observation_space
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    if not all(isinstance(each, spaces.Box) for each in parts):
        raise InputError(f"frame_stack cannot stack {space}. Add wrappers: [FlattenObservation].")
    return VecFrameStack(wrapped, wrapping.frame_stack)


class SerialVecEnv(DummyVecEnv):
    def step_wait(self) -> Step:
        return lean_step(self, self.actions)


def make_env(
    env_id: str,
    arguments: dict[str, Any],
    copies: int,
    reward_scale: float = 1.0,
    wrapping: Wrapping = BARE,
) -> EpisodeMonitor:
    spec = find_spec(env_id)
    check_arguments(spec, arguments)
    env: VecEnv
    try:
        if is_native(spec) and not wrapping.wrappers:
            options = {**arguments, "autoreset_mode": AutoresetMode.SAME_STEP}
            env = GymnasiumVecEnv(gym.make_vec(spec, copies, **options))
        else:
            env = SerialVecEnv([partial(make_single, spec, arguments, wrapping)] * copies)
        env = wrap_vector(env, wrapping)
    except InputError:
        raise
    except _REFUSALS as error:
        raise InputError(f"env: cannot make {spec.id}: {error}") from error
    return EpisodeMonitor(env, reward_scale)


def _layers(env: VecEnv) -> list[Any]:
    """From the outside in."""
    return [env, *_layers(env.venv)] if isinstance(env, VecEnvWrapper) else [env]


def _restorable(env: EpisodeMonitor) -> tuple[Any, list[Any]]:
    """The native vector env, if all of its state can be saved, and the stacks of its frames."""
    _, *between, inner = _layers(env)
    is_whole = isinstance(inner, GymnasiumVecEnv) and hasattr(inner.env, "get_state")
    if not is_whole or any(type(each) is not VecFrameStack for each in between):
        return None, []
    stacks = [each.stacked_obs for each in between]
    parts = (getattr(each, "sub_stacked_observations", {"": each}).values() for each in stacks)
    return inner.env, [stack for each in parts for stack in each]


def get_env_state(env: EpisodeMonitor) -> dict[str, Any] | None:
    """None, unless the env is a native vector env with `get_state` and `set_state`."""
    native, stacks = _restorable(env)
    if native is None:
        return None
    episodes = {"returns": env.returns, "lengths": env.lengths}
    return {"env": native.get_state(), "frames": [each.stacked_obs for each in stacks], **episodes}


def set_env_state(env: EpisodeMonitor, state: dict[str, Any]) -> None:
    native, stacks = _restorable(env)
    env.reset()  # uses up the seed, which the next reset would otherwise apply
    native.set_state(state["env"])
    for stack, frames in zip(stacks, state.get("frames", ()), strict=True):
        stack.stacked_obs[:] = frames
    env.returns[:], env.lengths[:] = state["returns"], state["lengths"]
