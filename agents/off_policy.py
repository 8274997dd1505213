"""Collecting experience for DQN, DDPG and TD3."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutReturn, TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.accelerated import Accelerated, Networks
from rlsuite.agents.batches import NO_MASKS, read_masks
from rlsuite.agents.replay import Replay
from rlsuite.agents.stepping import step_function, watches_steps
from rlsuite.envs.kernels import Array


class ReplayLearner(Accelerated[Networks], OffPolicyAlgorithm):
    """Acts with the first of its networks, and learns from a `Replay`."""

    _replay: Replay | None = None

    def _explore(
        self, network: Any, masks: Array, warming_up: bool, noise: ActionNoise | None
    ) -> tuple[Array, Array]:
        """The actions for the env, and the same as the buffer stores them."""
        raise NotImplementedError

    def _new_replay(self) -> Replay:
        return Replay(self.replay_buffer)

    def _current_replay(self) -> Replay:
        if self._replay is None or self._replay.buffer is not self.replay_buffer:
            self._replay = self._new_replay()
        return self._replay

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        self._replay = None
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
        # Between `train`, which checks the binding, and here, only a callback could move weights.
        watched = watches_steps(callback)
        binding = self._binding if self._binding and not watched else self._bind()
        if (networks := binding.networks) is None:
            return super().collect_rollouts(
                env,
                callback,
                train_freq,
                replay_buffer,
                action_noise,
                learning_starts,
                log_interval,
            )
        by_episode = train_freq.unit is TrainFrequencyUnit.EPISODE
        assert train_freq.frequency > 0, "train_freq must be at least 1."
        assert env.num_envs == 1 or not by_episode, "Training by episode needs a single env."
        callback.on_rollout_start()
        replay, step = self._current_replay(), step_function(env, watched)
        action_masks = read_masks(env) if self.use_masks else NO_MASKS
        num_collected_steps = num_collected_episodes = 0
        while (
            num_collected_episodes if by_episode else num_collected_steps
        ) < train_freq.frequency:
            actions, buffer_actions = self._explore(
                networks[0], action_masks, self.num_timesteps < learning_starts, action_noise
            )
            new_obs, rewards, dones, infos = step(actions)
            self.num_timesteps += env.num_envs
            num_collected_steps += 1
            if watched:
                callback.update_locals(locals())
                if not callback.on_step():
                    steps = num_collected_steps * env.num_envs
                    return RolloutReturn(steps, num_collected_episodes, False)
                networks = self._bind().networks
            ended = dones.nonzero()[0].tolist()
            self._store(replay_buffer, buffer_actions, new_obs, rewards, dones, infos, ended)
            if self.use_masks:
                action_masks = read_masks(env)
            if replay.annotates:
                replay.annotate_newest(next_masks(action_masks, infos, ended))
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            self._on_step()
            if ended:
                num_collected_episodes += len(ended)
                self._end_episodes(infos, ended, action_noise, log_interval)
        callback.on_rollout_end()
        return RolloutReturn(num_collected_steps * env.num_envs, num_collected_episodes, True)

    def _store(
        self,
        buffer: ReplayBuffer,
        actions: Array,
        new_obs: Any,
        rewards: Array,
        dones: Array,
        infos: list[dict[str, Any]],
        ended: list[int],
    ) -> None:
        """`_store_transition`, without its copies where the observations are stored as they are."""
        if self._vec_normalize_env or isinstance(new_obs, dict) or buffer.optimize_memory_usage:
            self._store_transition(buffer, actions, new_obs, rewards, dones, infos)
            return
        last: Any = self._last_obs
        row, shaped = buffer.pos, new_obs.ndim > 1
        buffer.observations[row] = last if shaped else last[:, None]
        buffer.next_observations[row] = new_obs if shaped else new_obs[:, None]
        buffer.actions[row] = actions.reshape(len(actions), -1)
        buffer.rewards[row], buffer.dones[row] = rewards, dones
        buffer.timeouts[row].fill(0)
        for index in ended:
            if (final := infos[index].get("terminal_observation")) is not None:
                buffer.next_observations[row, index] = final
            if buffer.handle_timeout_termination and infos[index].get("TimeLimit.truncated"):
                buffer.timeouts[row, index] = 1
        buffer.pos = (row + 1) % buffer.buffer_size
        buffer.full = buffer.full or buffer.pos == 0
        self._last_original_obs, self._last_obs = last, new_obs

    def _end_episodes(
        self,
        infos: list[dict[str, Any]],
        ended: list[int],
        noise: Any,
        log_interval: int | None,
    ) -> None:
        self._record_episodes(infos, ended)
        if noise is not None:
            noise.reset(**({"indices": ended} if self.n_envs > 1 else {}))
        for _ in ended:
            self._episode_num += 1
            if log_interval is not None and self._episode_num % log_interval == 0:
                self.dump_logs()


def next_masks(masks: Array, infos: list[dict[str, Any]], ended: list[int]) -> Array:
    """The masks of the states reached. Where an episode ended, `masks` has the next one's.

    The env may report the lost mask as `info["action_mask"]`. Otherwise no action is marked.
    """
    if ended and len(masks):
        masks = np.array(masks)
        for index in ended:
            masks[index] = infos[index].get("action_mask", False)
    return masks
