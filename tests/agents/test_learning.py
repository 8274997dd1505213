import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise
from toy_envs import Clock, Forbidden, Match

from rlsuite.agents import A2C, DDPG, DQN, PPO, QRDQN, SAC, TD3, TQC, MaskablePPO

NOISY = {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.2))}
STATE_DEPENDENT = {"use_sde": True, "sde_sample_freq": 1, "policy_kwargs": {"log_std_init": -2}}
SOFT = {"batch_size": 32, "learning_rate": 3e-3, "ent_coef": "auto_0.1"}


def small():
    return {"policy_kwargs": {"net_arch": [32, 32]}}


@pytest.mark.parametrize(
    ("algorithm", "continuous", "steps", "settings"),
    [
        (PPO, False, 2000, {"n_steps": 256}),
        (PPO, True, 5000, {"n_steps": 256, "learning_rate": 1e-3}),
        (A2C, False, 2000, {}),
        (A2C, True, 8000, {"n_steps": 16, "learning_rate": 3e-3}),
        (DQN, False, 2000, {"learning_rate": 1e-3}),
        (DDPG, True, 1500, NOISY | small() | {"batch_size": 32}),
        (TD3, True, 1500, NOISY | small() | {"batch_size": 32}),
        (SAC, True, 800, small() | SOFT),
        (TQC, True, 800, small() | SOFT),
        (QRDQN, False, 1500, {"learning_rate": 1e-3, "policy_kwargs": {"n_quantiles": 9}}),
        (PPO, True, 5000, {"n_steps": 256} | STATE_DEPENDENT),
    ],
)
def test_learners_learn(algorithm, continuous, steps, settings):
    model = algorithm("MlpPolicy", Match(continuous), seed=0, **settings)
    test = make_vec_env(Match, 10, seed=99, env_kwargs={"continuous": continuous})
    model.exploration_rate = 1  # the control acts by chance, or by its first weights
    assert evaluate_policy(model, test, 300, deterministic=False)[0] < 0.7
    assert evaluate_policy(model.learn(steps), test, 300)[0] > 0.9


@pytest.mark.parametrize("terminates", [False, True])
@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, TD3])
def test_time_limits_bootstrap_and_terminations_do_not(algorithm, terminates):
    settings = {
        PPO: {"n_steps": 100, "batch_size": 100, "gae_lambda": 0},
        A2C: {"gae_lambda": 0},
        DQN: {"target_update_interval": 20, "train_freq": 1, "loss": "mse"},
        TD3: {"tau": 0.1, "batch_size": 64},
    }[algorithm] | {"learning_rate": lambda left: 3e-3 * left, "gamma": 0.8, "seed": 0}
    model = algorithm("MlpPolicy", Clock(terminates, algorithm is TD3), **settings, **small())
    model.learn(5000 if algorithm is PPO else 1500)
    state = torch.ones(1, 1)
    if algorithm is TD3:
        value = model.critic(state, model.actor(state))[0]
    else:
        value = model.q_net(state).max() if algorithm is DQN else model.policy.predict_values(state)
    # V = 1 + γ·V, or V = 1 + γ·(4/5)·V when one step in five terminates.
    assert value.item() == pytest.approx(1 / (1 - 0.8 * (0.8 if terminates else 1)), rel=0.1)


@pytest.mark.parametrize("policy", ["MlpPolicy", "MultiInputPolicy"])
@pytest.mark.parametrize("algorithm", [PPO, DQN, MaskablePPO])
def test_masked_learners_take_the_best_legal_action_and_no_illegal_one(algorithm, policy):
    env = Forbidden(as_dict=policy != "MlpPolicy")
    settings = {} if algorithm is DQN else {"n_steps": 256}
    if algorithm is not MaskablePPO:
        settings["use_masks"] = True
    model = algorithm(policy, env, gamma=0.5, learning_rate=3e-3, seed=0, **settings)
    model.learn(3000)
    for seed in range(20):
        observation, masks = env.reset(seed=seed)[0], env.action_masks()
        action = model.predict(observation, deterministic=True, action_masks=masks)[0]
        assert action == masks.nonzero()[0].max()
