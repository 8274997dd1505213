"""The whole state of an SB3 model, as plain data and arrays, and back again."""

from collections import deque
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.save_util import recursive_getattr

from rlsuite.agents.learner import State
from rlsuite.agents.random_state import get_random_state, set_random_state
from rlsuite.agents.replay.buffers import cut_episodes
from rlsuite.agents.torch_state import load_weights, to_arrays, to_tensors
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

# Our names for a model's attributes. Not every algorithm has each of them.
_PROGRESS = {
    "steps": "num_timesteps",
    "updates": "_n_updates",
    "episodes": "_episode_num",
    "vector_steps": "_n_calls",
    "share_remaining": "_current_progress_remaining",
    "exploration_rate": "exploration_rate",
    "mean_policy": "weights",  # ARS's
}
_MID_EPISODE = {
    "observations": "_last_obs",
    "unnormalized_observations": "_last_original_obs",
    "episode_starts": "_last_episode_starts",
}
_OF_BUFFERS = {"_current_ep_start": "open_episode_starts"}
_COPY_BYTES = 2**22


def _buffer_arrays(buffer: ReplayBuffer) -> dict[str, Array]:
    """Views of the filled part of each of a replay buffer's arrays."""
    arrays = {}
    for name, value in vars(buffer).items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        for key, array in parts:
            if isinstance(array, np.ndarray) and array.dtype != object:
                by_row = array.shape[:2] == (buffer.buffer_size, buffer.n_envs)
                path = f"{_OF_BUFFERS.get(name, name)}/{key}".removesuffix("/")
                # One row more, where a buffer that saves memory keeps the next observation.
                arrays[path] = array[: buffer.size() + 1] if by_row else array
    return arrays


def _statistics(model: BaseAlgorithm) -> dict[str, Any]:
    """The running means of `VecNormalize`, by name."""
    normalizer = model.get_vec_normalize_env()
    if normalizer is None:
        return {}
    observed = normalizer.obs_rms if normalizer.norm_obs else {}
    observed = observed if isinstance(observed, dict) else {"all": observed}
    return {"returns": normalizer.ret_rms} | {f"obs/{key}": each for key, each in observed.items()}


def _noises(model: BaseAlgorithm) -> list[Any]:
    """The exploration noises that carry over from step to step."""
    noises = getattr(model.action_noise, "noises", [model.action_noise])
    return [noise for noise in noises if hasattr(noise, "noise_prev")]


def _variables(model: BaseAlgorithm) -> dict[str, torch.Tensor]:
    """Weights that belong to no module, such as SAC's entropy coefficient."""
    return {name: recursive_getattr(model, name) for name in model._get_torch_save_params()[1]}


def with_named_weights(model: BaseAlgorithm, modules: State) -> State:
    """`get_parameters`, where an optimizer's weights have names in place of their numbers.

    Torch pairs a group's names with its own weights by position, so they get the model's order.
    """
    weights = dict(model.policy.named_parameters()) | _variables(model)
    names = {weight: name for name, weight in weights.items()}
    for key in model._get_torch_save_params()[0]:
        if isinstance(optimizer := recursive_getattr(model, key), torch.optim.Optimizer):
            saved, groups = modules[key], []
            by_number: dict[int, str | int] = {}
            for settings, own in zip(saved["param_groups"], optimizer.param_groups, strict=True):
                numbered = enumerate(own["params"], len(by_number))
                members = {number: names.get(weight, number) for number, weight in numbered}
                groups.append(settings | {"params": list(members.values())})
                by_number |= members
            state = {by_number.get(at, at): each for at, each in saved["state"].items()}
            modules = modules | {key: {"state": state, "param_groups": groups}}
    return modules


def capture(model: Any) -> State:
    """The arrays are views: write them out before learning goes on."""
    attributes, episodes = _PROGRESS | _MID_EPISODE, model.ep_info_buffer or ()
    state = {
        "modules": with_named_weights(model, model.get_parameters()),
        "variables": _variables(model),
        **{name: getattr(model, own) for name, own in attributes.items() if hasattr(model, own)},
        "recent": [{"return": each["r"], "length": each["l"]} for each in episodes],
        "statistics": {
            name: {"mean": each.mean, "variance": each.var, "count": each.count}
            for name, each in _statistics(model).items()
        },
        "returns": getattr(model.get_vec_normalize_env(), "returns", None),
        "noise": [noise.noise_prev for noise in _noises(model)],
        "action_space": model.action_space.np_random.bit_generator.state,
        "random": get_random_state(),
    }
    if memory := getattr(model, "_last_lstm_states", None):
        lstms = memory._asdict().items()
        state["memory"] = {name: {"hidden": hidden, "cell": cell} for name, (hidden, cell) in lstms}
    if buffer := getattr(model, "replay_buffer", None):
        state["replay"] = {"pos": buffer.pos, "full": buffer.full, "arrays": _buffer_arrays(buffer)}
    return dict(to_arrays(state))


def restore(model: Any, state: State, env_restored: bool) -> None:
    """All but what `restore_exploration` does. A `replay` of None leaves the buffer as it is."""
    model.set_parameters(with_named_weights(model, to_tensors(state["modules"])), exact_match=True)
    load_weights(_variables(model), state["variables"])
    for name, own in (_PROGRESS | (_MID_EPISODE if env_restored else {})).items():
        if hasattr(model, own):
            is_tensor = isinstance(getattr(model, own), torch.Tensor)
            setattr(model, own, to_tensors(state[name], model.device) if is_tensor else state[name])
    if env_restored and (memory := getattr(model, "_last_lstm_states", None)):
        saved = to_tensors(state["memory"], model.device)
        lstms = {name: (each["hidden"], each["cell"]) for name, each in saved.items()}
        model._last_lstm_states = memory._replace(**lstms)
    episodes = ({"r": each["return"], "l": each["length"]} for each in state["recent"])
    model.ep_info_buffer = deque(episodes, model._stats_window_size)
    model.ep_success_buffer = deque(maxlen=model._stats_window_size)
    for name, each in _statistics(model).items():
        saved = state["statistics"][name]
        each.mean, each.var, each.count = saved["mean"], saved["variance"], saved["count"]
    if env_restored and state["returns"] is not None:
        model.get_vec_normalize_env().returns = state["returns"]
    if (buffer := getattr(model, "replay_buffer", None)) and state["replay"] is not None:
        _restore_buffer(buffer, state["replay"], env_restored)


def restore_exploration(model: BaseAlgorithm, state: State) -> None:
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


def _restore_buffer(buffer: ReplayBuffer, saved: State, env_restored: bool) -> None:
    if not 0 <= saved["pos"] < buffer.buffer_size:
        raise InputError("The checkpoint's replay buffer is larger than the config's.")
    buffer.pos, buffer.full = saved["pos"], saved["full"]
    for name, array in _buffer_arrays(buffer).items():
        _copy_rows(array, saved["arrays"][name])
    if not env_restored:
        end_episodes(buffer)


def end_episodes(buffer: Any) -> None:
    """Those under way in a replay buffer, when learning goes on from new ones."""
    if hasattr(buffer, "truncate_last_trajectory"):
        buffer.truncate_last_trajectory()
    elif buffer.size() and buffer.handle_timeout_termination:
        cut_episodes(buffer)
