"""The vector envs that a config asks for."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
)
from torch.nn import ModuleDict

from rlsuite.agents.classes import allow, find_class
from rlsuite.agents.stepping import Step, lean_step
from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.envs import no_velocity
from rlsuite.envs.errors import InputError, suggestion
from rlsuite.training.config import BARE, Wrapper, Wrapping, split_id

_TRUSTED_MODULES = ("rlsuite.envs", "gymnasium", "gymnasium.envs")
_REFUSALS = (gym.error.Error, AssertionError, AttributeError, KeyError, TypeError, ValueError)


def allowed_by(settings: Mapping[str, Any], allow_import: Collection[str]) -> list[str]:
    """The modules that the user has named: by `--allow-import`, or in an env's id of their own."""
    names = [allow_import] if isinstance(allow_import, str) else allow_import
    own = split_id(str(settings.get("env", "")))[0]
    return [name.removesuffix(".py") for name in (*names, own) if name]


def import_for(env_id: str, allowed: Collection[str]) -> None:
    """Import the `allowed` modules. Importing runs code, so `env_id` may name no other."""
    module, allowed = split_id(env_id)[0], allowed_by({}, allowed)
    if module and module not in _TRUSTED_MODULES and module not in allowed:
        raise InputError(
            f"The env {env_id!r} would import the module {module!r}. "
            f"If you trust it, add: --allow-import {module} (in Python, allow_import=[{module!r}])"
        )
    allow(allowed)


def find_spec(env_id: str) -> EnvSpec:
    """It imports nothing: `import_for` does that."""
    name = split_id(env_id)[1]
    if name not in gym.registry:
        if name in no_velocity.VELOCITIES:
            return no_velocity.spec(name)
        hint = suggestion(name, gym.registry)
        raise InputError(f"env: no Gymnasium env is registered as {name!r}. {hint}")
    return gym.registry[name]


def _creator(entry_point: Any) -> Any:
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _parameters(entry_point: Any) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(_creator(entry_point)).parameters)


def own_code(spec: EnvSpec) -> str | None:
    """A hash of the files that define a user's env, whatever their comments and layout."""
    creator, texts = _creator(spec.entry_point), set()
    for part in getattr(creator, "__mro__", [creator]):
        package = getattr(part, "__module__", "").partition(".")[0]
        if package not in ("gymnasium", "rlsuite", *sys.stdlib_module_names):
            with suppress(
                OSError, SyntaxError, TypeError, ValueError
            ):  # typed at a prompt, or compiled
                texts.add(ast.unparse(ast.parse(Path(inspect.getfile(part)).read_bytes())))
    return hashlib.sha256("".join(sorted(texts)).encode()).hexdigest()[:12] if texts else None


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
