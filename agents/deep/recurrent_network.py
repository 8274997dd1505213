"""sb3-contrib's recurrent policy as one `Network`: its LSTMs, and a head on each.

A memory is laid out as in `networks.compiled.lstm`, with the actor's LSTM first.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.utils import obs_as_tensor
from torch.nn.utils import rnn

from rlsuite.agents.batches import Observations
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.state_dependent import StateDependentNetwork
from rlsuite.core.kernels import Array
from rlsuite.networks import Tape
from rlsuite.networks.compiled.lstm import CompiledLSTM
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import Compiled


class Sequences(NamedTuple):
    """Steps of episodes, end to end. Each sequence begins at one of `firsts`, with its `memory`."""

    observations: Observations
    firsts: Array
    memory: Array


class RecurrentNetwork(Compiled):
    """Its outputs are those of `actor`, which reads the actor's LSTM, and then the value.

    The critic reads an LSTM of its own, or the actor's without training it, or the observation.
    """

    def __init__(
        self,
        policy: RecurrentActorCriticPolicy,
        actor: CompiledNetwork | StateDependentNetwork,
        features: Features,
    ) -> None:
        parameters = actor.parameters
        super().__init__(parameters, [])
        self._features, self._actor = features, actor
        lstms = [policy.lstm_actor, *filter(None, [policy.lstm_critic])]
        self.lstms = len(lstms)
        self._lstms = CompiledLSTM(parameters, lstms, features.width)
        self._actors_lstm = CompiledLSTM(parameters, lstms[:1], features.width)
        self._critic_remembers = self.lstms == 2 or policy.shared_lstm
        layers: list[Any] = [] if self._critic_remembers else [policy.critic]
        layers += [policy.mlp_extractor.value_net, policy.value_net]
        self._critic = CompiledNetwork(parameters, [layers])
        self._critic.require_shape(
            self._lstms.size if self._critic_remembers else features.width, 1
        )

    def _for_critic(self, inputs: Array, hidden: Array) -> Array:
        return hidden[-1] if self._critic_remembers else inputs

    def step(self, observations: Observations, memory: Array) -> tuple[Array, Array]:
        """The outputs and the next memory, for one step of each episode."""
        inputs = self._features(observations)
        hidden, memory = self._lstms.step(inputs, memory)
        values = self._critic.infer(self._for_critic(inputs, hidden))
        return np.concatenate([self._actor.infer(hidden[0]), values], axis=1), memory

    def actor_step(self, observations: Observations, memory: Array) -> tuple[Array, Array]:
        """The same without the critic."""
        hidden, memory = self._actors_lstm.step(self._features(observations), memory)
        return self._actor.infer(hidden[0]), memory

    def infer(self, batch: Sequences) -> Array:
        return self.forward(batch)[0]

    def forward(self, batch: Sequences) -> tuple[Array, Tape]:
        inputs = self._features(batch.observations)
        hidden, lstm_tape = self._lstms.forward(inputs, batch.firsts, batch.memory)
        outputs, actor_tape = self._actor.forward(hidden[0])
        values, critic_tape = self._critic.forward(self._for_critic(inputs, hidden))
        return np.concatenate([outputs, values], axis=1), (lstm_tape, actor_tape, critic_tape)

    def backward(
        self, tape: Tape, delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        assert (weights, inputs) == (True, False), "An LSTM gives only its weights' gradients."
        lstm_tape, actor_tape, critic_tape = tape
        errors = [
            self._actor.backward(actor_tape, delta[:, :-1].copy(), inputs=True),
            self._critic.backward(critic_tape, delta[:, -1:].copy(), inputs=self.lstms == 2),
        ]
        self._lstms.backward(lstm_tape, np.array(errors[: self.lstms]))
        return np.empty((0, 0), np.float32)


class TorchRecurrentNetwork:
    """The same on the policy's own modules, for masks where the policy cannot be compiled."""

    def __init__(self, policy: RecurrentActorCriticPolicy) -> None:
        self._policy = policy
        self._modules = [policy.lstm_actor, *filter(None, [policy.lstm_critic])]
        self.lstms = len(self._modules)

    def _run(self, batch: Sequences, training: bool) -> tuple[torch.Tensor, Array]:
        """The outputs and the last memory. A memory of the actor's alone gives no values."""
        policy, device = self._policy, self._policy.device
        policy.set_training_mode(training)
        with torch.set_grad_enabled(training):
            features: Any = policy.extract_features(obs_as_tensor(batch.observations, device))
            inputs = [features] * 2 if policy.share_features_extractor else features
            lengths = np.diff(batch.firsts, append=len(inputs[0])).tolist()
            hidden, memory = [], []
            for lstm, seen, first in zip(self._modules, inputs, batch.memory, strict=False):
                halves = torch.tensor(first, device=device).unbind(1)
                packed = rnn.pack_sequence(seen.split(lengths), enforce_sorted=False)
                packed, last = lstm(packed, tuple(half.contiguous() for half in halves))
                hidden.append(torch.cat(rnn.unpack_sequence(packed)))
                memory.append(torch.stack(last, dim=1).detach().cpu().numpy())
            outputs = [policy.action_net(policy.mlp_extractor.forward_actor(hidden[0]))]
            if len(hidden) == self.lstms:
                for_critic = hidden[-1] if self.lstms == 2 else hidden[0].detach()
                if policy.critic is not None:
                    for_critic = policy.critic(inputs[1])
                outputs.append(policy.value_net(policy.mlp_extractor.forward_critic(for_critic)))
            return torch.cat(outputs, dim=1), np.array(memory)

    def step(self, observations: Observations, memory: Array) -> tuple[Array, Array]:
        batch = Sequences(observations, np.arange(memory.shape[3]), memory)
        outputs, memory = self._run(batch, training=False)
        return outputs.cpu().numpy(), memory

    actor_step = step

    def infer(self, batch: Sequences) -> Array:
        return self._run(batch, training=False)[0].cpu().numpy()

    def forward(self, batch: Sequences) -> tuple[Array, torch.Tensor]:
        outputs, _ = self._run(batch, training=True)
        return outputs.detach().cpu().numpy(), outputs

    def backward(
        self, tape: torch.Tensor, delta: Array, weights: bool = True, inputs: bool = False
    ) -> Array:
        assert (weights, inputs) == (True, False), "An LSTM gives only its weights' gradients."
        torch.autograd.backward(tape, torch.as_tensor(delta, device=tape.device))
        return np.empty((0, 0), np.float32)
