"""A policy as a function of tensors alone, which ONNX can hold."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rlsuite.agents.batches import Observations, choice_sizes
from rlsuite.agents.torch_state import to_tensors
from rlsuite.core.kernels import Array


class Graph(NamedTuple):
    """`decide` takes a batch of the env's observations, and the other `inputs` by name.

    It returns tensors by name, `action` first. `inputs` gives one row of each, and `weights` holds
    every parameter that `decide` uses.
    """

    decide: Callable[..., dict[str, Tensor]]
    weights: torch.nn.Module | None = None
    inputs: Mapping[str, Tensor] = MappingProxyType({})

    @torch.no_grad()
    def chooses(self, actions: Array, observations: Observations, masks: Array | None) -> bool:
        """Whether these are its actions, to within rounding, from a fresh memory."""
        inputs = {name: row.expand(len(actions), *row.shape) for name, row in self.inputs.items()}
        if "action_masks" in inputs and masks is not None:
            inputs["action_masks"] = to_tensors(masks)
        decided = self.decide(to_tensors(observations), **inputs)["action"]
        return np.allclose(decided.numpy(), actions, rtol=1e-3, atol=1e-4)

    def clipped(self, box: spaces.Box) -> "Graph":
        """With its actions kept inside `box`, as they are on their way to the env."""

        def decide(observation: object, **inputs: Tensor) -> dict[str, Tensor]:
            outputs = self.decide(observation, **inputs)
            return outputs | within(box, outputs["action"], squashed=False)

        return self._replace(decide=decide)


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
    scores: Tensor, masks: Tensor | None, space: spaces.Space[object], noise: Tensor | None = None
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


def within(box: spaces.Box, actions: Tensor, *, squashed: bool) -> dict[str, Tensor]:
    """`squashed` actions lie in [−1, 1], and are stretched to the `box`. Others are clipped."""
    low, high = (torch.tensor(end, dtype=torch.float32) for end in (box.low, box.high))
    actions = actions.reshape(-1, *box.shape)
    return {
        "action": low + (actions + 1) / 2 * (high - low) if squashed else actions.clamp(low, high)
    }


def standardized(values: Tensor, mean: Array, deviation: Array, limit: float) -> Tensor:
    centred = values.float() - torch.tensor(mean, dtype=torch.float32)
    return (centred / torch.tensor(deviation, dtype=torch.float32)).clamp(-limit, limit)
