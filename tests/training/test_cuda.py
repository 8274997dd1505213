"""Each learner that can use a GPU trains, resumes, acts and exports on one."""

import numpy as np
import pytest
import torch
from learner_cases import CASES, TABLES, crash_at, settings_of

from rlsuite.scenarios import runs

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no CUDA device"),
    pytest.mark.usefixtures("quick_runs"),
]

ON_A_CPU = {*TABLES, "reinforce", "actor-critic", "a3c"}


@pytest.mark.parametrize("case", [each for each in CASES if each not in ON_A_CPU])
def test_a_run_on_a_gpu_resumes_there_and_opens_on_a_cpu(tmp_path, case):
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    with pytest.raises(SystemExit):
        runs.train(settings_of(case, {"device": "cuda"}), out=tmp_path, progress=crash_at(240))
    result = runs.resume(tmp_path).result
    assert result["steps"] >= 480
    assert torch.cuda.max_memory_allocated() > idle
    assert np.isfinite(runs.evaluate(tmp_path, device="cpu").result["mean_return"])
    assert runs.export(tmp_path, bare=True)[0].exists()


@pytest.mark.parametrize("algo", ["ppo", "a2c", "dqn"])
def test_masks_hold_and_are_learned_under_on_a_gpu(tmp_path, algo):
    own = {"ppo": {"n_steps": 64}, "a2c": {}, "dqn": {"target_update_interval": 50}}[algo]
    settings = {"env": "Forbidden-v0", "algo": algo, "steps": 1500, "device": "cuda"}
    result = runs.train(settings | {"hyperparameters": own}, out=tmp_path).result
    assert result["mean_return"] > result["random_return"] + 4
