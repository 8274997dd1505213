"""The vector envs that a config asks for."""

import inspect
from collections.abc import Collection
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import rlsuite.envs  # noqa: F401  (registers ours)
from rlsuite.agents.stepping import Step, lean_step
from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.envs.errors import InputError, suggestion

_TRUSTED_MODULES = ("rlsuite.envs", "gymnasium", "gymnasium.envs")


def check_import(env_id: str, allowed: Collection[str]) -> None:
    """Importing runs code, so a module that a file names needs the user's leave."""
    module = env_id.rpartition(":")[0]
    if module and module not in _TRUSTED_MODULES and module not in allowed:
        raise InputError(
            f"The env {env_id!r} would import the module {module!r}. "
            f"If you trust it, add: --allow-import {module}"
        )


def find_spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            __import__(module)
    except ModuleNotFoundError as error:
        raise InputError(f"env: cannot import {module!r}: {error}.") from None
    if name not in gym.registry:
        hint = suggestion(name, gym.registry)
        raise InputError(f"env: no Gymnasium env is registered as {name!r}. {hint}")
    return gym.registry[name]


def _parameters(entry_point: Any) -> dict[str, inspect.Parameter]:
    creator = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    return dict(inspect.signature(creator).parameters)


def check_arguments(spec: EnvSpec, arguments: Collection[str]) -> None:
    parameters = _parameters(spec.entry_point)
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return
    known = {*parameters, "max_episode_steps"}
    for key in arguments:
        if key not in known:
            raise InputError(f"env_kwargs: unknown key {key!r}. {suggestion(key, known)}")


def is_native(spec: EnvSpec) -> bool:
    """Whether the env has a vector form of its own that can reset in the same step."""
    return bool(spec.vector_entry_point) and "autoreset_mode" in _parameters(
        spec.vector_entry_point
    )


def _readable(space: spaces.Space[Any], top: bool = True) -> bool:
    """Whether SB3 takes observations in this space as they are."""
    if isinstance(space, spaces.Dict):
        return top and all(_readable(part, top=False) for part in space.values())
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not space.start.any()
    return isinstance(space, spaces.Box | spaces.MultiBinary)


def make_single(spec: EnvSpec, arguments: dict[str, Any]) -> gym.Env[Any, Any]:
    # Gymnasium's checker would only warn of a NaN, ahead of the monitor's error.
    env = gym.make(spec, **{"disable_env_checker": True, **arguments})
    if not _readable(env.observation_space):
        if not env.observation_space.is_np_flattenable:
            raise InputError(f"env: no learner here can read {env.observation_space}.")
        env = gym.wrappers.FlattenObservation(env)
    if isinstance(space := env.action_space, spaces.Discrete) and space.start:
        env = gym.wrappers.TransformAction(env, space.start.__add__, spaces.Discrete(space.n))
    return env


class SerialVecEnv(DummyVecEnv):
    def step_wait(self) -> Step:
        return lean_step(self, self.actions) if self.keys == [None] else super().step_wait()


def make_env(
    env_id: str, arguments: dict[str, Any], copies: int, reward_scale: float = 1.0
) -> EpisodeMonitor:
    spec = find_spec(env_id)
    check_arguments(spec, arguments)
    env: VecEnv
    try:
        if is_native(spec):
            options = {**arguments, "autoreset_mode": AutoresetMode.SAME_STEP}
            env = GymnasiumVecEnv(gym.make_vec(spec, copies, **options))
        else:
            env = SerialVecEnv([partial(make_single, spec, arguments)] * copies)
    except InputError:
        raise
    except (gym.error.Error, AssertionError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"env: cannot make {spec.id}: {error}") from error
    return EpisodeMonitor(env, reward_scale)


def get_env_state(env: EpisodeMonitor) -> dict[str, Any] | None:
    """None, unless the env is a native vector env with `get_state` and `set_state`."""
    native: Any = env.venv.env if isinstance(env.venv, GymnasiumVecEnv) else None
    if not hasattr(native, "get_state"):
        return None
    return {"env": native.get_state(), "returns": env.returns, "lengths": env.lengths}


def set_env_state(env: EpisodeMonitor, state: dict[str, Any]) -> None:
    assert isinstance(env.venv, GymnasiumVecEnv)
    native: Any = env.venv.env
    env.reset()  # uses up the seed, which the next reset would otherwise apply
    native.set_state(state["env"])
    env.returns[:], env.lengths[:] = state["returns"], state["lengths"]
