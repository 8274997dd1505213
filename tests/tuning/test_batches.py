import os
import signal

import numpy as np
import pytest
from learner_cases import end_of, settings_of

from rlsuite.envs.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.tuning.batches import resume_many, train_many


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_a_batch_that_is_stopped_and_resumed_equals_its_runs_one_by_one(tmp_path):
    settings = settings_of("sb3-a2c", {"steps": 12_000, "seed": 3, "evaluation": {"times": 1}})
    folder, sent = tmp_path / "batch", []

    def stop(steps, *_):
        if steps and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    with pytest.raises(KeyboardInterrupt, match=f"rlsuite resume {folder}$"):
        train_many(
            settings, algos=["SB3-A2C", "a2c"], seeds=2, out=folder, workers=1, progress=stop
        )
    assert end_of(folder / "a2c-3")[0][0]["learner"]["attributes"]["num_timesteps"] > 0
    assert not (folder / "sb3-a2c-4/checkpoints/latest.safetensors").exists()
    result = resume_many(folder, workers=2).result
    assert {each["method"]: each["seeds"] for each in result["methods"]} == {
        "a2c": [3, 4],
        "sb3-a2c": [3, 4],
    }
    assert result["report"] == str(folder / "report.html")
    runs.train(settings | {"algo": "a2c"}, out=tmp_path / "alone")
    np.testing.assert_equal(end_of(folder / "a2c-3"), end_of(tmp_path / "alone"))


def test_a_bad_config_stops_a_batch_before_it_writes(tmp_path):
    with pytest.raises(InputError, match="td3: does not fit"):
        train_many({"env": "CartPole-v1"}, algos=["ppo", "td3"], out=tmp_path / "batch", workers=1)
    assert not list(tmp_path.iterdir())


def test_a_run_that_fails_leaves_the_others_to_finish(tmp_path):
    """The env's own assertion stops SB3's PPO, which ignores the masks."""
    settings = {"env": "toy_envs:Forbidden-v0", "steps": 64, "hyperparameters": {"n_steps": 64}}
    with pytest.raises(InputError, match=r"(?s)ppo-7: .*an illegal action was taken"):
        train_many(settings, algos=["sb3-ppo", "maskable-ppo"], seeds=[7], out=tmp_path, workers=1)
    assert (tmp_path / "maskable-ppo-7/report.html").exists()
