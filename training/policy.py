"""A trained run as a plain function from observations to actions."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import StackedObservations

from rlsuite.agents.batches import as_masks, length_of, mask_width, row_of, stack
from rlsuite.envs.errors import InputError
from rlsuite.envs.kernels import Array
from rlsuite.training.config import Config
from rlsuite.training.env_specs import find_spec
from rlsuite.training.environments import is_readable, make_plain
from rlsuite.training.experiment import Experiment


def own_spaces(config: Config) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """The env's observation and action spaces, before they are adapted to a learner."""
    (env := make_plain(find_spec(config.env), config.env_kwargs, config.wrapping)).close()
    return env.observation_space, env.action_space


def is_flattened(space: gym.Space[Any]) -> bool:
    return not (is_readable(space) or isinstance(space, spaces.Text))


class Policy:
    """It acts as the run's result did, on observations as `make_env()` gives them.

    Normalisation, frame stacking and an LSTM's memory are inside.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._learner, self._config = experiment.learner, experiment.config
        self.greedy, self.uses_masks = experiment.greedy, experiment.learner.uses_masks
        self.observation_space, self.action_space = own_spaces(self._config)
        self._flattens = is_flattened(self.observation_space)
        self.reset()

    def make_env(self, **arguments: Any) -> gym.Env[Any, Any]:
        """The run's env in its wrappers. `arguments` go over its `env_kwargs`."""
        config = self._config
        return make_plain(find_spec(config.env), config.env_kwargs | arguments, config.wrapping)

    def reset(self) -> None:
        """Forget the episode so far. Call it when the env is reset."""
        self._state: Any = None

    def __call__(self, observation: Any, action_mask: Any = None) -> Any:
        """The action for one observation."""
        masks = None if action_mask is None else [action_mask]
        actions, self._state = self._act([observation], self._state, None, self.greedy, masks)
        return actions[0]

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool | None = None,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        """For a vector env's batch, as an SB3 model does it. Pass `state` back in each time."""
        greedy = self.greedy if deterministic is None else deterministic
        if self._flattens:
            batches = gym.vector.utils.batch_space(self.observation_space)
            observation = list(gym.vector.utils.iterate(batches, observation))
        return self._act(observation, state, episode_start, greedy, action_masks)

    def _act(
        self, seen: Any, state: Any, starts: Any, greedy: bool, masks: Any
    ) -> tuple[Array, Any]:
        if self.uses_masks and masks is None:
            raise InputError("This policy needs the env's `action_masks()`.")
        if self._flattens:
            seen = [spaces.flatten(self.observation_space, each) for each in seen]
        seen, (frames, memory) = (
            stack(seen) if isinstance(seen, list) else seen,
            state or (None, None),
        )
        count = length_of(seen)
        if self._config.frame_stack > 1:
            seen, frames = self._stacked(seen, count, frames, starts)
        masks = as_masks(masks, count, mask_width(self.action_space)) if self.uses_masks else None
        actions, memory = self._learner.predict(
            seen, greedy=greedy, masks=masks, memory=memory, episode_starts=starts
        )
        if isinstance(self.action_space, spaces.Discrete):
            actions = actions + self.action_space.start
        return actions, (frames, memory)

    def _stacked(self, seen: Any, count: int, frames: Any, starts: Any) -> tuple[Any, Any]:
        if frames is None:
            space: Any = self.observation_space
            space = spaces.flatten_space(space) if self._flattens else space
            frames = StackedObservations(count, self._config.frame_stack, space)
            return frames.reset(seen), frames
        infos = [{"terminal_observation": row_of(seen, index)} for index in range(count)]
        starts = np.zeros(count, bool) if starts is None else starts
        return frames.update(seen, starts, infos)[0], frames
