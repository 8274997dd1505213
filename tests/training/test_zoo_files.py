import sys

import numpy as np
import pytest
import torch
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import resolution
from rlsuite.training.env.vector import make_env

pytestmark = pytest.mark.usefixtures("quick_runs")

FILE = """
default:
  n_timesteps: !!float 2e3
  policy: 'MlpPolicy'

CartPole-v1: &pole
  n_envs: 2
  n_timesteps: 1e2
  policy: MlpPolicy
  n_steps: 25
  batch_size: 50
  ent_coef: 1e-3
  learning_rate: lin_3e-4
  clip_range: lin_0.25
  normalize: "{'norm_reward': False}"
  frame_stack: 3
  env_wrapper:
    - gymnasium.wrappers.TimeLimit:
        max_episode_steps: 7
    - sb3_contrib.common.wrappers.TimeFeatureWrapper
  vec_env_wrapper: stable_baselines3.common.vec_env.VecCheckNan
  policy_kwargs: "dict(
      activation_fn=nn.ELU, net_arch=dict(pi=[8], vf=(4, 4)),
      optimizer_class=RMSpropTFLike, optimizer_kwargs={'eps': 1e-5}, log_std_init=-2,
    )"

CartPoleNoVel-v1:
  <<: *pole
  normalize: true
"""
BRIEFLY = {"evaluation": {"times": 1, "episodes": 1, "final_episodes": 2}}


def resolved(tmp_path, text, name="ppo.yml", **settings):
    (tmp_path / name).write_text(text)
    return resolution.resolve_config(settings, tmp_path / name)


def train(tmp_path, text, name="ppo.yml", env="CartPole-v1", **options):
    (tmp_path / name).write_text(text)
    settings = BRIEFLY | {"env": env}
    return runs.train(settings, config=tmp_path / name, out=tmp_path / "run", **options).result


def test_an_entry_builds_the_model_and_the_env_that_it_describes(tmp_path):
    assert train(tmp_path, FILE)["mean_length"] == 7
    with runs.load(tmp_path / "run") as loaded:
        model, normalizer = loaded.learner.model, loaded.learner.model.get_vec_normalize_env()
        assert (model.n_envs, loaded.config.steps, model.ent_coef) == (2, 100, 0.001)
        assert [model.lr_schedule(left) for left in (1, 0.5, 0)] == pytest.approx([3e-4, 1.5e-4, 0])
        assert model.clip_range(0.2) == pytest.approx(0.05)
        assert (normalizer.norm_obs, normalizer.norm_reward) == (True, False)
        assert model.observation_space.shape == (15,)
        assert model.policy.activation_fn is torch.nn.ELU
        assert type(model.policy.optimizer) is RMSpropTFLike
        assert model.policy.mlp_extractor.latent_dim_vf == 4
        assert model.gamma == 0.99  # SB3's default, where our shipped settings have 0.98


def test_default_serves_other_envs_and_options_go_on_top(tmp_path):
    config = resolved(tmp_path, FILE, env="Pendulum-v1", algo="a2c", n_envs=3)
    assert (config.algo, config.steps, config.n_envs) == ("a2c", 2000, 3)
    assert resolved(tmp_path, FILE, env="Pendulum-v1").hyperparameters == {"policy": "MlpPolicy"}
    lstm = resolved(tmp_path, FILE, "ppo_lstm.yml", env="Pendulum-v1")
    assert (lstm.algo, lstm.hyperparameters["policy"]) == ("recurrent-ppo", "MlpLstmPolicy")
    assert resolved(tmp_path, FILE, env="rlsuite/Gridworld-v0").gamma == 0.95


def test_noise(tmp_path):
    entry = "n_timesteps: 9, noise_type: ornstein-uhlenbeck, noise_std: 0.5, train_freq: [1, step]"
    train(tmp_path, f"Pendulum-v1: {{{entry}}}", "td3.yaml", "Pendulum-v1")
    with runs.load(tmp_path / "run") as loaded:
        noise = loaded.learner.model.action_noise
    assert type(noise) is OrnsteinUhlenbeckActionNoise
    assert noise._sigma == 0.5


def test_the_envs_without_velocities():
    seen = [make_env(name, {}, 1) for name in ("CartPole-v1", "CartPoleNoVel-v1")]
    whole, hidden = ((env.seed(0), env.reset())[1] for env in seen)
    np.testing.assert_equal(hidden, whole * [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "policy_kwargs: open('marker', 'w')",
            "ppo.yml: CartPole-v1: policy_kwargs: expected dict",
        ),
        ("policy_kwargs: dict(net_arch=[open('marker', 'w').x])", "expected dict"),
        ("policy_kwargs: dict(net_arch=[8] * 2)", "expected dict"),
        ("policy_kwargs: dict(**other)", "expected dict"),
        ("policy_kwargs: " + "dict(a=" * 900 + ")" * 900, "expected dict"),
        ("policy_kwargs: " + "x" * 10_001, "longer than the limit"),
        ("policy_kwargs: dict(activation_fn=th.optim.Adam)", "not a kind of Module"),
        ("policy_kwargs: dict(optimizer_class=nn.ReLU)", "not a kind of Optimizer"),
        ("policy_kwargs: dict(features_extractor_class=nn.Linear)", "BaseFeaturesExtractor"),
        ("policy: stable_baselines3.dqn.MlpPolicy", "not a kind of ActorCriticPolicy"),
        ("env_wrapper: subprocess.Popen", "not a kind of Wrapper"),
        ("env_wrapper: gymnasium.wrappers.ClipActions", "Did you mean 'ClipAction'"),
        (
            "env_wrapper: [{stable_baselines3.common.monitor.Monitor: {filename: x}}]",
            "writes files",
        ),
        ("env_wrapper: [{gymnasium.wrappers.TimeLimit: {steps: 3}}]", "unexpected keyword"),
        ("vec_env_wrapper: gymnasium.wrappers.ClipAction", "not a kind of VecEnvWrapper"),
        ("vec_env_wrapper: VecNormalize", "use `normalize`"),
        ("learning_rate: lin_fast", "learning_rate.start: input should be a valid number"),
        ("normalize: dict(clip_obs=5)", "'clip_obs' cannot be set"),
        ("callback: some.Callback", "a run takes none"),
        ("n_step: 3", "Did you mean 'n_steps'"),
    ],
    ids=lambda each: each[:40],
)
def test_bad_entries_are_named_and_never_run(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        train(tmp_path, f"CartPole-v1:\n  n_timesteps: 9\n  {line}\n")
    assert [each.name for each in tmp_path.iterdir()] == ["ppo.yml"]


def test_what_a_file_leaves_open_is_asked_for(tmp_path):
    only = "CartPole-v1: {n_timesteps: 9}"
    assert resolved(tmp_path, only).env == "CartPole-v1"
    with pytest.raises(InputError, match="name the env"):
        resolved(tmp_path, FILE)
    with pytest.raises(InputError, match="Say which with --algo"):
        resolved(tmp_path, only, "mine.yml")
    with pytest.raises(InputError, match="no entry for CartPole-v0, and no default"):
        resolved(tmp_path, only, env="CartPole-v0")


def test_a_users_class_is_imported_only_with_leave(tmp_path, monkeypatch):
    source = (
        "import gymnasium\nclass Double(gymnasium.RewardWrapper):\n reward = lambda _, r: 2 * r"
    )
    (tmp_path / "my_wrappers.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    text = "default: {n_timesteps: 9, env_wrapper: my_wrappers.Double}"
    with pytest.raises(InputError, match="--allow-import my_wrappers"):
        train(tmp_path, text, "a2c.yml")
    assert "my_wrappers" not in sys.modules
    result = train(tmp_path, text, "a2c.yml", allow_import=["my_wrappers"])
    assert result["mean_return"] == 2 * result["mean_length"]
    del sys.modules["my_wrappers"]
    with pytest.raises(InputError, match="--allow-import my_wrappers"):
        runs.evaluate(tmp_path / "run")
