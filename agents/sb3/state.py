"""The whole state of an SB3 model, as plain data and arrays, and back again."""

from collections import deque
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.save_util import recursive_getattr

from rlsuite.agents.random_state import get_random_state, set_random_state
from rlsuite.agents.replay.buffers import cut_episodes
from rlsuite.agents.torch_state import to_arrays, to_tensors
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

# Not every algorithm has each of these. `weights` is ARS's mean policy.
_PROGRESS = (
    *("num_timesteps", "_n_updates", "_episode_num", "_n_calls"),
    *("_current_progress_remaining", "exploration_rate", "weights"),
)
_MID_EPISODE = ("_last_obs", "_last_original_obs", "_last_episode_starts", "_last_lstm_states")
_COPY_BYTES = 2**22


def _buffer_arrays(buffer: Any) -> dict[str, Any]:
    """Views of the filled part of each of a replay buffer's arrays."""
    arrays = {}
    for name, value in vars(buffer).items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        for key, array in parts:
            if isinstance(array, np.ndarray) and array.dtype != object:
                by_row = array.shape[:2] == (buffer.buffer_size, buffer.n_envs)
                # One row more, where a buffer that saves memory keeps the next observation.
                arrays[f"{name}/{key}"] = array[: buffer.size() + 1] if by_row else array
    return arrays


def _statistics(model: Any) -> dict[str, Any]:
    """The running means of `VecNormalize`, by name."""
    normalizer = model.get_vec_normalize_env()
    if normalizer is None:
        return {}
    observed = normalizer.obs_rms if normalizer.norm_obs else {}
    observed = observed if isinstance(observed, dict) else {"": observed}
    return {"returns": normalizer.ret_rms} | {f"obs/{key}": each for key, each in observed.items()}


def _noises(model: Any) -> list[Any]:
    """The exploration noises that carry over from step to step."""
    noises = getattr(model.action_noise, "noises", [model.action_noise])
    return [noise for noise in noises if hasattr(noise, "noise_prev")]


def capture(model: Any) -> dict[str, Any]:
    """The arrays are views: write them out before learning goes on."""
    variables = model._get_torch_save_params()[1]
    state = {
        "modules": model.get_parameters(),
        "variables": {name: recursive_getattr(model, name) for name in variables},
        "attributes": {
            name: getattr(model, name) for name in _PROGRESS + _MID_EPISODE if hasattr(model, name)
        },
        "episodes": [[each["r"], each["l"]] for each in model.ep_info_buffer or ()],
        "statistics": {
            name: [each.mean, each.var, each.count] for name, each in _statistics(model).items()
        },
        "returns": getattr(model.get_vec_normalize_env(), "returns", None),
        "noise": [noise.noise_prev for noise in _noises(model)],
        "action_space": model.action_space.np_random.bit_generator.state,
        "random": get_random_state(),
    }
    if buffer := getattr(model, "replay_buffer", None):
        state["replay"] = {"pos": buffer.pos, "full": buffer.full, "arrays": _buffer_arrays(buffer)}
    return dict(to_arrays(state))


def restore(model: Any, state: dict[str, Any], env_restored: bool) -> None:
    """All but what `restore_exploration` does. A `replay` of None leaves the buffer as it is."""
    model.set_parameters(to_tensors(state["modules"]), exact_match=True)
    for name in model._get_torch_save_params()[1]:
        recursive_getattr(model, name).data.copy_(to_tensors(state["variables"][name]))
    for name in _PROGRESS + (_MID_EPISODE if env_restored else ()):
        if hasattr(model, name):
            saved, current = state["attributes"][name], getattr(model, name)
            if isinstance(current, torch.Tensor):
                saved = to_tensors(saved, model.device)
            elif isinstance(current, tuple):
                saved = type(current)(*to_tensors(saved, model.device))
            setattr(model, name, saved)
    episodes = ({"r": total, "l": length} for total, length in state["episodes"])
    model.ep_info_buffer = deque(episodes, model._stats_window_size)
    model.ep_success_buffer = deque(maxlen=model._stats_window_size)
    for name, each in _statistics(model).items():
        each.mean, each.var, each.count = state["statistics"][name]
    if env_restored and state["returns"] is not None:
        model.get_vec_normalize_env().returns = state["returns"]
    if (buffer := getattr(model, "replay_buffer", None)) and state["replay"] is not None:
        _restore_buffer(buffer, state["replay"], env_restored)


def restore_exploration(model: Any, state: dict[str, Any]) -> None:
    """The random state, and the noise that SB3 resets when `learn` begins."""
    for noise, previous in zip(_noises(model), state["noise"], strict=False):
        noise.noise_prev = previous
    model.action_space.np_random.bit_generator.state = state["action_space"]
    set_random_state(state["random"])


def _copy_rows(array: Array, saved: Array) -> None:
    """A few at a time, since `saved` may be read from disk as it is sliced."""
    if array.shape != saved.shape:
        raise ValueError(f"its replay buffer has the shape {saved.shape}, not {array.shape}")
    if array.nbytes <= _COPY_BYTES:
        array[...] = saved
        return
    count = max(_COPY_BYTES // array[0].nbytes, 1)
    for start in range(0, len(array), count):
        array[start : start + count] = saved[start : start + count]


def _restore_buffer(buffer: Any, saved: dict[str, Any], env_restored: bool) -> None:
    if not 0 <= saved["pos"] < buffer.buffer_size:
        raise InputError("The checkpoint's replay buffer is larger than the config's.")
    buffer.pos, buffer.full = saved["pos"], saved["full"]
    for name, array in _buffer_arrays(buffer).items():
        _copy_rows(array, saved["arrays"][name])
    if env_restored or not buffer.size():
        return
    if hasattr(buffer, "truncate_last_trajectory"):
        buffer.truncate_last_trajectory()
    elif buffer.handle_timeout_termination:
        cut_episodes(buffer)
