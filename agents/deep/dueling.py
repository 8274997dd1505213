"""The dueling head (Wang et al. 2016): Q(s, a) = V(s) + A(s, a) − mean A(s, ·).

That is linear in the two streams, so one constant matrix serves the torch and the compiled path.
"""

import copy
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import QNetwork
from torch import nn

from rlsuite.core.kernels import Array
from rlsuite.networks.compiled.inputs import Encoder
from rlsuite.networks.compiled.network import CompiledNetwork, CompiledTape
from rlsuite.networks.compiled.parameters import FlatParameters


class DuelingHead(nn.Module):
    """Takes the place of `network`'s MLP, which becomes the advantage stream."""

    mix: torch.Tensor

    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        actions = int(network.action_space.n)
        value = create_mlp(network.features_dim, 1, network.net_arch, network.activation_fn)
        self.advantage, self.value = network.q_net, nn.Sequential(*value)
        mix = torch.cat([torch.eye(actions) - 1 / actions, torch.ones(1, actions)])
        self.register_buffer("mix", mix, persistent=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.advantage(features), self.value(features)], dim=1) @ self.mix


class CompiledDueling(CompiledNetwork):
    """A compiled `DuelingHead`."""

    def __init__(
        self,
        trunk: list[nn.Module],
        head: DuelingHead,
        parameters: FlatParameters,
        features: Encoder,
    ) -> None:
        super().__init__(parameters, [[*trunk, head.advantage], [*trunk, head.value]], features)
        self._mix = head.mix.numpy()

    def _run(self, inputs: Array, states: Array, places: Array | None, tape: Array) -> Array:
        return np.asarray(super()._run(inputs, states, places, tape) @ self._mix)

    def backward(
        self, tape: CompiledTape, delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        return super().backward(tape, delta @ self._mix.T, weights, inputs)


@torch.no_grad()
def without_streams(model: Any) -> Any:
    """A copy of a dueling DQN that stock SB3 can open: one MLP, twice as wide, with the same Q."""
    widths = [2 * width for width in model.q_net.net_arch]
    plain = copy.copy(model)
    plain.dueling = False
    plain.policy_kwargs = model.policy_kwargs | {"net_arch": widths}
    spaces = model.observation_space, model.action_space
    plain.policy = model.policy_class(*spaces, model.lr_schedule, **plain.policy_kwargs)
    for name in ("q_net", "q_net_target"):
        source, target = getattr(model.policy, name), getattr(plain.policy, name)
        target.features_extractor.load_state_dict(source.features_extractor.state_dict())
        head = source.q_net
        layers = zip(target.q_net[::2], head.advantage[::2], head.value[::2], strict=True)
        for index, (layer, *streams) in enumerate(layers):
            parts = [each.weight for each in streams]
            weight = torch.block_diag(*parts) if index else torch.cat(parts)
            bias = torch.cat([each.bias for each in streams])
            layer.weight.copy_(head.mix.T @ weight if index == len(widths) else weight)
            layer.bias.copy_(bias @ head.mix if index == len(widths) else bias)
    return plain
