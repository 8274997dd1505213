"""Whether a run trains on EnvPool's copies of its env. It is always measured on Gymnasium's."""

import gymnasium as gym

from rlsuite.agents.learner import Learner
from rlsuite.core.errors import InputError
from rlsuite.training.config import Config
from rlsuite.training.env.action_adapter import ActionAdapter
from rlsuite.training.env.specs import find_spec
from rlsuite.training.parallel.env_pool import obstacle_to_pooling

_FEWEST_COPIES = 4
_QUICK_ENVS = ("CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1")
"""A few copies of these step in about the time that it takes to call EnvPool."""


def _obstacle(config: Config, learner: type[Learner]) -> str | None:
    if config.env_kwargs or config.train_env_kwargs or config.wrappers:
        return "EnvPool takes no env_kwargs, train_env_kwargs or wrappers"
    if "envpool" in learner.abilities.unused:
        return f"{config.algo} makes envs of its own"
    if not str(find_spec(config.env).entry_point).startswith("gymnasium.envs."):
        return f"{config.env_id} is not Gymnasium's own"
    if obstacle := obstacle_to_pooling(config.env_id):
        return obstacle
    with gym.make(config.env_id) as env:
        forms = config.wrapping.action_forms or learner.abilities.action_forms
        if ActionAdapter(env.action_space, forms).changes:
            return "its actions would have to be adapted"
    return None


def uses_envpool(config: Config, learner: type[Learner], stored: bool) -> bool:
    """A `stored` run goes on without it, on a machine that lacks it."""
    if config.envpool is None:
        pays = config.n_envs >= _FEWEST_COPIES and config.env_id not in _QUICK_ENVS
        is_open = not (stored or config.references or config.vec_wrappers)
        return pays and is_open and _obstacle(config, learner) is None
    obstacle = _obstacle(config, learner) if config.envpool else None
    if obstacle and not stored:
        raise InputError(f"envpool: {obstacle}.")
    return config.envpool and obstacle is None
