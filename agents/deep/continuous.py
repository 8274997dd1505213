"""What DDPG, TD3, SAC and TQC share: critics of an observation and an action, and exploration."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.noise import ActionNoise

from rlsuite.agents.batches import Observations
from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.accelerated import Networks
from rlsuite.agents.deep.features import Features
from rlsuite.agents.deep.off_policy import ReplayLearner
from rlsuite.agents.deep.stock import require_exactly
from rlsuite.core.kernels import Array
from rlsuite.networks import Network
from rlsuite.networks.compiled.network import CompiledNetwork
from rlsuite.networks.compiled.parameters import FlatOptimizer, FlatParameters

Acting = Literal["greedy", "sample", "explore"]
"""`explore` is `sample` with the random numbers of a rollout."""


class Critics(NamedTuple):
    """`judge` is the part of `online` that the actor learns from."""

    online: CompiledNetwork
    judge: CompiledNetwork
    target: CompiledNetwork
    optimizer: FlatOptimizer


class _Question(NamedTuple):
    critics: Critics
    inputs: Array
    delta: Array


class ContinuousLearner(ReplayLearner[Networks]):
    """Its actor's actions are scaled to [−1, 1]."""

    _unsaved = (*ReplayLearner._unsaved, "_features", "_last_question")
    _features: Features
    _last_question: _Question | None = None
    """What the actor asked of the critics, if the last update was the actor's."""
    critic: Any
    critic_target: Any

    def _choose(self, actor: Network, observations: Observations, how: Acting) -> Array:
        """Actions [N, D]."""
        raise NotImplementedError

    def _compile_critics(self, kind: type, outputs: int, judges: int | None = None) -> Critics:
        """Each critic has that many `outputs`. The actor learns from the first `judges`, or all."""
        self._last_question = None
        networks = []
        for critic in (self.critic, self.critic_target):
            require_exactly(critic, kind)
            width = Features.of(critic).width + spaces.flatdim(self.action_space)
            network = CompiledNetwork(FlatParameters(critic), critic.q_networks)
            network.require_shape(width, outputs * len(self.critic.q_networks))
            networks.append(network)
        online, target = networks
        online.parameters.require_layout_of(target.parameters)
        judge = CompiledNetwork(online.parameters, self.critic.q_networks[:judges])
        optimizer = FlatOptimizer(online.parameters, self.critic.optimizer)
        return Critics(online, judge, target, optimizer)

    def _critic_input(self, observations: Observations, actions: Array) -> Array:
        return np.concatenate([self._features(observations), actions], axis=1, dtype=np.float32)

    def _ask_critics(
        self,
        critics: Critics,
        observations: Observations,
        actions: Array,
        loss: Callable[[Array], tuple[Array, float]],
    ) -> tuple[Array, float]:
        """∂loss/∂action and the loss. `loss` gives its δ and its value from the judge's outputs."""
        inputs = self._critic_input(observations, actions)
        q, tape = critics.judge.forward(inputs)
        delta, value = loss(q)
        self._last_question = _Question(critics, inputs, delta)
        at_input = critics.judge.backward(tape, delta, weights=False, inputs=True)
        return np.ascontiguousarray(at_input[:, -actions.shape[1] :]), value

    def _show_gradients(self) -> None:
        """In SB3 the actor's loss also leaves its gradient on the critics that judged it."""
        super()._show_gradients()
        if self._last_question is None:
            return
        critics, inputs, delta = self._last_question
        self._last_question = None
        parameters = critics.online.parameters
        if parameters.is_current() and critics.optimizer.is_current():
            _, tape = critics.judge.forward(inputs)
            parameters.gradients.fill(0)
            critics.judge.backward(tape, delta)
            for tensor, extra in parameters.views(parameters.gradient()).items():
                if tensor.grad is not None:
                    tensor.grad += extra

    def _shaped(self, actions: Array) -> Array:
        return actions.reshape(-1, *self.action_space.shape or ())

    def _explore(
        self, network: Network, masks: Array, warming_up: bool, noise: ActionNoise | None
    ) -> tuple[Array, Array]:
        if warming_up and not (self.use_sde and self.use_sde_at_warmup):
            shape = self.n_envs, *(self.action_space.shape or ())
            chances = exploration.uniforms(shape, self._rollout_key, self.num_timesteps)
            scaled = (2 * chances - 1).astype(np.float32)
        else:
            scaled = self._shaped(self._choose(network, self._last_obs, "explore"))
        if noise is not None:
            scaled = (scaled + noise()).clip(-1, 1)
        return self.policy.unscale_action(scaled), scaled

    def predict(
        self,
        observation: Observations,
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        if (actor := self._bind(acting_only=True).actor) is None:
            return super().predict(observation, state, episode_start, deterministic)
        batch, vectorized = self._as_batch(observation)
        scaled = self._choose(actor, batch, "greedy" if deterministic else "sample")
        actions = self.policy.unscale_action(self._shaped(scaled))
        return actions if vectorized else actions.squeeze(axis=0), state
