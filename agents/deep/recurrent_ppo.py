"""PPO with an LSTM, on sb3-contrib's policies and rollout buffers."""

from functools import partial
from typing import Any

import numpy as np
import sb3_contrib
import torch
from sb3_contrib.common.recurrent import buffers, policies
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import obs_as_tensor

from rlsuite.agents.batches import Observations, length_of, take_rows
from rlsuite.agents.deep import stock
from rlsuite.agents.deep.accelerated import extends
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.on_policy import Rollout
from rlsuite.agents.deep.ppo import ProximalLearner
from rlsuite.agents.deep.recurrent_network import RecurrentNetwork, Sequences, TorchRecurrentNetwork
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, NotCompilableError, Optimizer
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters

_STORED = (("hidden_states_pi", "cell_states_pi"), ("hidden_states_vf", "cell_states_vf"))
"""The rollout buffer's names for the memory of the actor and of the critic."""


def _as_memory(halves: Any, starts: Array) -> Array:
    """From [LSTMs][hidden, cell][layers, N, H]. It is wiped where an episode `starts`."""
    memory = np.array(halves, np.float32).swapaxes(1, 2)
    if starts.any():
        memory *= 1 - starts.astype(np.float32).reshape(-1, 1)
    return memory


class RecurrentPPO(ProximalLearner, sb3_contrib.RecurrentPPO):
    """sb3-contrib's RecurrentPPO, compiled for MLP policies on a CPU.

    Args:
        use_masks: Choose only among the actions that the env's `action_masks()` allows.
    """

    _unsaved = (*ProximalLearner._unsaved, "_next_lstm_states")
    _stock_policies = (
        policies.RecurrentActorCriticPolicy,
        policies.RecurrentMultiInputActorCriticPolicy,
    )
    _stock_buffers = (buffers.RecurrentRolloutBuffer, buffers.RecurrentDictRolloutBuffer)
    policy: policies.RecurrentActorCriticPolicy
    _last_lstm_states: Any
    _next_lstm_states: Any = None
    """Those after the observations that were last acted on."""

    @extends(sb3_contrib.RecurrentPPO.__init__)
    def __init__(self, *args: Any, use_masks: bool = False, **kwargs: Any) -> None:
        self.use_masks = use_masks
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        self._next_lstm_states = None

    def _compile(self) -> tuple[Network, Optimizer]:
        policy = self.policy
        features = Features.of(policy)  # first, so that the reason names an extractor
        self._require_stock_parts()
        # The parent's rollouts clip such actions, where SB3's stretch them.
        if policy.squash_output:
            raise NotCompilableError("it uses squash_output")
        parameters = FlatParameters(policy)
        actor = self._compile_actor(parameters, [policy.mlp_extractor.policy_net], [], None)
        actor.require_shape(policy.lstm_actor.hidden_size, self._distribution.columns)
        network = RecurrentNetwork(policy, actor, features)
        return network, FlatOptimizer(parameters, policy.optimizer)

    def _torch_network(self) -> Network:
        if any(stock.overrides(self.policy, ["_process_sequence"])):
            raise NotCompilableError("its _process_sequence is overridden")
        return TorchRecurrentNetwork(self.policy)

    def predict(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """As in sb3-contrib. `action_masks` keeps a discrete choice to the legal actions."""
        network: Any = self._network_for_predict(action_masks)
        parent = partial(sb3_contrib.RecurrentPPO.predict, self, observation, state, episode_start)
        if network is None:
            return parent(deterministic)
        batch, vectorized = self._as_batch(observation)
        if action_masks is None and state is not None and np.shape(state[0])[1] != length_of(batch):
            return parent(deterministic)  # which takes the rows for steps of fewer episodes
        if state is None:
            layers, _, size = self.policy.lstm_hidden_state_shape
            state = (np.zeros((layers, length_of(batch), size)),) * 2
        starts = np.asarray(False if episode_start is None else episode_start)
        outputs, memory = network.actor_step(batch, _as_memory([state], starts))
        actions = self._choose(outputs, action_masks, deterministic)
        hidden, cell = memory[0].swapaxes(0, 1)
        return actions if vectorized else actions.squeeze(axis=0), (hidden, cell)

    def _step(
        self, network: Any, observations: Observations, states: RNNStates, starts: Array
    ) -> tuple[Array, Array]:
        halves = [[half.cpu().numpy() for half in each] for each in states[: network.lstms]]
        outputs, memory = network.step(observations, _as_memory(halves, starts))
        return outputs, memory

    def _outputs(self, network: Network) -> Array:
        starts = self._last_episode_starts
        outputs, memory = self._step(network, self._last_obs, self._last_lstm_states, starts)
        pairs = [
            tuple(torch.from_numpy(half).to(self.device) for half in each.swapaxes(0, 1))
            for each in memory
        ]
        self._next_lstm_states = RNNStates(pairs[0], pairs[-1])
        return outputs

    def _starts_as_tensor(self, starts: Array) -> torch.Tensor:
        return torch.tensor(starts, dtype=torch.float32, device=self.device)

    def _call_policy(self, seen: PyTorchObs, masks: Array) -> tuple[torch.Tensor, ...]:
        starts = self._starts_as_tensor(self._last_episode_starts)
        *outcome, self._next_lstm_states = self.policy(seen, self._last_lstm_states, starts)
        return tuple(outcome)

    def _values(
        self, network: Network | None, observations: Observations, cut: list[int] | None = None
    ) -> Array:
        states, starts = self._next_lstm_states, self._last_episode_starts
        if cut is not None:
            states = RNNStates(*(tuple(half[:, cut] for half in each) for each in states))
            starts = np.zeros(len(cut), bool)
        if network is not None:
            return self._step(network, observations, states, starts)[0][:, -1].copy()
        seen: Any = obs_as_tensor(observations, self.device)
        with torch.no_grad():
            values = self.policy.predict_values(seen, states.vf, self._starts_as_tensor(starts))
        return values.cpu().numpy().ravel()

    def _as_tensors(
        self, observations: Observations, values: Array, log_probs: Array
    ) -> dict[str, object]:
        return super()._as_tensors(observations, values, log_probs) | {
            "lstm_states": self._next_lstm_states,
            "episode_starts": self._starts_as_tensor(self._last_episode_starts),
        }

    def _store(self, buffer: Any, row: int, *step: Array) -> None:
        super()._store(buffer, row, *step)
        for names, halves in zip(_STORED, self._last_lstm_states, strict=True):
            for name, half in zip(names, halves, strict=True):
                getattr(buffer, name)[row] = half.numpy()
        self._last_lstm_states = self._next_lstm_states

    def _add(self, buffer: Any, masks: Array, *step: Array) -> None:
        super()._add(buffer, masks, *step)
        self._last_lstm_states = self._next_lstm_states

    def _more_for_buffer(self, masks: Array) -> dict[str, object]:
        return {"lstm_states": self._last_lstm_states}

    def _order(self, count: int) -> Array:
        """Steps stay in their order, but begin at a random one."""
        return np.roll(np.arange(count), -np.random.randint(count))

    def _inputs(self, network: Any, rollout: Rollout, rows: Array) -> Sequences:
        buffer: Any = self.rollout_buffer
        copies, steps = np.divmod(rows, buffer.buffer_size)
        # The buffer goes by step and env until its `get` has flattened it.
        if buffer.generator_ready:
            starts = buffer.episode_starts[rows].ravel()
        else:
            starts = buffer.episode_starts[steps, copies]
        begins = (starts != 0) | (steps == 0)
        begins[0] = True
        firsts = np.flatnonzero(begins)
        where: Any = rows[firsts]
        if not buffer.generator_ready:
            where = steps[firsts], slice(None), copies[firsts]
        halves = [
            [getattr(buffer, name)[where].swapaxes(0, 1) for name in names]
            for names in _STORED[: network.lstms]
        ]
        memory = _as_memory(halves, starts[firsts])
        return Sequences(take_rows(rollout.observations, rows), firsts, memory)
