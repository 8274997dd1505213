"""Collecting rollouts for A2C and the three kinds of PPO."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from rlsuite.agents.batches import NO_MASKS, Observations, length_of, read_masks, stack
from rlsuite.agents.deep.actor_critic import ActorCritic
from rlsuite.agents.deep.exploration import rollout_noise
from rlsuite.agents.deep.short_cuts import ShortCuts
from rlsuite.agents.deep.stepping import Step, cut_short, step_function, watches_steps
from rlsuite.agents.losses import policy_gradient
from rlsuite.core.kernels import Array
from rlsuite.networks import Network

_WORTH_FUSING = 2000
"""Steps of each copy. A shorter run would spend longer on compiling the loop than it could save."""


class Rollout(NamedTuple):
    """A full rollout buffer with a row for each step, in SB3's order: env after env."""

    observations: Observations
    actions: Array
    masks: Array
    targets: Array


class RolloutLearner(ActorCritic):
    _last_obs: Observations
    _last_episode_starts: Array

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        if self._recent_binding().networks is None:
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        return self._collect(env, callback, rollout_buffer, n_rollout_steps, self.use_masks)

    def _collect(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool,
    ) -> bool:
        if (held := length_of(self._last_obs)) != env.num_envs:
            raise ValueError(f"The model has {held} observations, for {env.num_envs} envs.")
        rollout_buffer.reset()
        if self.use_masks:
            shape = n_rollout_steps, env.num_envs, self._distribution.width
            rollout_buffer.action_masks = np.ones(shape, bool)
        if self.use_sde:
            self.policy.reset_noise(env.num_envs)
        callback.on_rollout_start()
        arguments = env, callback, rollout_buffer, n_rollout_steps, use_masking
        if not self._unobserved:
            return self._step_through(*arguments, None)
        short_cuts = self._short_cuts_for(env, use_masking)
        fused, last = short_cuts.fused, (self._last_obs, self._last_episode_starts)
        fits = fused is not None and fused.fits(rollout_buffer, n_rollout_steps, *last)
        if watches_steps(callback) or not fits:
            return self._step_through(*arguments, short_cuts.step)
        self._run_fused(short_cuts, rollout_buffer)
        callback.on_rollout_end()
        return True

    def _short_cuts_for(self, env: VecEnv, use_masking: bool) -> ShortCuts:
        binding = self._recent_binding()
        found: ShortCuts | None = binding.short_cuts
        if found is None or (found.env, found.uses_masks) != (env, use_masking):
            is_long = self._total_timesteps >= _WORTH_FUSING * env.num_envs
            network = binding.actor if is_long else None
            binding.short_cuts = found = ShortCuts(env, network, self._distribution, use_masking)
        return found

    def _noises(self, steps: int, copies: int) -> Iterator[Array]:
        return rollout_noise(self._distribution, steps, copies, self.seed, self.num_timesteps)

    def _run_fused(self, short_cuts: ShortCuts, buffer: Any) -> None:
        assert self.ep_info_buffer is not None
        noises = self._noises(buffer.buffer_size, buffer.n_envs)
        self._last_obs, self._last_episode_starts, episodes = short_cuts.run_fused(
            buffer,
            noises,
            float(self.gamma),
            np.asarray(self._last_obs),
            self._last_episode_starts,
            self._stats_window_size,
        )
        self.ep_info_buffer.extend(episodes)
        self.num_timesteps += buffer.rewards.size
        buffer.pos, buffer.full = buffer.buffer_size, True
        values = self._values(self._recent_binding().actor, self._last_obs)
        self._estimate_advantages(buffer, values, self._last_episode_starts)

    def _step_through(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool,
        step: Callable[[Array], Step] | None,
    ) -> bool:
        """Its variables have SB3's names, for callbacks. `step` is a quicker `env.step`, if any."""
        # A callback can change the model so that it has no network of ours any more. The rest of
        # the rollout then goes through the methods of the policy and the buffer.
        network, is_compiled = self._network_for_rollout()
        watched = watches_steps(callback)
        step = step or step_function(env, watched=watched, is_compiled=is_compiled)
        action_masks = NO_MASKS
        noises = chain.from_iterable(self._noises(n_rollout_steps, env.num_envs))
        for n_steps, noise in enumerate(noises):
            if use_masking:
                rollout_buffer.action_masks[n_steps] = action_masks = read_masks(env)
            if self.use_sde and self._noise_is_due(n_steps):
                self.policy.reset_noise(env.num_envs)
            seen = self._last_obs
            actions, values, log_probs = self._act(network, action_masks, noise)
            clipped_actions = self._distribution.for_env(actions)
            new_obs, rewards, dones, infos = step(clipped_actions)
            self.num_timesteps += env.num_envs
            if watched:
                if self._unobserved:  # SB3's own callbacks read none of the tensors
                    callback.update_locals(locals())
                else:
                    callback.update_locals(locals() | self._as_tensors(seen, values, log_probs))
                if not callback.on_step():
                    return False
                if not self._unobserved:
                    network, is_compiled = self._network_for_rollout()
                idx, done = len(dones) - 1, dones[-1]  # SB3's loop leaves these for callbacks
            ended = dones.nonzero()[0].tolist()
            self._record_episodes(infos, dones, bool(ended) or not is_compiled)
            if ended and (cut := cut_short(infos, ended)):
                rewards = rewards.copy()  # the env may keep its array, or have made it read-only
                finals = stack(list(cut.values()))
                rewards[list(cut)] += self.gamma * self._values(network, finals, list(cut))
            if is_compiled:
                self._store(rollout_buffer, n_steps, actions, rewards, values, log_probs)
            else:
                self._add(rollout_buffer, action_masks, actions, rewards, values, log_probs)
            self._last_obs = new_obs
            self._last_episode_starts = dones

        values = self._values(network, new_obs)
        if is_compiled:
            self._estimate_advantages(rollout_buffer, values, dones)
        else:
            rollout_buffer.compute_returns_and_advantage(torch.tensor(values), dones)
        if watched:
            n_steps = n_rollout_steps
            actions = actions if actions.ndim > 1 else actions[:, None]
            callback.update_locals(locals() | self._as_tensors(seen, values, log_probs))
        callback.on_rollout_end()
        return True

    def _network_for_rollout(self) -> tuple[Network | None, bool]:
        """The network to act with, if we have one, and whether it is compiled."""
        binding = self._recent_binding()
        if not binding.is_compiled and self.policy.training:
            self.policy.set_training_mode(False)
        return binding.actor, binding.is_compiled

    def _act(
        self, network: Network | None, masks: Array, noise: Array
    ) -> tuple[Array, Array, Array]:
        """Actions for the last observations, those observations' values, and log-probabilities."""
        if network is not None:
            outputs = self._outputs(network)
            actions, log_probs = self._distribution.sample(outputs, masks, noise)
            return actions, outputs[:, -1], log_probs
        with torch.no_grad():
            seen = obs_as_tensor(self._last_obs, self.device)
            chosen, values, chances = self._call_policy(seen, masks)
        return chosen.cpu().numpy(), values.cpu().numpy().ravel(), chances.cpu().numpy()

    def _outputs(self, network: Network) -> Array:
        return network.infer(self._last_obs)

    def _call_policy(self, seen: PyTorchObs, masks: Array) -> tuple[torch.Tensor, ...]:
        return tuple(self.policy(seen))

    def _values(
        self, network: Network | None, observations: Observations, cut: list[int] | None = None
    ) -> Array:
        """Of every copy's next observation, or of the last ones of the copies that were `cut`."""
        if network is not None:
            return network.infer(observations)[:, -1].copy()
        with torch.no_grad():
            values = self.policy.predict_values(obs_as_tensor(observations, self.device))
        return values.cpu().numpy().ravel()

    def _as_tensors(
        self, observations: Observations, values: Array, log_probs: Array
    ) -> dict[str, object]:
        """The local variables that SB3 shows to callbacks as tensors."""
        return {
            "obs_tensor": obs_as_tensor(observations, self.device),
            "values": torch.from_numpy(values[:, None]),
            "log_probs": torch.from_numpy(log_probs),
        }

    def _more_for_buffer(self, masks: Array) -> dict[str, object]:
        """What the buffer's `add` takes beside SB3's arguments."""
        return {}

    def _add(self, buffer: Any, masks: Array, *step: Array) -> None:
        actions, rewards, values, log_probs = step
        tensors = torch.tensor(values), torch.tensor(log_probs)
        starts, more = self._last_episode_starts, self._more_for_buffer(masks)
        buffer.add(self._last_obs, actions, rewards, starts, *tensors, **more)

    def _store(self, buffer: Any, row: int, *step: Array) -> None:
        """`_add` without its copies, for a buffer that is as its library made it."""
        actions, rewards, values, log_probs = step
        last = self._last_obs
        if isinstance(last, dict):
            for key, part in last.items():
                buffer.observations[key][row] = part.reshape(len(actions), *buffer.obs_shape[key])
        else:
            buffer.observations[row] = last if last.ndim > 1 else last[:, None]
        buffer.actions[row] = actions.reshape(len(actions), -1)
        buffer.rewards[row] = rewards
        buffer.episode_starts[row] = self._last_episode_starts
        buffer.values[row] = values
        buffer.log_probs[row] = log_probs
        buffer.pos = row + 1
        buffer.full = buffer.pos == buffer.buffer_size

    @staticmethod
    def _estimate_advantages(buffer: RolloutBuffer, last_values: Array, dones: Array) -> None:
        buffer.advantages = policy_gradient.generalized_advantages(
            buffer.rewards,
            buffer.values,
            buffer.episode_starts,
            last_values,
            dones,
            float(buffer.gamma),
            float(buffer.gae_lambda),
        )
        buffer.returns = buffer.advantages + buffer.values

    def _keeps_masks(self) -> bool:
        return self.use_masks

    def _rollout(self) -> Rollout:
        buffer: Any = self.rollout_buffer
        assert buffer.full, "The rollout buffer is not full."
        flatten = (lambda rows: rows) if buffer.generator_ready else buffer.swap_and_flatten
        stored = buffer.observations
        columns = buffer.values, buffer.log_probs, buffer.advantages, buffer.returns
        targets = np.array(columns, np.float32).T.copy().reshape(-1, len(columns))
        masks = buffer.action_masks if self._keeps_masks() else NO_MASKS
        if masks.ndim == 3:
            masks = buffer.swap_and_flatten(masks)
        return Rollout(
            {key: flatten(stored[key]) for key in stored}
            if isinstance(stored, dict)
            else flatten(stored),
            np.ascontiguousarray(flatten(buffer.actions), np.float32),
            np.ascontiguousarray(masks, bool),
            targets,
        )

    def _finish_update(self, rollout: Rollout, **losses: float) -> None:
        losses["explained_variance"] = policy_gradient.explained_variance(rollout.targets)
        if isinstance(self.action_space, spaces.Box):
            losses["std"] = float(np.exp(self.policy.log_std.detach().numpy()).mean())
        for name, value in losses.items():
            self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self._end_training()
