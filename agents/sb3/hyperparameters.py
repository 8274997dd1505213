"""SB3's constructor arguments as plain data: checked against each signature, never evaluated."""

import functools
import inspect
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pydantic
import torch
from gymnasium import spaces
from pydantic import Field, JsonValue
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule

from rlsuite.agents.abilities import Hyperparameters
from rlsuite.agents.extractors import SMALLEST_SIDE, is_small_image
from rlsuite.agents.sb3.signatures import parameters_of
from rlsuite.agents.schedules import Amount, Schedule
from rlsuite.core.classes import find_class
from rlsuite.core.documents import Schema, validate
from rlsuite.core.errors import InputError, suggestion

_Count = Annotated[int, Field(ge=1)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Widths = Annotated[list[Annotated[int, Field(ge=1, le=16_384)]], Field(max_length=64)]


class Noise(Schema):
    """Exploration noise on actions scaled to [−1, 1]."""

    kind: Literal["normal", "ornstein-uhlenbeck"] = "normal"
    sigma: Amount


_CLASSES: dict[str, tuple[type, list[str]]] = {
    "activation_fn": (torch.nn.Module, ["torch.nn.modules.activation"]),
    "features_extractor_class": (BaseFeaturesExtractor, ["stable_baselines3.common.torch_layers"]),
    "optimizer_class": (
        torch.optim.Optimizer,
        ["torch.optim", "stable_baselines3.common.sb2_compat.rmsprop_tf_like"],
    ),
    "replay_buffer_class": (
        ReplayBuffer,
        ["stable_baselines3.common.buffers", "stable_baselines3.her"],
    ),
}
"""The kind of class that each key calls for, and where a name without a module is found."""
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["n_steps", "n_epochs", "buffer_size", "target_update_interval"], _Count),
    **dict.fromkeys(["batch_size", "policy_delay", "n_delta", "n_critics"], _Count),
    **dict.fromkeys(["gamma", "gae_lambda", "tau", "exploration_final_eps"], _Share),
    **dict.fromkeys(["exploration_initial_eps", "priority_alpha", "priority_beta"], _Share),
    **dict.fromkeys(_CLASSES, str),
    "exploration_fraction": Annotated[float, Field(gt=0)],
    "train_freq": _Count | tuple[_Count, Literal["step", "episode"]],
    "action_noise": Noise,
    "net_arch": _Widths | dict[Literal["pi", "vf", "qf"], _Widths],
    "policy": str,
}
_PLAIN_DATA = (int, float, str, list, tuple, dict, Schema)
# The pipeline sets these, or they would have to be code.
_NOT_SETTINGS = {
    *("self", "env", "seed", "device", "verbose", "tensorboard_log", "_init_setup_model"),
    *("observation_space", "action_space", "lr_schedule"),
    *("rollout_buffer_class", "rollout_buffer_kwargs"),
}


class _Arguments(Schema):
    """A user's constructor may take objects, which a config then leaves at their defaults."""

    model_config = pydantic.ConfigDict(arbitrary_types_allowed=True)


def _type_of(parameter: inspect.Parameter) -> Any:
    annotation = parameter.annotation
    if parameter.name in _TYPES:
        return _TYPES[parameter.name]
    if annotation is parameter.empty or isinstance(annotation, str):
        return JsonValue
    is_scheduled = any("Callable" in str(each) for each in get_args(annotation))
    return Schedule if is_scheduled else annotation


@functools.cache
def _schema(kind: type[object]) -> type[Schema]:
    own = inspect.signature(kind.__init__).parameters
    fields: dict[str, Any] = {}
    for name, parameter in parameters_of(kind).items():
        if name not in _NOT_SETTINGS:
            default = parameter.default if name in own else None
            optional = _type_of(parameter) | None if default is None else _type_of(parameter)
            fields[name] = optional, default
    return pydantic.create_model("Settings", __base__=_Arguments, **fields)


def _default_policy(algorithm: type[BaseAlgorithm], space: spaces.Space[object]) -> str:
    stem = ""
    if isinstance(space, spaces.Dict):
        stem = "MultiInput"
    elif is_image_space(space) and not is_small_image(space):
        stem = "Cnn"
    names: list[str] = list(algorithm.policy_aliases)
    if not names:
        raise InputError(f"algo: {algorithm.__name__} needs `policy_aliases`, as SB3's have.")
    return next((name for name in names if name.startswith(stem)), names[0])


def _policy(algorithm: type[BaseAlgorithm], name: str) -> type[BasePolicy]:
    aliases = algorithm.policy_aliases
    if "." in name:
        return find_class(name, next(iter(aliases.values())), "hyperparameters: policy")
    if name not in aliases:
        raise InputError(f"hyperparameters: policy: unknown {name!r}. {suggestion(name, aliases)}")
    return aliases[name]


def _checked_arguments(policy: type[BasePolicy], given: Hyperparameters) -> Hyperparameters:
    """A constructor that takes `**kwargs` keeps what it names, and passes the rest to its base."""
    own: Hyperparameters = {}
    for ancestor in policy.__mro__:
        if not (signature := inspect.getfullargspec(ancestor.__init__)).varkw:  # type: ignore[misc]
            break
        own |= {key: given[key] for key in given if key in signature.args + signature.kwonlyargs}
    rest = {key: value for key, value in given.items() if key not in own}
    checked = validate(_schema(ancestor), rest, "hyperparameters.policy_kwargs")
    return own | checked.model_dump(mode="json", exclude_unset=True)


def resolve(
    algorithm: type[BaseAlgorithm], given: Hyperparameters, space: spaces.Space[object]
) -> Hyperparameters:
    """`given`, checked, with `algorithm`'s defaults filled in for observations in `space`.

    What a subclass passes on in `**kwargs` is not filled in, since it may have its own defaults.
    """
    fitting = _default_policy(algorithm, space)
    given = {"policy": fitting, **given}
    # Which of these two a policy must be follows from the observations, however they were adapted.
    if given["policy"] in (
        fitting.replace("Mlp", "MultiInput"),
        fitting.replace("MultiInput", "Mlp"),
    ):
        given["policy"] = fitting
    checked = validate(_schema(algorithm), given, "hyperparameters")
    objects = {key for key, value in checked if not isinstance(value, _PLAIN_DATA)}
    settings = checked.model_dump(mode="json", exclude=objects)
    policy = _policy(algorithm, settings["policy"])
    has_own_extractor = "features_extractor_class" in (settings.get("policy_kwargs") or {})
    if settings["policy"].startswith("Cnn") and is_small_image(space) and not has_own_extractor:
        raise InputError(
            f"hyperparameters: policy: SB3's CNN needs an image of at least {SMALLEST_SIDE}×"
            f"{SMALLEST_SIDE}, not {space.shape}. Leave the policy out, or give it an extractor."
        )
    if settings.get("policy_kwargs"):
        settings["policy_kwargs"] = _checked_arguments(policy, settings["policy_kwargs"])
    return {key: value for key, value in settings.items() if value is not None}


def as_arguments(settings: Hyperparameters, action_space: spaces.Space[object]) -> Hyperparameters:
    """What `resolve` returned, as the objects that SB3 takes."""
    return {key: _as_argument(key, value, action_space) for key, value in settings.items()}


def _as_argument(key: str, value: Any, action_space: spaces.Space[object]) -> Any:
    if key == "policy_kwargs":
        return as_arguments(value, action_space)
    if key in _CLASSES:
        kind, homes = _CLASSES[key]
        return find_class(value, kind, f"hyperparameters: {key}", homes)
    if key == "policy" and "." in value:
        return find_class(value, BasePolicy, "hyperparameters: policy")
    if key == "action_noise":
        noise = NormalActionNoise if value["kind"] == "normal" else OrnsteinUhlenbeckActionNoise
        zeros = np.zeros(action_space.shape or ())
        return noise(zeros, zeros + value["sigma"])
    if key == "train_freq" and isinstance(value, list):
        return tuple(value)
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        return LinearSchedule(value["start"], value["end"], 1.0)
    return dict(value) if isinstance(value, dict) else value
