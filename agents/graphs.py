"""A policy as a function of tensors alone, which ONNX can hold."""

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


def noise_input(width: int) -> dict[str, Tensor]:
    """A policy that samples takes `width` numbers, each uniform on [0, 1)."""
    return {"noise": torch.zeros(width)}


def draw(logits: Tensor, noise: Tensor) -> Tensor:
    """[N], from `logits` [N, A] and `noise` [N], by the inverse of the distribution function."""
    weights = (logits - logits.amax(dim=1, keepdim=True)).exp()
    cumulative = weights.cumsum(dim=1)
    return (cumulative[:, :-1] <= noise[:, None] * cumulative[:, -1:]).long().sum(dim=1)


def gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> Tensor:
    """[N, D], from `noise` [N, 2·D], by the Box–Muller transform."""
    radius, angle = noise.chunk(2, dim=1)
    normal = (-2 * (1 - radius).log()).sqrt() * (2 * np.pi * angle).cos()
    return mean + log_std.exp() * normal


def choose(
    scores: Tensor, masks: Tensor | None, space: Any, noise: Tensor | None = None
) -> dict[str, Tensor]:
    """The best of `scores`, which are logits or action values, or a draw if there is `noise`."""
    sizes = choice_sizes(space)
    is_bernoulli = scores.shape[1] < sum(sizes)
    options = scores
    if is_bernoulli:
        options = torch.stack([torch.zeros_like(scores), scores], dim=2).flatten(1)
    if masks is not None:
        options = options.masked_fill(~masks, -1e30)
    picks = [
        part.argmax(dim=1) if noise is None else draw(part, noise[:, index])
        for index, part in enumerate(options.split(sizes, dim=1))
    ]
    action = picks[0] if isinstance(space, spaces.Discrete) else torch.stack(picks, dim=1)
    return {"action": action, "scores": scores if is_bernoulli else options}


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
        observation = standardized(observation, statistics.mean, deviation, normalizer.clip_obs)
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


def _outputs(
    policy: Any, seen: Any, memory: Tensor | None, noise: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The scores or the continuous actions, and the next memory. `noise` is for the latter."""
    if hasattr(policy, "mlp_extractor"):
        features = BaseModel.extract_features(policy, seen, policy.pi_features_extractor)
        if memory is not None:
            features, memory = _remember(policy.lstm_actor, features, memory)
        outputs = policy.action_net(policy.mlp_extractor.forward_actor(features))
        if noise is not None:
            outputs = gaussian(outputs, policy.log_std, noise)
        return outputs.tanh() if policy.squash_output else outputs, memory
    if hasattr(policy, "q_net"):
        return policy.q_net(seen), None
    if hasattr(policy, "quantile_net"):
        return policy.quantile_net(seen).mean(dim=1), None
    if not hasattr(policy, "actor"):
        return policy.action_net(policy.extract_features(seen, policy.features_extractor)), None
    if hasattr(policy.actor, "action_dist"):
        mean, log_std, _ = policy.actor.get_action_dist_params(seen)
        return (mean if noise is None else gaussian(mean, log_std, noise)).tanh(), None
    return policy.actor(seen), None


def sb3_graph(model: Any, uses_masks: bool, *, samples: bool) -> Graph:
    policy, space, normalizer = model.policy, model.action_space, model.get_vec_normalize_env()
    statistics = normalizer.obs_rms if normalizer and normalizer.norm_obs else None
    is_continuous = isinstance(space, spaces.Box)
    policy.set_training_mode(False)
    inputs = {"action_masks": torch.ones(mask_width(space), dtype=torch.bool)} if uses_masks else {}
    if lstm := getattr(policy, "lstm_actor", None):
        inputs["memory"] = torch.zeros(lstm.num_layers, 2, lstm.hidden_size)
    if samples:
        width = 2 * spaces.flatdim(space) if is_continuous else len(choice_sizes(space))
        inputs |= noise_input(width)

    def decide(
        observation: Any,
        action_masks: Tensor | None = None,
        memory: Tensor | None = None,
        noise: Tensor | None = None,
    ) -> dict[str, Tensor]:
        seen = _prepared(observation, policy.observation_space, statistics, normalizer)
        outputs, memory = _outputs(policy, seen, memory, noise if is_continuous else None)
        if is_continuous:
            chosen = within(space, outputs, squashed=policy.squash_output)
        else:
            chosen = choose(outputs, action_masks, space, noise)
        return chosen if memory is None else chosen | {"next_memory": memory}

    return Graph(decide, policy, inputs)
