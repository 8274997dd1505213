"""Each switch on a problem made for it, against the same DQN without it."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecCheckNan
from toy_envs import TAXI, Forbidden, Noise

from rlsuite.agents import DQN
from rlsuite.agents.replay import priorities
from rlsuite.networks import NotCompilableError

SEEDS = range(5)


class Table(gym.Env):
    def __init__(self, states, actions):
        self.observation_space, self.action_space = (
            spaces.Discrete(states),
            spaces.Discrete(actions),
        )


def fitted(
    transitions, rounds, seed=0, updates=5, actions=2, rate=0.02, batch=32, masks=None, **switches
):
    """The Q table after `rounds` of `updates` on (s, a, r, s′) tuples; s′ = None terminates."""
    states = max(each[0] for each in transitions) + 1
    model = DQN(
        "MlpPolicy", Table(states, actions), learning_rate=rate, gamma=1, seed=seed,
        buffer_size=len(transitions) + 1, policy_kwargs={"net_arch": []}, **switches,
    )  # fmt: skip
    model.set_logger(Logger(None, []))
    model.policy.load_from_vector(np.zeros_like(model.policy.parameters_to_vector()))
    for state, action, reward, after in transitions:
        row = [np.array([each]) for each in (state, after or 0, action, reward, after is None)]
        model.replay_buffer.add(*row, [{}])
        model._current_replay().annotate_since(model.replay_buffer.pos - 1, masks)
    for _ in range(rounds):
        model.train(updates, batch)
        model.q_net_target.load_state_dict(model.q_net.state_dict())
    return model.q_net(torch.arange(states)).detach().numpy()


class Casino(gym.Env):
    """A free step, then one of 30 bets that each pay noise. The start is worth 0."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(30)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.inside = False
        return 0, {}

    def step(self, action):
        betting, self.inside = self.inside, True
        return 1, self.np_random.normal() * betting, betting, False, {}


def test_double_q_removes_overestimation():
    def start_value(seed, double_q):
        settings = {"exploration_final_eps": 1, "train_freq": 1, "target_update_interval": 250}
        settings |= {"buffer_size": 100, "learning_rate": 0.01, "policy_kwargs": {"net_arch": []}}
        model = DQN("MlpPolicy", Casino(), double_q=double_q, seed=seed, **settings).learn(1500)
        return model.q_net(torch.tensor([0])).mean().item()

    plain, double = (np.mean([start_value(seed, on) for seed in SEEDS]) for on in (False, True))
    assert plain > 0.5
    assert abs(double) < plain / 3


def test_dueling_shares_a_states_value_with_actions_never_tried():
    tried = [(state, action, 2.0 * state - 1, None) for state in (0, 1) for action in range(3)]
    plain, dueling = (fitted(tried, 100, actions=20, dueling=on)[:, 3:] for on in (False, True))
    assert np.abs(plain).max() == 0
    assert (dueling * [[-1], [1]] > 0.2).all()


def test_prioritized_replay_finds_the_one_transition_that_matters():
    haystack = [(0, 0, 0.0, None)] * 5000 + [(1, 1, 1.0, None)]
    plain, prioritized = (
        np.mean(
            [fitted(haystack, 60, seed, rate=0.005, prioritized_replay=on)[1, 1] for seed in SEEDS]
        )
        for on in (False, True)
    )
    assert plain < 0.5
    assert prioritized == pytest.approx(1, abs=0.1)


def test_importance_weights_remove_the_bias_of_priorities():
    lottery = [(0, 0, -1.0, None)] * 90 + [(0, 0, 9.0, None)] * 10
    shared = {"loss": "mse", "prioritized_replay": True, "priority_alpha": 1, "batch": 128}
    biased, weighted = (fitted(lottery, 200, priority_beta=beta, **shared)[0, 0] for beta in (0, 1))
    assert biased == pytest.approx(1.5, abs=0.3)  # where 90·(q + 1)² = 10·(9 − q)²
    assert weighted == pytest.approx(0, abs=0.2)


def test_beta_is_annealed_to_one(monkeypatch):
    betas, sample = [], priorities.sample_leaves
    monkeypatch.setattr(priorities, "sample_leaves", lambda *a: betas.append(a[2]) or sample(*a))
    DQN("MlpPolicy", Noise(), prioritized_replay=True, learning_starts=0).learn(400)
    np.testing.assert_allclose(betas, np.linspace(0.4, 1, 101)[1:])


def test_n_step_returns_carry_a_reward_further():
    chain = [(state, 0, 0.0, state + 1) for state in range(39)] + [(39, 0, 1.0, None)]
    # Each copy to the target network moves the reward n states back: 6 of them, or all 40.
    plain, far = (fitted(chain, 6, updates=400, rate=0.01, n_steps=n)[:, 0] for n in (1, 10))
    np.testing.assert_allclose(plain, np.arange(40) >= 34, atol=0.1)
    np.testing.assert_allclose(far, 1, atol=0.1)


def test_mse_learns_the_mean_and_huber_resists_outliers():
    lottery = [(0, 0, 0.0, None)] * 90 + [(0, 0, 20.0, None)] * 10
    mse, huber = (fitted(lottery, 200, batch=128, loss=loss)[0, 0] for loss in ("mse", "huber"))
    assert mse == pytest.approx(2, abs=0.3)
    assert huber == pytest.approx(1 / 9, abs=0.05)  # where 90·q = 10·1


def test_masks_keep_an_illegal_action_out_of_the_target():
    story = [(0, 0, 0.0, 1), (1, 0, -1.0, None)]  # action 1 is illegal, so its value stays 0
    assert fitted(story, 200)[0, 0] == pytest.approx(0, abs=0.05)
    assert fitted(story, 200, masks=[1, 0], use_masks=True)[0, 0] == pytest.approx(-1, abs=0.05)


def test_the_mask_at_a_time_limit_is_the_envs_own_or_unknown():
    native = make_vec_env(TAXI, env_kwargs={"max_episode_steps": 5})
    native.envs[0].action_masks = lambda: np.ones(6, bool)
    hidden = VecCheckNan(make_vec_env(Forbidden))
    for env, known in [(VecCheckNan(native), True), (Forbidden(), True), (hidden, False)]:
        buffer = DQN("MlpPolicy", env, use_masks=True, seed=0).learn(40).replay_buffer
        at_limit = buffer.next_masks[buffer.timeouts == 1]
        assert len(at_limit) >= 4
        assert (at_limit.any(axis=1) == known).all()
        assert not at_limit.all(axis=1).any()


@pytest.mark.parametrize("policy_kwargs", [{}, {"activation_fn": torch.nn.ELU}], ids=str)
def test_exploration_is_drawn_for_each_env(policy_kwargs):
    def shares_exploring(per_env):
        model = DQN(
            "MlpPolicy", Table(1, 100), seed=0, explore_per_env=per_env, policy_kwargs=policy_kwargs
        )
        model.exploration_rate, states = 0.3, np.zeros(400, int)
        best = model.predict(states, deterministic=True)[0]
        return np.array([(model.predict(states)[0] != best).mean() for _ in range(30)])

    assert np.abs(shares_exploring(True) - 0.3).max() < 0.1
    assert np.abs(shares_exploring(False) - 0.3).min() > 0.25


ALL = {
    "double_q": True,
    "dueling": True,
    "prioritized_replay": True,
    "loss": "mse",
    "use_masks": True,
}


@pytest.mark.parametrize(
    "switches",
    [*({key: ALL[key], "use_masks": True} for key in ALL), ALL | {"n_steps": 3}],
    ids=str,
)
def test_the_torch_path_learns_as_the_compiled_one(switches):
    class OnTorch(DQN):
        def _compile(self):
            raise NotCompilableError("the test says so")

    settings = {
        "seed": 0,
        "target_update_interval": 20,
        "tau": 0.5,
        "learning_rate": 1e-3,
    } | switches
    fast, slow = (kind("MlpPolicy", Forbidden(), **settings).learn(200) for kind in (DQN, OnTorch))
    assert (fast.path, slow.path.split()[0]) == ("compiled", "torch")
    torch.testing.assert_close(
        fast.policy.state_dict(), slow.policy.state_dict(), rtol=0, atol=1e-4
    )


@pytest.mark.filterwarnings("ignore:`n_steps=2` is ignored")  # SB3's false alarm on loading
def test_every_switch_works_on_images_and_survives_saving(tmp_path):
    env = gym.make(
        "rlsuite.envs:rlsuite/Gridworld-v0", layout=["S" + "." * 8 + "G"], observation="image"
    )
    model = DQN("CnnPolicy", env, buffer_size=200, n_steps=2, seed=0, **ALL)
    before = copy.deepcopy(model.q_net.state_dict())
    model.learn(130).save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    assert all(not torch.equal(before[key], part) for key, part in model.q_net.state_dict().items())

    loaded = DQN.load(tmp_path / "model", env)
    loaded.load_replay_buffer(tmp_path / "buffer")
    assert {key: getattr(loaded, key) for key in ALL} == ALL
    torch.testing.assert_close(loaded.policy.state_dict(), model.policy.state_dict())
    np.testing.assert_array_equal(loaded.replay_buffer.sum_tree, model.replay_buffer.sum_tree)
    assert loaded.learn(8, reset_num_timesteps=False).path.startswith("torch")
