"""A rollout in one compiled loop equals one that goes a step at a time, and SB3's own."""

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from toy_envs import Noise

from rlsuite.agents import PPO
from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.core.errors import InputError
from rlsuite.envs import KernelEnv, normal, uniform

GRID = {"id": "rlsuite/Gridworld-v0", "layout": "russell-norvig", "max_episode_steps": 6}
STORED = ("observations", "actions", "rewards", "episode_starts", "values", "log_probs", "returns")


@pytest.fixture(autouse=True)
def _fuse_short_runs(monkeypatch):
    monkeypatch.setattr("rlsuite.agents.deep.on_policy._WORTH_FUSING", 0)


def reset(faults, state, stream):
    state["place"], state["steps"] = normal(stream), 0


def drift(faults, state, action, stream):
    state["place"] += action[0] + normal(stream)
    state["steps"] += 1
    reward = np.nan if state["steps"] == faults[0] else state["place"] * action[1]
    return reward, uniform(stream) < 0.1


def choose(faults, state, action, stream):
    state["place"] += action + normal(stream)
    return 1.0 if (action + int(state["place"] > 0)) % 2 else -1.0, uniform(stream) < 0.1


def observe(faults, state, out):
    out[0] = np.inf if state["steps"] == faults[1] else state["place"]
    if state["steps"] == faults[2]:
        out[2] = 0


def mask(faults, state, out):
    out[1:] = True
    out[0] = state["place"] > 0


class Walk(KernelEnv):
    def __init__(self, has_choices=False, faults=(-1, -1, -1)):
        super().__init__(
            constants=faults,
            state=np.dtype([("place", float), ("steps", int)]),
            observation_space=spaces.Box(-np.inf, np.inf, (2,)),
            action_space=spaces.Discrete(3) if has_choices else spaces.Box(-1, 0.5, (2,)),
            reset=reset,
            step=choose if has_choices else drift,
            observe=observe,
            mask=mask if has_choices else None,
        )


Walk.register("Walk-v0", max_episode_steps=5)


def vector(id="Walk-v0", **arguments):
    return EpisodeMonitor(GymnasiumVecEnv(gym.make_vec(id, 3, **arguments)), 0.5)


CASES = {
    "numbers": (vector, {}),
    "normalized": (lambda: VecNormalize(vector(), clip_obs=1.5, clip_reward=1), {}),
    "masks": (lambda: vector(has_choices=True), {"use_masks": True}),
    "one-hot": (lambda: vector(**GRID), {}),
    "single": (lambda: gym.make("Walk-v0"), {}),
}


def trained(algorithm, env, callback=None, **settings):
    model = algorithm("MlpPolicy", env, n_steps=22, batch_size=11, n_epochs=1, seed=0, **settings)
    return model.learn(130, callback)


def is_fused(model):
    short_cuts = model._binding.short_cuts
    return short_cuts is not None and short_cuts.fused is not None


def outcome(model):
    found = {name: getattr(model.rollout_buffer, name).ravel() for name in STORED}
    found["weights"] = model.policy.parameters_to_vector()
    found["episodes"] = [[each["r"], each["l"]] for each in model.ep_info_buffer]
    found["last"] = model._last_obs
    if normalizer := model.get_vec_normalize_env():
        for name in ("obs_rms", "ret_rms"):
            found |= {name + key: each for key, each in vars(getattr(normalizer, name)).items()}
        found |= {key: getattr(normalizer, key) for key in ("returns", "old_obs", "old_reward")}
    return found


def assert_same(one, other, tolerance):
    assert one.num_timesteps == other.num_timesteps
    for (name, found), expected in zip(outcome(one).items(), outcome(other).values(), strict=True):
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_it_equals_the_loop_that_a_callback_is_given(monkeypatch, case):
    monkeypatch.setattr("rlsuite.agents.deep.exploration._NUMBERS_AT_ONCE", 40)
    make, settings = CASES[case]
    fused, watched = (trained(PPO, make(), each, **settings) for each in (None, lambda *_: True))
    assert (is_fused(fused), is_fused(watched)) == (True, False)
    assert len(fused.ep_info_buffer) > 10
    assert_same(fused, watched, 1e-4 if case == "normalized" else 0)


def test_a_single_envs_wrappers_are_left_as_sb3_leaves_them():
    ours, stock = (trained(algorithm, gym.make("Walk-v0")) for algorithm in (PPO, sb3.PPO))
    for name in ("rewards", "episode_returns", "episode_lengths", "total_steps", "_elapsed_steps"):
        found, expected = (each.env.get_attr(name) for each in (ours, stock))
        np.testing.assert_allclose(found, expected, atol=1e-3, err_msg=name)


@pytest.mark.parametrize(
    "off", [{}, {"norm_obs": False}, {"norm_reward": False}, {"training": False}]
)
def test_a_python_env_is_normalized_as_sb3_does_it(off):
    ours, stock = (
        trained(algorithm, VecNormalize(make_vec_env(Noise, 3), clip_obs=1.2, gamma=0.5, **off))
        for algorithm in (PPO, sb3.PPO)
    )
    next(ours.rollout_buffer.get())
    if off.get("norm_obs") is False:
        ours.env.obs_rms = stock.env.obs_rms = ours.env.ret_rms
    assert_same(ours, stock, 1e-4)


def test_fixed_statistics_of_another_shape_are_broadcast():
    models = []
    for algorithm in (PPO, sb3.PPO):
        env = VecNormalize(vector(), training=False)
        env.obs_rms.mean, env.obs_rms.var = 0.5, 4.0
        models.append(trained(algorithm, env))
    assert is_fused(models[0])
    next(models[0].rollout_buffer.get())
    assert_same(*models, 1e-4)


def test_an_env_can_read_and_change_the_statistics_at_any_step():
    class Reader(Noise):
        def step(self, action):
            counts.append(env.obs_rms.count)
            env.training = len(counts) < 9
            return super().step(action)

    found = []
    for algorithm in (PPO, sb3.PPO):
        env, counts = VecNormalize(make_vec_env(Reader)), []
        trained(algorithm, env)
        found.append(counts)
    assert found[0] == found[1]


def test_what_was_sized_for_other_copies_never_reaches_the_loop(tmp_path):
    trained(PPO, vector()).save(tmp_path / "model")
    fewer = GymnasiumVecEnv(gym.make_vec("Walk-v0", 2))
    with pytest.raises(ValueError, match="3 observations, for 2 envs"):
        PPO.load(tmp_path / "model", fewer, force_reset=False).learn(1, reset_num_timesteps=False)
    model = trained(PPO, vector())
    model.rollout_buffer = RolloutBuffer(22, model.observation_space, model.action_space)
    with pytest.raises(ValueError, match="broadcast"):
        model.learn(1)


def test_python_in_an_env_or_round_it_is_never_skipped():
    class Counted(Walk):
        resets = 0

        def reset_copies(self, copies):
            self.resets += 1
            super().reset_copies(copies)

    env = Counted()
    assert not is_fused(trained(PPO, env))
    assert env.resets > 2
    assert not is_fused(trained(PPO, gym.wrappers.ClipReward(gym.make("Walk-v0"), 0, 1)))
    patched = vector()
    patched.venv.env.step = lambda actions, step=patched.venv.env.step: step(actions)
    assert not is_fused(trained(PPO, patched))


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ((3, -1, -1), "NaN as its reward, at step 3 of"),
        ((-1, 2, -1), "inf as its observation at index 0, at step 2 of"),
        ((-1, 5, -1), "inf as its observation at index 0, at step 5 of"),
        ((-1, -1, 3), "used an index outside an array"),
    ],
)
def test_an_envs_faults_are_named(faults, message):
    with pytest.raises(InputError, match=message):
        trained(PPO, vector(faults=faults))
