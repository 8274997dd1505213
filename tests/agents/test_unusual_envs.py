"""Envs that seed global generators, and vector envs that return unusual types."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import stats
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnvWrapper
from toy_envs import Clock, Noise

from rlsuite.agents import A2C, DQN, PPO, TD3
from rlsuite.agents.classical.workers import can_fork
from rlsuite.agents.deep import exploration
from rlsuite.agents.deep.stepping import lean_step

SETTINGS = {
    PPO: {"n_steps": 10, "batch_size": 10, "n_epochs": 1},
    A2C: {},
    DQN: {"learning_starts": 50, "buffer_size": 200, "exploration_final_eps": 1},
    TD3: {"learning_starts": 95, "buffer_size": 200, "batch_size": 8},
}
every_algorithm = pytest.mark.parametrize("algorithm", list(SETTINGS))


def build(algorithm, env, **settings):
    settings = SETTINGS[algorithm] | {"seed": 0, "policy_kwargs": {"net_arch": [8]}} | settings
    return algorithm("MlpPolicy", env, **settings)


class Reseeding(Clock):
    """Seeds every global generator at each reset, and notes its actions and its own draws."""

    def __init__(self, continuous):
        super().__init__()
        self.action_space = spaces.Box(-9, 9, (1,)) if continuous else spaces.Discrete(50)
        self.actions, self.draws = [], []

    def reset(self, **options):
        for seed in (np.random.seed, random.seed, torch.manual_seed, self.action_space.seed):
            seed(42)
        return super().reset(**options)

    def step(self, action):
        self.actions.append(action.item())
        self.draws.append(np.random.random())
        return super().step(action)


@pytest.mark.parametrize(
    ("algorithm", "continuous"),
    [(PPO, False), (PPO, True), (A2C, False), (DQN, False), (TD3, True)],
)
def test_an_env_that_seeds_everything_does_not_freeze_exploration(algorithm, continuous):
    env = Reseeding(continuous)
    assert build(algorithm, env, learning_rate=0).learn(100).path == "compiled"
    assert len(np.unique(np.reshape(env.actions, (20, 5)), axis=0)) == 20
    # Nor does exploring use up the numbers that the env has seeded for itself.
    np.testing.assert_array_equal(env.draws[:5], np.random.RandomState(42).random(5))


@every_algorithm
def test_a_seed_repeats_a_run_and_another_seed_does_not(algorithm):
    def weights(seed):
        model = build(algorithm, Clock(continuous=algorithm is TD3))
        model.set_random_seed(seed)
        return model.learn(100).policy.parameters_to_vector()

    np.testing.assert_array_equal(weights(1), weights(1))
    assert not np.array_equal(weights(1), weights(2))


def test_the_numbers_follow_their_distributions():
    by_clock = [exploration.uniforms((1, 1), 7, clock).item() for clock in range(500)]
    assert stats.kstest(by_clock, "uniform").pvalue > 0.01
    assert stats.kstest(exploration.uniforms((200, 100), 7, 0).ravel(), "uniform").pvalue > 0.01


def read_only(array):
    array.flags.writeable = False
    return array


def unchanged(array):
    return array


class Converted(VecEnvWrapper):
    def __init__(self, env, observations=unchanged, rewards=unchanged, dones=unchanged):
        super().__init__(env)
        self.observations, self.rewards, self.dones = observations, rewards, dones

    def reset(self):
        return self.observations(self.venv.reset())

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        rewards = (rewards > 0).astype(np.float32)
        return self.observations(observations), self.rewards(rewards), self.dones(dones), (*infos,)


@pytest.mark.parametrize(
    "conversions",
    [
        {"rewards": lambda each: each.astype(int), "dones": lambda each: each.astype(np.uint8)},
        {"rewards": lambda each: each.astype(bool), "dones": lambda each: each.astype(float)},
        {"rewards": lambda each: each.astype(np.float16)[:, None], "dones": list},
        {"rewards": list, "observations": lambda each: np.asfortranarray(each, float)},
        {"rewards": read_only, "dones": read_only, "observations": read_only},
    ],
    ids=["integers", "booleans", "columns", "lists", "read-only"],
)
@every_algorithm
def test_types_and_layouts_do_not_change_what_is_learned(algorithm, conversions):
    def weights(**conversions):
        actions = spaces.Box(-1, 1, (2,)) if algorithm is TD3 else None
        env = Converted(make_vec_env(lambda: Noise(action_space=actions), 2), **conversions)
        model = build(algorithm, env).learn(120)
        assert model.path == "compiled"
        return model.policy.parameters_to_vector()

    np.testing.assert_allclose(weights(**conversions), weights(), atol=1e-5)


def test_integer_rewards_from_other_processes_are_bootstrapped_unrounded():
    def make():
        return gym.wrappers.TransformReward(Clock(), int)

    env = SubprocVecEnv([make], start_method="fork" if can_fork() else "spawn")
    try:
        model = build(PPO, env, learning_rate=0).learn(10)
    finally:
        env.close()
    value = model.policy.predict_values(torch.ones(1, 1)).item()
    expected = np.tile([1, 1, 1, 1, 1 + 0.99 * value], 2)
    np.testing.assert_allclose(model.rollout_buffer.rewards.ravel(), expected, atol=1e-5)
    assert abs(value) > 0.01


def test_lean_step_hands_on_float64_rewards():
    env = make_vec_env(lambda: gym.wrappers.TransformReward(Clock(), lambda _: 0.1))
    env.buf_rews = env.buf_rews.astype(np.float64)
    env.reset()
    assert lean_step(env, np.zeros(1, int))[1].tolist() == [0.1]
    assert build(A2C, env).learn(10).path == "compiled"


def test_episodes_reported_where_nothing_is_done_are_logged():
    env = gym.wrappers.Autoreset(gym.wrappers.RecordEpisodeStatistics(Clock()))

    class Endless(gym.Wrapper):
        def step(self, action):
            observation, reward, _, _, info = self.env.step(action)
            return observation, reward, False, False, info

    assert [each["r"] for each in build(A2C, Endless(env)).learn(15).ep_info_buffer] == [5, 5]
