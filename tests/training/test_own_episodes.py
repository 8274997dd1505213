"""What a result says of its episodes is true of them, and getting it costs little."""

import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces
from own_envs import Plain

from rlsuite.scenarios import runs
from rlsuite.training.env.vector import make_env
from rlsuite.training.evaluation import episodes as evaluation

GREEDY = {"evaluation": {"mode": "greedy", "final_episodes": 30}}


class Prices(Plain):
    """Pays the numbers that `draw` gives at each reset."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prices = self.draw(seed)
        return self.observe(), {}

    def draw(self, seed):
        return self.np_random.random(8)

    def observe(self):
        return np.zeros(3, np.float32)

    def pay(self, action):
        return self.prices[self.steps - 1]


def drawing(draw, **others):
    return type("Drawn", (Prices,), {"draw": draw, **others})


def reseeding(self, seed):
    np.random.seed(42)
    return np.random.random(8)


class SeedsItself(Prices):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng(42)

    def draw(self, seed):
        return self.generator.random(8)


class ReadsOn(Prices):
    day = 0

    def draw(self, seed):
        self.day += 1
        return np.full(8, self.day)


@pytest.mark.parametrize(
    ("env", "seeding", "is_fresh"),
    [
        (Prices, "seeded", True),
        (drawing(lambda self, seed: np.random.random(8)), "seeded", True),
        (drawing(lambda self, seed: [random.random()] * 8), "seeded", True),
        (drawing(lambda self, seed: [self.np_random.integers(2)] * 8), "seeded", True),
        (drawing(lambda self, seed: np.random.default_rng(seed).random(8)), "seeded", True),
        (drawing(lambda self, seed: np.random.default_rng().random(8)), "unseeded", None),
        (drawing(lambda self, seed: np.arange(8)), "fixed", False),
        (drawing(reseeding), "fixed", False),
        (SeedsItself, "self-seeded", False),
        (ReadsOn, "self-seeded", False),
    ],
)
def test_episodes_are_called_fresh_only_if_they_are(train_on, env, seeding, is_fresh):
    result, summary, _ = train_on(env, GREEDY)
    assert (result["seeding"], result["fresh_episodes"]) == (seeding, is_fresh)
    assert ("fresh" in str(summary.values()).replace(str(train_on.run), "")) == bool(is_fresh)
    low, high = result["return_ci"]
    assert np.isnan(low) if seeding == "fixed" else low < high


def test_a_self_seeded_env_is_scored_on_the_start_of_its_series_without_repeats(train_on):
    expected = np.random.default_rng(42).random((30, 8)).sum(axis=1).mean()
    assert train_on(SeedsItself, GREEDY).result["mean_return"] == pytest.approx(expected)
    assert runs.evaluate(train_on.run).result["mean_return"] == pytest.approx(expected)


def test_a_replay_that_comes_round_counts_each_episode_once(train_on):
    class Week(ReadsOn):
        def draw(self, seed):
            return super().draw(seed) % 7

    result = train_on(Week, GREEDY).result
    assert (result["episodes"], result["mean_return"]) == (7, 8 * 3)


def test_an_env_that_falls_back_to_one_seed_gets_a_seed_for_each_episode(train_on):
    train_on(drawing(lambda self, seed: np.random.default_rng(seed or 0).random(8)), GREEDY)
    with runs.load(train_on.run) as run:
        assert len(set(run.yardstick.score(run.learner, True, 30).episodes.returns)) == 30


@pytest.mark.parametrize("algo", ["sb3-dqn", "dqn"])
def test_an_env_that_seeds_numpy_does_not_freeze_exploration(train_on, algo):
    always = {"exploration_final_eps": 1.0, "learning_starts": 0, "train_freq": 64}
    train_on(drawing(reseeding), {"hyperparameters": always}, algo=algo)
    with runs.load(train_on.run, checkpoint="latest") as run:
        assert (
            len(np.unique(run.learner.model.replay_buffer.actions[:64].reshape(8, 8), axis=0)) > 6
        )


def test_returns_are_summed_at_full_precision(train_on):
    env = drawing(lambda self, seed: [1e9 + 0.25, 0.5, -1e9, 0.1, 0, 0, 0, 0])
    assert train_on(env).result["mean_return"] == pytest.approx(0.85, abs=1e-6)


class Long(gym.Env):
    """Pays 100 at step `end`, and stops there."""

    observation_space, action_space, played = spaces.Discrete(1), spaces.Discrete(2), 0

    def __init__(self, end=None):
        self.end = end

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        Long.played += 1
        return 0, 100.0 * (self.steps == self.end), self.steps == self.end, False, {}


class Deaf(gym.Wrapper):
    def step(self, action):
        seen, reward, ended, _, info = self.env.step(action)
        return seen, reward, ended, False, info


@pytest.mark.parametrize(
    "env",
    [partial(Long, 1200), lambda: gym.wrappers.TimeLimit(Long(1200), 1500)],
    ids=["own end", "own limit"],
)
def test_a_long_episode_is_played_to_its_end(train_on, monkeypatch, env):
    monkeypatch.setattr("rlsuite.training.evaluation.copies.LONGEST_EPISODE", 1000)
    result = train_on(env, {"evaluation": {"final_episodes": 2}}, algo="q-learning").result
    assert (result["mean_return"], result["cut_episodes"]) == (100, 0)


def test_an_endless_env_is_cut_counted_and_cheap(train_on):
    Long.played = 0
    result, summary, _ = train_on(partial(Long, None), algo="q-learning", base={"steps": 2048})
    assert result["cut_episodes"] == result["episodes"] == 2
    assert result["mean_length"] == 10_000
    assert "max_episode_steps" in summary["Cut short"]
    assert Long.played < 150_000


def test_cut_episodes_do_not_hang_or_hide_the_others(train_on, monkeypatch):
    class Sometimes(Long):
        def reset(self, *, seed=None, options=None):
            self.end = 3 if seed is None or seed % 2 else None
            return super().reset()

    monkeypatch.setattr(toy_envs, "Deaf", Deaf, raising=False)
    train_on.register(lambda: Deaf(gym.wrappers.TimeLimit(Sometimes(), 5)))
    played = evaluation.play_episodes(
        make_env("Own-v0", {}, 2), evaluation.at_random, 6, 0, limit=20
    )
    assert sorted(played.lengths) == [3, 3, 3, 20, 20, 20]
    assert played.cut == 3


def test_default_counts_shrink_for_long_episodes_and_given_ones_do_not(train_on):
    Long.played = 0
    short = {"steps": 10_000}
    assert train_on(partial(Long, 500), algo="q-learning", base=short).result["episodes"] == 10
    assert Long.played < 4 * 10_000
    assert train_on(partial(Long, 20), algo="q-learning", base=short).result["episodes"] == 30
    given = {"evaluation": {"final_episodes": 12, "episodes": 1}}
    assert train_on(partial(Long, 500), given, algo="sarsa", base=short).result["episodes"] == 12


def licensed(licences, is_given_back=True):
    class Licensed(toy_envs.Match):
        live = 0

        def __init__(self):
            if Licensed.live == licences:
                raise RuntimeError("no licence is free")
            Licensed.live += 1
            super().__init__()

        def close(self):
            Licensed.live -= is_given_back

    return Licensed


LEARNING = {
    "steps": 1024,
    "hyperparameters": {"learning_rate": 0.01},
    "evaluation": {"times": 4, "episodes": 20, "final_episodes": 100},
}


@pytest.mark.parametrize("algo", ["ppo", "dqn", "reinforce"])
@pytest.mark.parametrize("licences", [1, 3])
def test_a_simulator_with_few_licences_trains(train_on, algo, licences):
    env = licensed(licences)
    result = train_on(env, LEARNING, algo=algo).result
    assert result["mean_return"] > 0.85
    assert env.live == 0
    assert runs.evaluate(train_on.run).result["mean_return"] == result["mean_return"]
    assert runs.load_policy(train_on.run).make_env()


def test_a_simulator_that_starts_only_once_trains(train_on):
    assert train_on(licensed(1, is_given_back=False)).result["steps"] == 64


class OneSimulator(gym.Env):
    """Every copy drives one counter. It pays 1 a step, and 1,000 if nothing disturbs it."""

    observation_space, action_space, clock = spaces.Discrete(2000), spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        OneSimulator.clock = self.steps = 0
        return 0, {}

    def step(self, action):
        OneSimulator.clock += 1
        self.steps += 1
        is_over = self.steps == 7
        return self.clock, 1.0 + 1000 * (is_over and self.clock == 7), is_over, False, {}


def test_copies_that_drive_one_simulator_are_never_played_together(train_on, caplog):
    settings = {"steps": 700, "evaluation": {"times": 5, "episodes": 5}}
    assert train_on(OneSimulator, settings, algo="q-learning").result["mean_return"] == 1007
    with runs.load(train_on.run, checkpoint="latest") as run:
        assert not run.learner.memory.visits[7:].any()
    assert train_on(OneSimulator, {"n_envs": 2}).result["mean_return"] == 1007
    assert "change each other's episodes" in caplog.text
