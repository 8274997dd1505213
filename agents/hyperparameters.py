"""SB3's constructor arguments as plain data: checked against each signature, never evaluated."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pydantic
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule

from rlsuite.agents.schedules import Amount, Schedule
from rlsuite.envs.documents import Schema, validate
from rlsuite.envs.errors import InputError, suggestion

_Count = Annotated[int, Field(ge=1)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Widths = Annotated[list[Annotated[int, Field(ge=1, le=16_384)]], Field(max_length=64)]


class Noise(Schema):
    """Exploration noise on actions scaled to [−1, 1]."""

    kind: Literal["normal", "ornstein-uhlenbeck"] = "normal"
    sigma: Amount


_CLASSES: dict[str, list[type]] = {
    "activation_fn": [
        getattr(torch.nn, name) for name in ("Tanh", "ReLU", "ELU", "GELU", "LeakyReLU", "SiLU")
    ],
    "optimizer_class": [getattr(torch.optim, name) for name in ("Adam", "AdamW", "RMSprop", "SGD")],
    "replay_buffer_class": [HerReplayBuffer],
}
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
# The pipeline sets these, or they would have to be code.
_NOT_SETTINGS = {
    *("self", "env", "seed", "device", "verbose", "tensorboard_log", "_init_setup_model"),
    *("observation_space", "action_space", "lr_schedule", "features_extractor_class"),
    *("rollout_buffer_class", "rollout_buffer_kwargs"),
}


@functools.cache
def _schema(constructor: Callable[..., Any]) -> type[Schema]:
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(constructor).parameters.items():
        if name not in _NOT_SETTINGS:
            scheduled = any("Callable" in str(each) for each in get_args(parameter.annotation))
            kind = _TYPES.get(name, Schedule if scheduled else parameter.annotation)
            fields[name] = kind | None if parameter.default is None else kind, parameter.default
    return pydantic.create_model("Settings", __base__=Schema, **fields)


def _default_policy(algorithm: Any, space: spaces.Space[Any]) -> str:
    stem = (
        "MultiInput" if isinstance(space, spaces.Dict) else "Cnn" if is_image_space(space) else ""
    )
    names: list[str] = list(algorithm.policy_aliases)
    return next((name for name in names if name.startswith(stem)), names[0])


def resolve(algorithm: Any, given: dict[str, Any], space: spaces.Space[Any]) -> dict[str, Any]:
    """`given`, checked, with `algorithm`'s defaults filled in for observations in `space`."""
    given = {"policy": _default_policy(algorithm, space), **given}
    checked = validate(_schema(algorithm.__init__), given, "hyperparameters")
    settings = checked.model_dump(mode="json")
    if (policy := algorithm.policy_aliases.get(settings["policy"])) is None:
        hint = suggestion(settings["policy"], algorithm.policy_aliases)
        raise InputError(f"hyperparameters: policy: unknown {settings['policy']!r}. {hint}")
    if settings["policy_kwargs"]:
        place = "hyperparameters.policy_kwargs"
        checked = validate(_schema(policy.__init__), settings["policy_kwargs"], place)
        settings["policy_kwargs"] = checked.model_dump(mode="json", exclude_unset=True)
    return {key: value for key, value in settings.items() if value is not None}


def as_arguments(settings: dict[str, Any], action_space: spaces.Space[Any]) -> dict[str, Any]:
    """What `resolve` returned, as the objects that SB3 takes."""
    return {key: _as_argument(key, value, action_space) for key, value in settings.items()}


def _as_argument(key: str, value: Any, action_space: spaces.Space[Any]) -> Any:
    if key == "policy_kwargs":
        return as_arguments(value, action_space)
    if key in _CLASSES:
        classes = {each.__name__.lower(): each for each in _CLASSES[key]}
        if value.lower() not in classes:
            raise InputError(
                f"hyperparameters: {key}: unknown {value!r}. {suggestion(value, classes)}"
            )
        return classes[value.lower()]
    if key == "action_noise":
        noise = NormalActionNoise if value["kind"] == "normal" else OrnsteinUhlenbeckActionNoise
        zeros = np.zeros(action_space.shape or ())
        return noise(zeros, zeros + value["sigma"])
    if key == "train_freq" and isinstance(value, list):
        return tuple(value)
    if isinstance(value, dict) and value.keys() == {"start", "end"}:
        return LinearSchedule(value["start"], value["end"], 1.0)
    return dict(value) if isinstance(value, dict) else value
