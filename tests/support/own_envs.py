"""Envs as users bring them, and a short run on any of them."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlsuite.scenarios import runs
from rlsuite.training.config import merge

BRIEF = {"steps": 64, "evaluation": {"times": 1, "episodes": 1, "final_episodes": 4}}
SMALL = {
    "ppo": {"n_steps": 32, "batch_size": 32, "n_epochs": 2},
    "maskable-ppo": {"n_steps": 32, "batch_size": 32, "n_epochs": 1},
    "recurrent-ppo": {"n_steps": 32, "batch_size": 32, "n_epochs": 1},
    "dqn": {"learning_starts": 16, "buffer_size": 200, "batch_size": 8},
    "sb3-dqn": {"learning_starts": 16, "buffer_size": 200, "batch_size": 8},
    "td3": {"learning_starts": 16, "buffer_size": 200, "policy_kwargs": {"net_arch": [8]}},
    "sac": {"learning_starts": 48, "buffer_size": 200, "policy_kwargs": {"net_arch": [8]}},
}


class Plain(gym.Env):
    """Random observations for eight steps. It takes only members of its action space."""

    def __init__(self, observations=None, actions=None):
        self._is_usual = observations is None
        self.observation_space = (
            spaces.Box(-1, 1, (3,)) if self._is_usual else deepcopy(observations)
        )
        self.action_space = spaces.Discrete(3) if actions is None else actions

    def observe(self):
        if self._is_usual:  # `sample` would take longer than all the rest of a step
            return self.observation_space.np_random.uniform(-1, 1, 3).astype(np.float32)
        return self.observation_space.sample()

    def pay(self, action):
        return 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        assert action in self.action_space, f"{action!r} is not in {self.action_space}"
        self.steps += 1
        reward = self.pay(action)
        return self.observe(), reward, False, self.steps == 8, {}


class Runner:
    """Registers an env for one test, and trains on it in a new folder each time."""

    def __init__(self, patch, folder):
        self._patch, self._folder, self._count = patch, folder, 0

    def register(self, creator, **options):
        spec = gym.envs.registration.EnvSpec("Own-v0", creator, **options)
        self._patch.setitem(gym.registry, spec.id, spec)

    def __call__(self, creator, *layers, algo="ppo", base=BRIEF, **options):
        self.register(creator, **options)
        self._count += 1
        self.run = self._folder / f"run-{self._count}"
        own = {"env": "Own-v0", "algo": algo, "hyperparameters": SMALL.get(algo, {})}
        return runs.train(merge(base, own, *layers), out=self.run)


def probe_briefly(patch):
    """For an env that follows its seed, one pair of trial episodes shows that as well as many."""
    patch("rlsuite.training.evaluation.probes._TRIAL_STEPS", 0)


def play(act, env, seed):
    """The return of one episode. `act` takes the observation and the info."""
    (observation, info), total, ended = env.reset(seed=seed), 0.0, False
    while not ended:
        observation, reward, *flags, info = env.step(act(observation, info))
        total, ended = total + reward, np.any(flags)
    return total
