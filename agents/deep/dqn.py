"""Deep Q-learning (Mnih et al. 2015), with its later improvements as switches."""

from typing import Any, Literal

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.dqn.policies import DQNPolicy, MultiInputPolicy, QNetwork

from rlsuite.agents.batches import Observations, as_masks, length_of, read_masks
from rlsuite.agents.deep import exploration, stock
from rlsuite.agents.deep.accelerated import extends
from rlsuite.agents.deep.dueling import CompiledDueling, DuelingHead
from rlsuite.agents.deep.value_based import QNetworks, ValueLearner, trunk_and_features
from rlsuite.agents.losses.temporal_difference import q_learning_delta
from rlsuite.agents.replay.buffers import READABLE_BUFFERS, Replay
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, NotCompilableError, update
from rlsuite.networks.autograd import TorchNetwork, TorchOptimizer
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters


def _torch_q(network: QNetwork) -> Network:
    return TorchNetwork(network, network, network.set_training_mode)


def _compile_q(network: QNetwork) -> CompiledNetwork:
    trunk, features = trunk_and_features(network, QNetwork)
    head: torch.nn.Module = network.q_net
    actions = int(network.action_space.n)
    if type(head) is DuelingHead:
        dueling = CompiledDueling(trunk, head, FlatParameters(network), features)
        dueling.require_shape(features.width, actions + 1)
        return dueling
    compiled = CompiledNetwork(FlatParameters(network), [[*trunk, head]], features)
    compiled.require_shape(features.width, actions)
    return compiled


class DQN(ValueLearner, sb3.DQN):
    """SB3's DQN, compiled for MLP policies on a CPU. SB3's `n_steps` works with every switch.

    Args:
        double_q: Choose the next action with the online network, and value it with the target.
        dueling: Learn a state's value and its actions' advantages in two streams.
        prioritized_replay: Replay a transition in proportion to |TD error|^`priority_alpha`.
        priority_beta: The exponent of the importance weights at first. It ends at 1.
        loss: `huber`, as in SB3, or `mse`.
        use_masks: Explore, act and bootstrap only over the env's `action_masks()`.
        explore_per_env: Toss the ε coin for each env, where SB3 tosses one for all. By default
            our loops do so, and the `sb3` path does as SB3 does.
    """

    @extends(sb3.DQN.__init__)
    def __init__(
        self,
        *args: Any,
        double_q: bool = False,
        dueling: bool = False,
        prioritized_replay: bool = False,
        priority_alpha: float = 0.6,
        priority_beta: float = 0.4,
        loss: Literal["huber", "mse"] = "huber",
        use_masks: bool = False,
        explore_per_env: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if loss not in ("huber", "mse"):
            raise InputError(f"loss: expected 'huber' or 'mse', not {loss!r}.")
        if not (0 <= priority_alpha <= 1 and 0 <= priority_beta <= 1):
            raise InputError("priority_alpha and priority_beta must be from 0 to 1.")
        self.double_q = double_q
        self.dueling = dueling
        self.prioritized_replay = prioritized_replay
        self.priority_alpha = priority_alpha
        self.priority_beta = priority_beta
        self.loss = loss
        self.use_masks = use_masks
        self.explore_per_env = explore_per_env
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        if self._needs_our_update() and type(self.replay_buffer) not in READABLE_BUFFERS:
            raise InputError("DQN's switches do not work with a custom replay_buffer_class.")
        if self.prioritized_replay and self.optimize_memory_usage:
            raise InputError("prioritized_replay does not work with optimize_memory_usage.")
        if self._needs_our_update():
            self._current_replay()  # adds masks and priorities to the buffer, for any checkpoint
        if self.dueling:
            policy: Any = self.policy
            for network in (policy.q_net, policy.q_net_target):
                network.q_net = DuelingHead(network).to(self.device)
            self.q_net_target.load_state_dict(self.q_net.state_dict())
            policy.optimizer = policy.optimizer_class(
                self.q_net.parameters(), lr=self.lr_schedule(1), **policy.optimizer_kwargs
            )

    def _needs_our_update(self) -> bool:
        return self.double_q or self.prioritized_replay or self.use_masks or self.loss != "huber"

    def _compile(self) -> QNetworks:
        # These come first, so that a reason names the extractor and not its policy.
        online, target = _compile_q(self.q_net), _compile_q(self.q_net_target)
        stock.require_exactly(self.policy, DQNPolicy, MultiInputPolicy)
        self._require_stock_collection("q_net", "q_net_target")
        online.parameters.require_layout_of(target.parameters)
        return QNetworks(online, target, FlatOptimizer(online.parameters, self.policy.optimizer))

    def _wrap_torch(self) -> QNetworks | None:
        if not self._needs_our_update():
            return None
        try:
            stock.require_exactly(self.replay_buffer, *READABLE_BUFFERS)
            stock.require_no_overrides(self.replay_buffer, ("sample", "_get_samples"))
        except NotCompilableError as reason:
            raise InputError(f"DQN's switches do not work here, because {reason}.") from None
        optimizer = TorchOptimizer(self.policy.optimizer, self.q_net)
        return QNetworks(_torch_q(self.q_net), _torch_q(self.q_net_target), optimizer)

    def _new_replay(self) -> Replay:
        masked_actions = int(self.q_net.action_space.n) if self.use_masks else 0
        return Replay(self.replay_buffer, masked_actions, self.prioritized_replay)

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        if not self.use_masks:
            return super()._sample_action(learning_starts, action_noise, n_envs)
        assert self.env is not None
        masks = read_masks(self.env)
        warming_up = self.num_timesteps < learning_starts
        if not warming_up and any(stock.overrides(self, ["predict"])):
            actions = self.predict(self._last_obs, deterministic=False, action_masks=masks)[0]
        else:
            epsilon = 1.0 if warming_up else float(self.exploration_rate)
            actions = self._choose_by_torch(self._last_obs, masks, epsilon, self._rollout_key)
        return actions, actions

    def _choose_by_torch(
        self, observations: Observations, masks: Array | None, epsilon: float, key: int
    ) -> Array:
        """`_choose` for an uncompiled model, whose action space may have its own `sample`."""
        for part in (self.policy, self.q_net):
            for name, _ in stock.overrides(part, ("predict", "_predict")):
                raise InputError(
                    f"Masks do not work with this policy, because {type(part).__name__}.{name} "
                    "is overridden."
                )
        q = _torch_q(self.q_net).infer(observations)
        masks = as_masks(masks, *q.shape)
        if not any(stock.overrides(self.action_space, ["sample"])):
            return self._choose(q, masks, epsilon, key)
        actions = self._choose(q, masks, 0.0, key)
        for row in self._exploring_rows(len(q), epsilon, key):
            actions[row] = self.action_space.sample(mask=masks[row].astype(np.int8))
        return actions

    def _exploring_rows(self, rows: int, epsilon: float, key: int) -> Array:
        coins = exploration.uniforms((rows, 1), key, self.num_timesteps)[:, 0]
        if self.explore_per_env is False:
            coins.fill(coins[0])
        return np.flatnonzero(coins < epsilon)

    def predict(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """As in SB3. `action_masks` keeps the choice to the legal actions."""
        binding = self._bind(acting_only=True)
        if not binding.is_compiled and action_masks is None:
            return self._predict_by_policy(observation, state, episode_start, deterministic)
        batch, vectorized = self._as_batch(observation)
        epsilon, key = self._chance_to_explore(deterministic)
        if binding.is_compiled and binding.actor:
            q = binding.actor.infer(batch)
            actions = self._choose(q, as_masks(action_masks, *q.shape), epsilon, key)
        else:
            actions = self._choose_by_torch(batch, action_masks, epsilon, key)
        return actions if vectorized else actions.squeeze(axis=0), state

    def _predict_by_policy(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None,
        episode_start: Array | None,
        deterministic: bool,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """SB3's `predict`, with a coin for each row if there are several and that is asked for."""
        per_env = self._needs_our_update() if self.explore_per_env is None else self.explore_per_env
        if deterministic or not per_env or self._rows_in(observation) == 1:
            return super().predict(observation, state, episode_start, deterministic)
        actions, state = self.policy.predict(observation, state, episode_start, deterministic)
        for row in self._exploring_rows(len(actions), self.exploration_rate, exploration.new_key()):
            actions[row] = self.action_space.sample()
        return actions, state

    def _rows_in(self, observation: Observations) -> int:
        return length_of(observation) if self.policy.is_vectorized_observation(observation) else 1

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if gradient_steps < 1 or (networks := self._networks()) is None:
            super().train(gradient_steps, batch_size)
            return
        online, target, optimizer = networks
        replay = self._current_replay()
        self._update_learning_rate(self.policy.optimizer)
        gamma = self._gamma()
        total_loss = 0.0
        beta = None
        if self.prioritized_replay:
            beta = 1 - (1 - self.priority_beta) * max(self._current_progress_remaining, 0.0)
        for batch, next_q in self._valued_batches(target, gradient_steps, batch_size, beta):
            chooser_q = online.infer(batch.next_observations) if self.double_q else next_q
            q, tape = online.forward(batch.observations)
            delta, errors, loss = q_learning_delta(
                q,
                batch.actions,
                batch.rewards,
                batch.discounts,
                gamma,
                next_q,
                chooser_q,
                batch.next_masks,
                batch.weights,
                self.loss == "huber",
            )
            update(online, optimizer, tape, delta, self.max_grad_norm)
            replay.reprioritize(batch.indices, errors, self.priority_alpha)
            total_loss += loss
        self._finish_updates(gradient_steps, total_loss)
