"""Whether EnvPool's envs are the same tasks as Gymnasium's.

Usage: python benchmarks/envpool_tasks.py [ID ...]

The two draw other random numbers, so their episodes are compared as samples. Both play at random
and by a fixed feedback rule. Each episode gives its return, its length, whether time ran out, and
its mean observation. The table has the least p-value of Kolmogorov and Smirnov's test among those,
times their number. A value under 0.001 is taken as a difference.
"""

import sys

import gymnasium as gym
import numpy as np
from harness import header, row
from scipy.stats import ks_2samp
from stable_baselines3.common.env_util import make_vec_env

from rlsuite.training.parallel import env_pool

COPIES, LEAST_EPISODES = 16, 32
LEAST_STEPS, FOR_BOX2D = 8000, 100_000  # whose episodes vary the most


def linear_rule(env):
    """A random linear controller."""
    space = env.action_space
    size = gym.spaces.flatdim(space)
    weights = np.random.default_rng(0).normal(size=(env.observation_space.shape[0], size))
    weights /= np.sqrt(len(weights))
    if isinstance(space, gym.spaces.Discrete):
        return lambda seen: (seen @ weights).argmax(axis=1)
    return lambda seen: (np.tanh(seen @ weights) * space.high).astype(np.float32)


def lander_rule(env_id):
    """Gymnasium's own controller, which lands."""
    from gymnasium.envs.box2d.lunar_lander import heuristic

    single = gym.make(env_id)
    return lambda seen: np.array([heuristic(single, each) for each in seen])


def episodes(env, act, steps):
    """[episodes, measures]."""
    env.seed(0)
    seen, finished = env.reset(), []
    sums = np.zeros((COPIES, 2 + seen.shape[1]))
    while len(finished) < LEAST_EPISODES or sum(each[1] for each in finished) < steps:
        sums[:, 2:] += seen
        seen, rewards, dones, infos = env.step(act(seen))
        sums[:, 0] += rewards
        sums[:, 1] += 1
        for copy in np.flatnonzero(dones):
            total, length, *observed = sums[copy]
            was_cut = infos[copy]["TimeLimit.truncated"]
            finished.append([total, length, was_cut, *(np.array(observed) / length)])
            sums[copy] = 0
    return np.array(finished)


def least_p(ours, theirs):
    """Rounded, so that a measure which is constant but for rounding counts as equal."""
    tests = ks_2samp(ours.round(3), theirs.round(3), method="asymp")
    return min(1.0, np.nan_to_num(tests.pvalue, nan=1).min() * ours.shape[1])


def compare(env_id):
    envs = env_pool.EnvPoolVecEnv(env_id, COPIES), make_vec_env(env_id, COPIES)
    space = gym.vector.utils.batch_space(envs[1].action_space, COPIES)
    space.seed(0)
    rule = lander_rule(env_id) if "Lander" in env_id else linear_rule(envs[1])
    steps = FOR_BOX2D if "box2d" in gym.spec(env_id).entry_point else LEAST_STEPS
    cells = []
    for act in (lambda seen: space.sample(), rule):
        pooled, own = (episodes(env, act, steps) for env in envs)
        means = f"{pooled[:, 0].mean():.1f} and {own[:, 0].mean():.1f}"
        cells += [means, f"{least_p(pooled, own):.2g}"]
    row(env_id, *cells)


if __name__ == "__main__":
    env_pool.SAME_TASKS = ids = sys.argv[1:] or env_pool.SAME_TASKS
    header("Env", "Returns at random", "p", "Returns by the rule", "p")
    for each in ids:
        compare(each)
