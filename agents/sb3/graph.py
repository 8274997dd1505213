"""The policy of an SB3 model as a `Graph`."""

from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.crossq.policies import CrossQPolicy
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from sb3_contrib.tqc.policies import TQCPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy, BaseModel, BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import Tensor
from torch.nn import LSTM

from rlsuite.agents.batches import choice_sizes, mask_width
from rlsuite.agents.graphs import Graph, choose, gaussian, noise_input, standardized, within
from rlsuite.core.errors import InputError


def _prepared(observation: Any, space: Any, statistics: Any, normalizer: Any) -> Any:
    """As `VecNormalize` and `VecTransposeImage` leave it. `space` is the policy's."""
    if isinstance(space, spaces.Dict):
        parts = ((key, observation[key], (statistics or {}).get(key)) for key in space)
        return {key: _prepared(part, space[key], own, normalizer) for key, part, own in parts}
    if statistics:
        deviation = np.sqrt(statistics.var + normalizer.epsilon)
        observation = standardized(observation, statistics.mean, deviation, normalizer.clip_obs)
    return observation if observation.shape[1:] == space.shape else observation.permute(0, 3, 1, 2)


def _remember(lstm: LSTM, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """One step of an LSTM. `memory` is [N, layers, 2, width]: each layer's output and cell."""
    layers = []
    for layer, (from_input, from_output, *biases) in enumerate(lstm.all_weights):
        gates = features @ from_input.T + memory[:, layer, 0] @ from_output.T + sum(biases)
        admit, keep, new, show = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * memory[:, layer, 1] + admit.sigmoid() * new.tanh()
        features = show.sigmoid() * cell.tanh()
        layers.append(torch.stack([features, cell], dim=1))
    return features, torch.stack(layers, dim=1)


def _outputs(
    policy: BasePolicy, seen: PyTorchObs, memory: Tensor | None, noise: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The scores or the continuous actions, and the next memory. `noise` is for the latter."""
    match policy:
        case ActorCriticPolicy() | MaskableActorCriticPolicy():
            features = BaseModel.extract_features(policy, seen, policy.pi_features_extractor)
            if memory is not None:
                features, memory = _remember(cast("LSTM", policy.lstm_actor), features, memory)
            outputs = policy.action_net(policy.mlp_extractor.forward_actor(features))
            if noise is not None:
                outputs = gaussian(outputs, cast("Tensor", policy.log_std), noise)
            return outputs.tanh() if policy.squash_output else outputs, memory
        case DQNPolicy():
            return policy.q_net(seen), None
        case QRDQNPolicy():
            return policy.quantile_net(seen).mean(dim=1), None
        case ARSPolicy():
            return policy.action_net(policy.extract_features(seen, policy.features_extractor)), None
        case SACPolicy() | TQCPolicy() | CrossQPolicy():
            mean, log_std, _ = policy.actor.get_action_dist_params(seen)
            return (mean if noise is None else gaussian(mean, log_std, noise)).tanh(), None
        case TD3Policy():
            return policy.actor(seen), None
    raise InputError(f"ONNX cannot hold a {type(policy).__name__}. Export it as a .zip.")


def sb3_graph(model: BaseAlgorithm, uses_masks: bool, *, samples: bool) -> Graph:
    policy, space = model.policy, model.action_space
    normalizer = model.get_vec_normalize_env()
    statistics = normalizer.obs_rms if normalizer and normalizer.norm_obs else None
    is_continuous = isinstance(space, spaces.Box)
    policy.set_training_mode(False)
    inputs = {"action_masks": torch.ones(mask_width(space), dtype=torch.bool)} if uses_masks else {}
    if isinstance(policy, RecurrentActorCriticPolicy):
        lstm = policy.lstm_actor
        inputs["memory"] = torch.zeros(lstm.num_layers, 2, lstm.hidden_size)
    if samples:
        width = 2 * spaces.flatdim(space) if is_continuous else len(choice_sizes(space))
        inputs |= noise_input(width)

    def decide(
        observation: PyTorchObs,
        action_masks: Tensor | None = None,
        memory: Tensor | None = None,
        noise: Tensor | None = None,
    ) -> dict[str, Tensor]:
        seen = _prepared(observation, policy.observation_space, statistics, normalizer)
        outputs, memory = _outputs(policy, seen, memory, noise if is_continuous else None)
        if isinstance(space, spaces.Box):
            chosen = within(space, outputs, squashed=policy.squash_output)
        else:
            chosen = choose(outputs, action_masks, space, noise)
        return chosen if memory is None else chosen | {"next_memory": memory}

    return Graph(decide, policy, inputs)
