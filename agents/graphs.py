"""A greedy policy as a function of tensors alone, which ONNX can hold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from torch import Tensor

from rlsuite.agents.batches import choice_sizes, mask_width


class Graph(NamedTuple):
    """`decide` takes a batch of the env's observations, and the other `inputs` by name.

    It returns tensors by name, `action` first. `inputs` gives one row of each, and `weights` holds
    every parameter that `decide` uses.
    """

    decide: Callable[..., dict[str, Tensor]]
    weights: torch.nn.Module | None
    inputs: dict[str, Tensor]


def best_choice(scores: Tensor, masks: Tensor | None, space: Any) -> dict[str, Tensor]:
    """`scores` are logits or action values."""
    scores = scores if masks is None else scores.masked_fill(~masks, -1e30)
    if isinstance(space, spaces.Discrete):
        action = scores.argmax(dim=1)
    elif isinstance(space, spaces.MultiBinary) and masks is None:
        action = (scores > 0).long()
    else:
        parts = scores.split(choice_sizes(space), dim=1)
        action = torch.stack([part.argmax(dim=1) for part in parts], dim=1)
    return {"action": action, "scores": scores}


def within(box: Any, actions: Tensor, *, squashed: bool) -> dict[str, Tensor]:
    """`squashed` actions lie in [−1, 1], and are stretched to the `box`. Others are clipped."""
    low, high = (torch.tensor(end, dtype=torch.float32) for end in (box.low, box.high))
    actions = actions.reshape(-1, *box.shape)
    return {
        "action": low + (actions + 1) / 2 * (high - low) if squashed else actions.clamp(low, high)
    }


def standardized(values: Tensor, mean: Any, deviation: Any, limit: float) -> Tensor:
    mean, deviation = (torch.tensor(each, dtype=torch.float32) for each in (mean, deviation))
    scaled: Tensor = (values.float() - mean) / deviation
    return scaled.clamp(-limit, limit)


def _prepared(observation: Any, space: Any, statistics: Any, normalizer: Any) -> Any:
    """As `VecNormalize` and `VecTransposeImage` leave it. `space` is the policy's."""
    if isinstance(space, spaces.Dict):
        parts = ((key, observation[key], (statistics or {}).get(key)) for key in space)
        return {key: _prepared(part, space[key], own, normalizer) for key, part, own in parts}
    if statistics:
        deviation = np.sqrt(statistics.var + normalizer.epsilon)
        return standardized(observation, statistics.mean, deviation, normalizer.clip_obs)
    return observation if observation.shape[1:] == space.shape else observation.permute(0, 3, 1, 2)


def _remember(lstm: Any, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """One step of an LSTM. `memory` is [N, layers, 2, width]: each layer's output and cell."""
    layers = []
    for layer, (from_input, from_output, *biases) in enumerate(lstm.all_weights):
        gates = features @ from_input.T + memory[:, layer, 0] @ from_output.T + sum(biases)
        admit, keep, new, show = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * memory[:, layer, 1] + admit.sigmoid() * new.tanh()
        features = show.sigmoid() * cell.tanh()
        layers.append(torch.stack([features, cell], dim=1))
    return features, torch.stack(layers, dim=1)


def _outputs(policy: Any, seen: Any, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The scores or the likeliest continuous actions, and the next memory."""
    if hasattr(policy, "mlp_extractor"):
        features = BaseModel.extract_features(policy, seen, policy.pi_features_extractor)
        if memory is not None:
            features, memory = _remember(policy.lstm_actor, features, memory)
        outputs = policy.action_net(policy.mlp_extractor.forward_actor(features))
        return outputs.tanh() if policy.squash_output else outputs, memory
    if hasattr(policy, "q_net"):
        return policy.q_net(seen), None
    if hasattr(policy, "quantile_net"):
        return policy.quantile_net(seen).mean(dim=1), None
    if not hasattr(policy, "actor"):
        return policy.action_net(policy.extract_features(seen, policy.features_extractor)), None
    if hasattr(policy.actor, "action_dist"):
        return policy.actor.get_action_dist_params(seen)[0].tanh(), None
    return policy.actor(seen), None


def sb3_graph(model: Any, uses_masks: bool) -> Graph:
    policy, space, normalizer = model.policy, model.action_space, model.get_vec_normalize_env()
    statistics = normalizer.obs_rms if normalizer and normalizer.norm_obs else None
    policy.set_training_mode(False)
    inputs = {"action_masks": torch.ones(mask_width(space), dtype=torch.bool)} if uses_masks else {}
    if lstm := getattr(policy, "lstm_actor", None):
        inputs["memory"] = torch.zeros(lstm.num_layers, 2, lstm.hidden_size)

    def decide(
        observation: Any, action_masks: Tensor | None = None, memory: Tensor | None = None
    ) -> dict[str, Tensor]:
        seen = _prepared(observation, policy.observation_space, statistics, normalizer)
        outputs, memory = _outputs(policy, seen, memory)
        if isinstance(space, spaces.Box):
            chosen = within(space, outputs, squashed=policy.squash_output)
        else:
            chosen = best_choice(outputs, action_masks, space)
        return chosen if memory is None else chosen | {"next_memory": memory}

    return Graph(decide, policy, inputs)
