"""From an env's id to its Gymnasium spec, and what that says of it before it is made."""

import inspect
from collections.abc import Callable, Collection

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlsuite.core.errors import InputError, suggestion
from rlsuite.envs import no_velocity
from rlsuite.training.config import split_id

Creator = Callable[..., object]


def find_spec(env_id: str) -> EnvSpec:
    """It imports nothing: `import_for` does that."""
    name = split_id(env_id)[1]
    if name not in gym.registry:
        if name in no_velocity.VELOCITIES:
            return no_velocity.spec(name)
        hint = suggestion(name, gym.registry)
        raise InputError(f"env: no Gymnasium env is registered as {name!r}. {hint}")
    return gym.registry[name]


def load_creator(entry_point: Creator | str) -> Creator:
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def creator_of(spec: EnvSpec) -> Creator:
    """What makes the env: its vector form, if it has no other."""
    entry_point = spec.entry_point or spec.vector_entry_point
    assert entry_point is not None
    return load_creator(entry_point)


def check_arguments(spec: EnvSpec, arguments: Collection[str]) -> None:
    parameters = inspect.signature(creator_of(spec)).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return
    known = {*parameters, "max_episode_steps"}
    for key in arguments:
        if key not in known:
            raise InputError(f"env_kwargs: unknown key {key!r}. {suggestion(key, known)}")


def is_native(spec: EnvSpec) -> bool:
    """Whether the env has a vector form of its own that can reset in the same step."""
    if not spec.vector_entry_point:
        return False
    return "autoreset_mode" in inspect.signature(load_creator(spec.vector_entry_point)).parameters
