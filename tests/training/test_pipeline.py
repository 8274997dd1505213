import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import toy_envs
import yaml
from gymnasium import spaces
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlsuite.agents.learner import Acting, Setup
from rlsuite.agents.registry import make_learner
from rlsuite.core.documents import read_mapping
from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.config import Config, merge, parse_assignments
from rlsuite.training.env.vector import make_env
from rlsuite.training.evaluation import episodes as evaluation
from rlsuite.training.report import results, run_report
from rlsuite.training.report.run_report import write_report
from rlsuite.training.store import storage

pytestmark = pytest.mark.usefixtures("quick_runs")

QUICK = {
    "env": "Match-v0",
    "steps": 256,
    "hyperparameters": {"n_steps": 64},
    "evaluation": {"times": 2, "episodes": 2, "final_episodes": 5},
}
GRID = {"env": "rlsuite/Gridworld-v0", "n_envs": 1, "hyperparameters": {"batch_size": 64}}


def train(out, *layers):
    return runs.train(merge(QUICK, *layers), out=out).result


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("stepz=5", "unknown key 'stepz'. Did you mean 'steps'"),
        ("steps=0", "steps: input should be greater than or equal to 1"),
        ("evaluation.episods=3", "evaluation: unknown key 'episods'. Did you mean 'episodes'"),
        ("hyperparameters.learning_rte=1", "Did you mean 'learning_rate'"),
        ("hyperparameters.learning_rate=fast", "learning_rate: input should be a valid number"),
        ("hyperparameters.learning_rate.strat=1", "Did you mean 'start'"),
        ("hyperparameters.gamma=1.5", "gamma: input should be less than or equal to 1"),
        ("hyperparameters.policy=Mlppolicy", "Did you mean 'MlpPolicy'"),
        ("hyperparameters.policy_kwargs.netarch=[]", "Did you mean 'net_arch'"),
        ("hyperparameters.policy_kwargs.activation_fn=os.system", "not a kind of Module"),
        ("hyperparameters.tensorboard_log=/tmp", "unknown key 'tensorboard_log'"),
        ("env_kwargs.continous=true", "Did you mean 'continuous'"),
        ("algo=pop", "Did you mean 'ppo'"),
        ("env=Cartpole-v1", "Did you mean 'CartPole-v1'"),
        ("env=no_such_module:Env-v0", "cannot import 'no_such_module'"),
        ("algo=td3", r"td3: does not fit this env's action space, Discrete\(2\)"),
        ("algo=dqn env_kwargs.continuous=true", "dqn: does not fit this env's action space, Box"),
        ("algo=MaskablePPO", "needs an env with an `action_masks` method"),
        ("env=Recall-v0 normalize.observations=true", "needs vectors of numbers"),
        ("wrappers=[NormalizeObservation]", "use `normalize`"),
        ("env=Recall-v0 frame_stack=2", r"Add wrappers: \[FlattenObservation\]"),
        ("env=rlsuite/Backprop-v0", "no Gymnasium env is registered"),
        ("device=abacus", "'abacus' is not available"),
        ("steps", "expected KEY=VALUE"),
    ],
)
def test_bad_settings_are_named_and_leave_nothing_behind(tmp_path, assignments, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", parse_assignments(assignments.split()))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("algo", ["ppo", "sb3-dqn"])
@pytest.mark.parametrize(("part", "place"), [("reward", ""), ("observation", " at index 1")])
def test_a_nan_from_the_env_is_named(tmp_path, algo, part, place):
    with pytest.raises(InputError, match=f"NaN as its {part}{place}, at step 3 of an episode"):
        train(tmp_path, {"env": "Faulty-v0", "algo": algo, "env_kwargs": {"part": part}})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("algo", "first"),
    [("ppo", r"train/\w+_loss is"), ("sb3-ppo", "the weights"), ("dqn", "train/loss is")],
)
def test_divergence_stops_the_run_and_keeps_a_good_checkpoint(tmp_path, algo, first):
    with pytest.raises(InputError, match=f"diverged by step .* First {first}"):
        train(tmp_path, {"algo": algo, "hyperparameters": {"learning_rate": 1e37}, "steps": 2000})
    assert np.isfinite(runs.evaluate(tmp_path, checkpoint="latest").result["mean_return"])


def test_the_run_folder_is_complete_and_its_config_runs_again(tmp_path, monkeypatch):
    monkeypatch.setattr(run_report, "write_report", write_report)
    monkeypatch.chdir(tmp_path)
    Path("my map.txt").write_text("S..\n..G\n")
    first = train(None, GRID, {"env_kwargs": {"layout": "my map.txt"}})
    Path("my map.txt").unlink()
    run = Path(shutil.move(first["run"], "moved"))

    assert (run / "inputs/my-map.txt").read_text() == "S..\n..G\n"
    assert json.loads((run / "run.json").read_text())["format_version"] == 3
    assert json.loads((run / "evaluation.json").read_text())["return_ci"] == first["return_ci"]
    assert yaml.safe_load((run / "config.yaml").read_text())["hyperparameters"]["vf_coef"] == 0.5
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [each.step for each in events.Scalars("eval/value")] == [0, 128, 256]
    assert "Learning curve" in (run / "report.html").read_text()
    assert "train/value_loss" in (run / "metrics.csv").read_text()
    for again in (runs.evaluate(run), runs.train(config=run / "config.yaml")):
        for key in ("steps", "mean_return", "policy_value"):
            assert again.result[key] == first[key]

    (run / "inputs/my-map.txt").write_text("S.G\n")
    with pytest.raises(InputError, match="changed since the run began"):
        runs.resume(run)


def test_a_file_that_is_read_again_is_what_it_now_holds(tmp_path):
    (file := tmp_path / "a.yaml").write_text("env_kwargs: {slip: 0}")
    read_mapping(file)["env_kwargs"].clear()
    assert read_mapping(file) == {"env_kwargs": {"slip": 0}}
    file.write_text("env_kwargs: {slip: 1}")
    assert read_mapping(file) == {"env_kwargs": {"slip": 1}}


def test_a_run_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = train(None), train(None)
    assert first["run"] != second["run"]
    with pytest.raises(InputError, match="never overwritten"):
        train(first["run"])


def test_damaged_or_foreign_runs_are_refused(tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        runs.evaluate(tmp_path)
    train(tmp_path)
    (tmp_path / "link").symlink_to(os.devnull)
    with pytest.raises(InputError, match="cannot hold links"):
        runs.resume(tmp_path)
    os.truncate(tmp_path / "checkpoints/best.safetensors", 1000)
    with pytest.raises(InputError, match=r"best\.safetensors: the checkpoint is damaged"):
        runs.evaluate(tmp_path)
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer rlsuite"):
        runs.evaluate(tmp_path)


def test_a_module_named_by_a_file_is_imported_only_with_leave(tmp_path):
    train(tmp_path / "run", {"env": "toy_envs:Match-v0"})
    for action in (runs.evaluate, runs.resume, runs.load):
        with pytest.raises(InputError, match="--allow-import toy_envs"):
            action(tmp_path / "run")
    with pytest.raises(InputError, match="--allow-import toy_envs"):
        runs.train(config=tmp_path / "run/config.yaml", out=tmp_path / "again")
    assert runs.evaluate(tmp_path / "run", allow_import=["toy_envs"]).result["steps"] == 256


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail_halfway():
        with storage.replacing(tmp_path / "file") as partial:
            partial.write_text("half")
            raise OSError("disk full")

    storage.write_text(tmp_path / "file", "whole")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["whole"]


def test_the_export_acts_as_the_run_does(tmp_path):
    train(tmp_path, {"env_kwargs": {"continuous": True}})
    observations = np.linspace(-1, 1, 9, dtype=np.float32)[:, None]
    with runs.load(tmp_path) as experiment:
        experiment.learner.export(tmp_path / "model.zip")
        expected = experiment.learner.predict(observations, greedy=True)[0]
        with pytest.raises(FileExistsError):
            experiment.learner.export(tmp_path / "model.zip")
    actions = sb3.PPO.load(tmp_path / "model.zip").predict(observations, deterministic=True)[0]
    np.testing.assert_allclose(actions, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("algo", "own"), [("ppo", {}), ("dqn", {"n_steps": 1}), ("maskable-ppo", {"use_masks": True})]
)
def test_an_envs_masks_are_kept_to_by_default(tmp_path, algo, own):
    settings = {"algo": algo, "hyperparameters": own | {"policy": "MultiInputPolicy"}}
    result = train(tmp_path, {"env": "Forbidden-v0"}, settings)  # raises otherwise
    assert result["mean_length"] == 10


def test_recurrent_ppo_is_evaluated_with_its_memory(tmp_path):
    settings = {
        "env": "Recall-v0",
        "steps": 1536,
        "n_envs": 4,
        "evaluation": {"final_episodes": 200},
    }
    settings["evaluation"]["episodes"] = 30
    settings["hyperparameters"] = {"learning_rate": 0.02, "n_epochs": 4, "batch_size": 256}
    small = {"hyperparameters": {"policy_kwargs": {"lstm_hidden_size": 8}}}
    assert train(tmp_path / "a", settings, small, {"algo": "recurrent-ppo"})["mean_return"] == 1
    assert train(tmp_path / "b", settings)["mean_return"] < 0.65


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))]), spaces.Discrete(2)),
        (spaces.Discrete(3, start=5), spaces.Discrete(3, start=-1)),
        (spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (2,))), spaces.MultiBinary(2)),
        (spaces.Dict(a=spaces.Dict(b=spaces.Discrete(3))), spaces.MultiDiscrete([2, 3])),
        (spaces.Dict({"items": spaces.Discrete(3), "a.b": spaces.Discrete(2)}), spaces.Discrete(2)),
        (spaces.Box(0, 255, (36, 40, 3), np.uint8), spaces.Box(-1, 1, (2, 2))),
    ],
    ids=str,
)
def test_any_spaces_train(tmp_path, monkeypatch, observations, actions):
    class Strict(toy_envs.Noise):
        def step(self, action):
            assert np.asarray(action).astype(actions.dtype)[()] in actions
            return super().step(action)

    spec = gym.envs.registration.EnvSpec("Any-v0", lambda: Strict(observations, actions))
    monkeypatch.setitem(gym.registry, "Any-v0", spec)
    assert train(tmp_path, {"env": "Any-v0", "steps": 64})["steps"] == 64


def test_an_env_that_has_only_a_vector_form_trains(tmp_path, monkeypatch):
    spec = gym.envs.registration.EnvSpec(
        "Batch-v0", vector_entry_point=toy_envs.Drift, max_episode_steps=13
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    result = train(tmp_path, {"env": spec.id})
    assert (result["mean_length"], bool(result["env_code"])) == (13, True)
    assert runs.evaluate(tmp_path).result["mean_return"] == result["mean_return"]


def test_evaluation_does_not_favour_short_episodes():
    env = make_env("rlsuite/Gridworld-v0", {"layout": ["GS#S.......G"], "step_reward": -1}, 10)
    played = evaluation.play_episodes(
        env, lambda _, seen, starts: np.where(seen < 2, 0, 2), 1003, seed=0, gamma=0.5
    )
    assert len(played.returns) == 1003
    assert played.lengths.mean() == pytest.approx(4.5, abs=0.3)
    assert set(played.discounted) == {0, -2 + 0.5**6}


def test_the_interval_is_students():
    samples = np.random.default_rng(0).normal(size=7)
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    assert results.interval(samples) == pytest.approx(list(expected))


def test_seed_streams_never_meet():
    seeds = [
        [Config(env="", seed=seed).seed_for(stream) for seed in range(200)]
        for stream in ("training", "selection", "test")
    ]
    assert max(seeds[0]) + 2**27 < min(seeds[1]) < max(seeds[1]) + 2**27 < min(seeds[2])
    assert len(set(seeds[0])) == 200


def test_comparing_imports_nothing_that_a_run_names(tmp_path, monkeypatch):
    train(tmp_path / "run", GRID)
    (tmp_path / "planted.py").write_text("raise SystemExit('it was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    config = tmp_path / "run/config.yaml"
    config.write_text(config.read_text().replace("env: rlsuite/", "env: planted:rlsuite/"))
    assert runs.compare([tmp_path / "run"], out=tmp_path / "out").result["methods"]


class Wide(sb3.common.policies.ActorCriticPolicy):
    def __init__(self, *arguments, width=64, **others):
        super().__init__(*arguments, net_arch=[width], **others)


def test_a_custom_policy_takes_its_own_arguments_and_its_bases(tmp_path, monkeypatch):
    monkeypatch.setattr(toy_envs, "Wide", Wide, raising=False)
    own = {"policy": "toy_envs.Wide", "policy_kwargs": {"width": 7, "activation_fn": "ELU"}}
    train(tmp_path, {"hyperparameters": own})
    with runs.load(tmp_path) as loaded:
        assert "out_features=7, bias=True)\n    (1): ELU" in str(
            loaded.learner.model.policy.mlp_extractor
        )


class Silenced(sb3.common.vec_env.VecCheckNan):
    def step_wait(self):
        seen, rewards, *rest = super().step_wait()
        return seen, 0 * rewards, *rest


def test_a_table_learns_through_its_wrappers(tmp_path, monkeypatch):
    monkeypatch.setattr(toy_envs, "Silenced", Silenced, raising=False)
    settings = {
        "env": GRID["env"],
        "algo": "q-learning",
        "steps": 3000,
        "evaluation": QUICK["evaluation"],
    }
    settings |= {"env_kwargs": {"layout": ["S.G"]}, "hyperparameters": {"initial_value": 0}}
    runs.train(settings | {"vec_wrappers": ["toy_envs.Silenced"]}, out=tmp_path)
    with runs.load(tmp_path, checkpoint="latest") as loaded:
        assert not loaded.learner.action_values().any()


def test_an_actor_that_moves_to_more_copies_has_a_memory_for_each():
    settings = {"policy_kwargs": {"lstm_hidden_size": 4}}
    learner = make_learner(
        "recurrent-ppo", make_env("Drift-v0", {}, 1), Setup(hyperparameters=settings, seed=0)
    )
    used, fresh = Acting(learner, greedy=True), Acting(learner, greedy=True)
    seen = np.ones((3, *learner._observation_space.shape), np.float32)
    used(seen[:1], None, np.ones(1, bool))
    for starts in (np.ones(3, bool), np.zeros(3, bool)):
        np.testing.assert_array_equal(used(seen, None, starts), fresh(seen, None, starts))
