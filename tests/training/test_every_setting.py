"""Each key of a config, for each learner, changes the run or is refused."""

import learner_cases
import numpy as np
import pytest
import toy_envs
from learner_cases import RACING, settings_of
from stable_baselines3.common.vec_env import VecEnvWrapper

from rlsuite.agents.registry import algorithms
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training import resolution
from rlsuite.training.config import Config, flatten, merge, nest
from rlsuite.training.experiment import Experiment

pytestmark = pytest.mark.usefixtures("quick_runs", "one_layer")

FOR_TRAINING = {
    "rlsuite/Gridworld-v0": {"step_reward": -0.3},
    "rlsuite/Bidding-v0": {"auctions": 9},
    "rlsuite/Go-v0": {"opponent": "self"},
    "rlsuite/Dialogue-v0": {"max_turns": 2},
    "Drift-v0": {"max_episode_steps": 5},
}
ELSEWHERE = {
    *("env", "env_kwargs", "algo", "steps", "hyperparameters", "shipped", "wrappers", "device"),
    *("scenario", "action_form", "checkpoint_seconds", "evaluation", "envpool"),
}
"""The keys that have tests of their own, here or beside the pipeline's."""


class Shifted(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        seen, rewards, *rest = self.venv.step_wait()
        return seen, rewards * np.random.default_rng(0).uniform(-3, -1) + 1, *rest


def changes_to(config):
    return {
        "seed": 5,
        "gamma": 0.37,
        "n_envs": config.n_envs + 1,
        "reward_scale": config.reward_scale * 7,
        "normalize.observations": not config.normalize.observations,
        "normalize.rewards": not config.normalize.rewards,
        "train_env_kwargs": FOR_TRAINING[config.env],
        "frame_stack": 2,
        "vec_wrappers": ["toy_envs.Shifted"],
    }


def opened(settings):
    config = resolution.resolve_config(settings)
    experiment = Experiment(config)
    experiment.refuse_unused_settings()
    return experiment


def learned(settings):
    """The learner's state, but for its generators, as bytes."""
    with opened(settings) as experiment:
        experiment.learner.learn(experiment.config.steps, lambda: None)
        state = experiment.learner.get_state()
    kept = state.get("modules") or {key: each for key, each in state.items() if key != "random"}
    return b"".join(map(as_bytes, flatten(kept).values()))


def as_bytes(value):
    if isinstance(value, list | tuple):
        return b"".join(map(as_bytes, value))
    return value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()


def test_no_key_is_left_out():
    changed = {key.partition(".")[0] for key in changes_to(Config(env="Drift-v0"))}
    assert changed | ELSEWHERE == set(Config.model_fields)


@pytest.mark.parametrize("algo", [each for each in algorithms() if each not in RACING])
def test_a_setting_changes_what_is_learned_or_is_refused(monkeypatch, algo):
    monkeypatch.setattr(toy_envs, "Shifted", Shifted, raising=False)
    base = settings_of(algo, {"steps": 480 if algo == "alphazero" else 64})
    before = learned(base)
    assert learned(base) == before
    ignored = []
    with opened(base) as experiment:
        changes = changes_to(experiment.config)
    for key, value in changes.items():
        try:
            if learned(merge(base, nest(key, value))) == before:
                ignored.append(key)
        except InputError:
            continue
    assert not ignored


@pytest.mark.parametrize("algo", RACING)
def test_racing_learners_are_built_with_each_setting_or_refuse_it(algo):
    """No two of their runs are alike, so there is nothing to compare."""
    changed = {"gamma": 0.37, "n_envs": 3, "reward_scale": 7.0}
    with opened(settings_of(algo, changed)) as experiment:
        assert experiment.learner.hyperparameters["gamma"] == 0.37
        assert (experiment.env.num_envs, experiment.env.reward_scale) == (3, 7)
    with pytest.raises(InputError):
        opened(settings_of(algo, {"normalize": {"rewards": True}}))


@pytest.mark.parametrize("algo", algorithms())
def test_a_mode_or_a_device_that_a_learner_has_not_got_is_refused(algo):
    with pytest.raises(InputError, match=r"device|CPU"):
        opened(settings_of(algo, {"device": "cuda:99"}))
    with opened(settings_of(algo)) as experiment:
        can_sample = experiment.learner.can_sample
    sampled = settings_of(algo, {"evaluation": {"mode": "sampled"}})
    if can_sample:
        with opened(sampled) as experiment:
            assert experiment.yardstick.modes(experiment.learner) == (False,)
    else:
        with pytest.raises(InputError, match=r"evaluation\.mode"):
            opened(sampled)


@pytest.mark.parametrize(
    ("algo", "own", "message"),
    [
        ("dqn", {"priority_alpha": 0.9, "prioritized_replay": False}, "with prioritized_replay"),
        ("dqn", {"priority_beta": 0.9, "prioritized_replay": False}, "with prioritized_replay"),
        ("ppo", {"sde_sample_freq": 4}, "with use_sde"),
        ("a2c", {"rms_prop_eps": 0.1, "use_rms_prop": False}, "with use_rms_prop"),
        ("sac", {"target_entropy": -3, "ent_coef": 0.1}, "with ent_coef: auto"),
        ("sac", {"policy_kwargs": {"use_expln": True}}, "with use_sde"),
        ("ppo", {"policy_kwargs": {"net_arch": {"pi": [8], "qf": [8]}}}, "is vf, not qf"),
        ("alphazero", {"candidates": 4, "search": "puct"}, "with search: gumbel"),
        ("maskable-ppo", {"use_masks": False}, "always keeps to masks"),
        ("qrdqn", {"use_masks": True}, "cannot keep to"),
    ],
)
def test_a_hyperparameter_without_its_switch_is_refused(tmp_path, algo, own, message):
    with pytest.raises(InputError, match=message):
        runs.train(settings_of(algo, {"hyperparameters": own}), out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_stored_run_opens_though_it_set_something_idle(tmp_path):
    runs.train(settings_of("sarsa"), out=tmp_path)
    config = tmp_path / "config.yaml"
    config.write_text(config.read_text().replace("mode: auto", "mode: sampled"))
    assert runs.resume(tmp_path, steps=600).result["steps"] == 600
    with pytest.raises(InputError, match="runs only on a CPU"):
        runs.resume(tmp_path, steps=700, device="cuda")


def test_gamma_beats_the_hyperparameter_of_an_earlier_layer(tmp_path):
    def discount(settings, file=None):
        config = resolution.resolve_config(settings, file)
        with Experiment(config) as experiment:
            return experiment.learner.model.gamma

    assert discount({"env": "CartPole-v1"}) == 0.98
    assert discount({"env": "CartPole-v1", "gamma": 0.1}) == 0.1
    (file := tmp_path / "a.yaml").write_text("env: CartPole-v1\nhyperparameters: {gamma: 0.5}")
    assert discount({}, file) == 0.5
    assert discount({"gamma": 0.1}, file) == 0.1
    both = {"env": "Clock-v0", "gamma": 0.5, "steps": 5, "hyperparameters": {"gamma": 0.9}}
    result = runs.train(
        merge(learner_cases.QUICK, both, {"algo": "a2c"}), out=tmp_path / "b"
    ).result
    assert result["discounted_return"] == pytest.approx(2 - 0.5**4)
