"""Collecting experience for the algorithms that learn from a replay buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import (
    ActionNoise,
    NormalActionNoise,
    OrnsteinUhlenbeckActionNoise,
    VectorizedActionNoise,
)
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn, TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.batches import NO_MASKS, Observations, read_masks
from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.accelerated import Accelerated, Binding, Networks
from rlsuite.agents.deep.short_cuts import ShortCuts
from rlsuite.agents.deep.stepping import Infos, Step, step_function, watches_steps
from rlsuite.agents.deep.stock import require_exactly, require_no_overrides
from rlsuite.agents.replay.buffers import READABLE_BUFFERS, Replay
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.networks import Network, NotCompilableError


class ReplayLearner(Accelerated[Networks], OffPolicyAlgorithm):
    """Acts with the first of its networks, and learns from a `Replay`."""

    _unsaved = (*Accelerated._unsaved, "_replay", "_rollout_key")
    _replay: Replay | None = None
    _rollout_key = 0
    _last_obs: Observations
    actor: Any

    def _explore(
        self, network: Network, masks: Array, warming_up: bool, noise: ActionNoise | None
    ) -> tuple[Array, Array]:
        """The actions for the env, and the same as the buffer stores them."""
        raise NotImplementedError

    def _noises(self) -> list[ActionNoise]:
        noise = self.action_noise
        if isinstance(noise, VectorizedActionNoise):
            return [noise, *noise.noises]
        return [] if noise is None else [noise]

    def _helpers(self) -> list[object]:
        return [self.replay_buffer, *self._noises()]

    def _require_stock_collection(self, *aliases: str) -> None:
        """`aliases` name the networks that SB3 keeps on both the model and its policy."""
        require_exactly(self.replay_buffer, *READABLE_BUFFERS)
        for noise in self._noises():
            require_exactly(
                noise, NormalActionNoise, OrnsteinUhlenbeckActionNoise, VectorizedActionNoise
            )
        for name in aliases:
            if getattr(self, name) is not getattr(self.policy, name):
                raise NotCompilableError(f"the model's {name} is not its policy's")
        space = self.action_space
        require_no_overrides(space, ["sample"])
        # Our random actions are spread evenly over a float interval, or counted from 0.
        is_integer_box = isinstance(space, spaces.Box) and np.dtype(space.dtype).kind != "f"
        if is_integer_box or getattr(space, "start", 0) != 0:
            raise NotCompilableError(f"its actions are {space}")

    def _gamma(self) -> float:
        """SB3's n-step buffer discounts by a γ of its own."""
        return float(getattr(self.replay_buffer, "gamma", self.gamma))

    def _new_replay(self) -> Replay:
        return Replay(self.replay_buffer)

    def _current_replay(self) -> Replay:
        if self._replay is None or not self._replay.reads(self.replay_buffer):
            self._replay = self._new_replay()
        return self._replay

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        self._replay = None
        self._rollout_key = 0
        return super()._setup_learn(*args, **kwargs)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        train_freq: TrainFreq,
        replay_buffer: ReplayBuffer,
        action_noise: ActionNoise | None = None,
        learning_starts: int = 0,
        log_interval: int | None = None,
    ) -> RolloutReturn:
        if self._recent_binding().networks is None:
            options = action_noise, learning_starts, log_interval
            return super().collect_rollouts(env, callback, train_freq, replay_buffer, *options)
        by_episode = train_freq.unit is TrainFrequencyUnit.EPISODE
        assert train_freq.frequency > 0, "train_freq must be at least 1."
        assert env.num_envs == 1 or not by_episode, "Training by episode needs a single env."
        if self.use_sde:
            self.actor.reset_noise(env.num_envs)
        callback.on_rollout_start()
        # Unless the model is compiled, and a callback can end that, SB3's methods act and store.
        binding = self._recent_binding()
        watched = watches_steps(callback)
        replay = self._current_replay()
        self._rollout_key = exploration.new_key()
        step = self._step_function(env, binding, watched)
        action_masks = read_masks(env) if self.use_masks else NO_MASKS
        num_collected_steps = num_collected_episodes = 0
        continue_training = True
        while (
            num_collected_episodes if by_episode else num_collected_steps
        ) < train_freq.frequency:
            if self.use_sde and self._noise_is_due(num_collected_steps):
                self.actor.reset_noise(env.num_envs)
            actions, buffer_actions, outcome = self._take_step(
                binding, step, action_masks, learning_starts, action_noise
            )
            new_obs, rewards, dones, infos = outcome
            self.num_timesteps += env.num_envs
            num_collected_steps += 1
            if watched:
                callback.update_locals(locals())
                if not callback.on_step():
                    steps = num_collected_steps * env.num_envs
                    return RolloutReturn(steps, num_collected_episodes, False)
                binding = self._recent_binding()
                idx, done = len(dones) - 1, dones[-1]  # SB3's loop leaves these for callbacks
            if self.use_masks:
                action_masks = read_masks(env)
            ended = self._keep_step(
                replay_buffer, replay, buffer_actions, outcome, action_masks, binding.is_compiled
            )
            if ended:
                num_collected_episodes += len(ended)
                self._count_episodes(ended, action_noise, log_interval)
        callback.on_rollout_end()
        steps = num_collected_steps * env.num_envs
        return RolloutReturn(steps, num_collected_episodes, continue_training)

    def _step_function(
        self, env: VecEnv, binding: Binding[Networks], watched: bool
    ) -> Callable[[Array], Step]:
        if self.use_masks or not self._unobserved:
            return step_function(
                env, watched=watched, is_compiled=binding.is_compiled, final_masks=self.use_masks
            )
        found: ShortCuts | None = binding.short_cuts
        if found is None or found.env is not env:
            binding.short_cuts = found = ShortCuts(env)
        return found.step

    def _take_step(
        self,
        binding: Binding[Networks],
        step: Callable[[Array], Step],
        masks: Array,
        learning_starts: int,
        noise: ActionNoise | None,
    ) -> tuple[Array, Array, Step]:
        """The actions for the env, the same as the buffer stores them, and what came of them."""
        if binding.is_compiled and binding.actor:
            warming_up = self.num_timesteps < learning_starts
            actions, stored = self._explore(binding.actor, masks, warming_up, noise)
        else:
            actions, stored = self._sample_action(learning_starts, noise, self.n_envs)
            _require_legal(actions, masks)
        return actions, stored, step(actions)

    def _keep_step(
        self,
        buffer: ReplayBuffer,
        replay: Replay,
        actions: Array,
        outcome: Step,
        masks: Array,
        is_stock: bool,
        /,
    ) -> list[int]:
        """Store and count a step, after which `masks` hold. Returns the copies that it ended.

        Unless the model `is_stock`, each of SB3's methods for this is called.
        """
        new_obs, rewards, dones, infos = outcome
        ended: list[int] = dones.nonzero()[0].tolist()
        self._record_episodes(infos, dones, bool(ended) or not is_stock)
        row = buffer.pos
        if is_stock and not (buffer.optimize_memory_usage or isinstance(new_obs, dict)):
            self._store(buffer, actions, outcome, ended)
        else:
            self._store_transition(buffer, actions, new_obs, rewards, dones, infos)
        if replay.annotates:
            replay.annotate_since(row, _next_masks(masks, infos, ended))
        self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
        self._on_step()
        return ended

    def _store(self, buffer: ReplayBuffer, actions: Array, outcome: Step, ended: list[int]) -> None:
        """`_store_transition` without its copies. As there, nothing is stored normalised."""
        seen, rewards, dones, infos = outcome
        if (normalizer := self._vec_normalize_env) is None:
            last, new_obs = np.asarray(self._last_obs), seen
            self._last_original_obs = last
        else:
            last, rewards = np.asarray(self._last_original_obs), normalizer.get_original_reward()
            self._last_original_obs = new_obs = np.asarray(normalizer.get_original_obs())
        row = buffer.pos
        buffer.observations[row] = last if new_obs.ndim > 1 else last[:, None]
        buffer.next_observations[row] = new_obs if new_obs.ndim > 1 else new_obs[:, None]
        buffer.actions[row] = actions.reshape(len(actions), -1)
        buffer.rewards[row] = rewards
        buffer.dones[row] = dones
        buffer.timeouts[row].fill(0)
        for index in ended:
            if (final := infos[index].get("terminal_observation")) is not None:
                final = final if normalizer is None else normalizer.unnormalize_obs(final)
                buffer.next_observations[row, index] = final
            if buffer.handle_timeout_termination and infos[index].get("TimeLimit.truncated"):
                buffer.timeouts[row, index] = 1
        buffer.pos = (row + 1) % buffer.buffer_size
        buffer.full = buffer.full or buffer.pos == 0
        self._last_obs = seen

    def _count_episodes(
        self, ended: list[int], noise: ActionNoise | None, log_interval: int | None
    ) -> None:
        for index in ended:
            if noise is not None:
                noise.reset(**({"indices": [index]} if self.n_envs > 1 else {}))
            self._episode_num += 1
            if log_interval is not None and self._episode_num % log_interval == 0:
                self.dump_logs()


def _require_legal(actions: Array, masks: Array) -> None:
    if len(masks) and not masks[np.arange(len(masks)), np.ravel(actions)].all():
        raise InputError(
            "use_masks is on, but an overridden _sample_action, predict or action_space.sample "
            "chose an action that the masks forbid."
        )


def _next_masks(masks: Array, infos: Infos, ended: list[int]) -> Array:
    """The masks of the states reached. Where an episode ended, `masks` has the next one's.

    The env may report the lost mask as `info["action_mask"]`. Otherwise no action is marked.
    """
    if ended and len(masks):
        masks = np.array(masks)
        for index in ended:
            masks[index] = infos[index].get("action_mask", False)
    return masks
