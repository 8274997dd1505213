"""A checkpoint costs little memory beyond the state itself, and is read as it was written."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
from learner_cases import load_tree

from rlsuite.scenarios import runs
from rlsuite.training import resolution
from rlsuite.training.imports import Definitions
from rlsuite.training.store import storage
from rlsuite.training.store.stored_arrays import read_header
from rlsuite.tuning.trial import Job, run_job

WIDTH, ROWS = 10_000, 800
BUFFER_BYTES = 2 * ROWS * WIDTH * 4
SETTINGS = {
    "env": "Wide-v0",
    "algo": "sb3-dqn",
    "steps": ROWS,
    "evaluation": {"times": 1, "episodes": 1, "final_episodes": 2},
    "hyperparameters": {
        "buffer_size": ROWS,
        "learning_starts": ROWS - 8,
        "batch_size": 2,
        "policy_kwargs": {"net_arch": [1]},
    },
}


class Wide(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (WIDTH,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(WIDTH, np.float32), {}

    def step(self, action):
        return self.reset()[0], 1.0, True, False, {}


@pytest.fixture(autouse=True)
def _registered(monkeypatch, quick_runs):
    monkeypatch.setitem(gym.registry, "Wide-v0", gym.envs.registration.EnvSpec("Wide-v0", Wide))


def buffers_held_by(action):
    """The most that Python and NumPy had allocated, in replay buffers."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / BUFFER_BYTES
    finally:
        tracemalloc.stop()


def test_no_step_of_a_runs_life_holds_a_second_buffer(tmp_path):
    runs.train(SETTINGS, out=tmp_path)
    assert 1 < buffers_held_by(lambda: runs.resume(tmp_path, steps=ROWS + 8)) < 1.3
    assert buffers_held_by(lambda: runs.evaluate(tmp_path)) < 1.3
    assert buffers_held_by(lambda: runs.load_policy(tmp_path)) < 1.3
    saved = load_tree(tmp_path / "checkpoints/latest.safetensors")["learner"]["replay"]
    with runs.load(tmp_path, checkpoint="latest") as loaded:
        observations = loaded.learner.model.replay_buffer.observations
    assert observations.any(axis=2).all()
    with runs.load(tmp_path, checkpoint="latest", only_to_act=True) as loaded:
        assert loaded.learner.model.replay_buffer.size() == 0
    assert np.array_equal(observations, saved["arrays"]["observations"])


def test_a_retest_keeps_no_copy_of_the_buffer():
    config = resolution.resolve_config(SETTINGS)
    job = Job(config, (0,), Definitions.of(config), test=True)
    run_job(job, lambda *_: False)  # so that imports are not counted
    assert 1 < buffers_held_by(lambda: run_job(job, lambda *_: False)) < 1.3


def test_the_reader_agrees_with_the_librarys(tmp_path):
    values = np.random.default_rng(0).uniform(0, 100, (7, 3, 2))
    arrays = {kind: values.astype(kind) for kind in "?bBhHiIqQefd"}
    arrays |= {"empty": np.zeros((0, 3)), "scalar": np.array(2.5)}
    safetensors.numpy.save_file(arrays, tmp_path / "file", {"key": "text"})
    with (tmp_path / "file").open("rb") as file:
        metadata, stored = read_header(file)
        assert metadata == {"key": "text"}
        for name, array in safetensors.numpy.load_file(tmp_path / "file").items():
            np.testing.assert_array_equal(np.asarray(stored[name]), array, strict=True)
            if array.ndim:
                np.testing.assert_array_equal(stored[name][5:99], array[5:99], strict=True)


def test_damage_to_any_byte_is_found_even_in_what_stays_on_disk(tmp_path):
    file = tmp_path / "file"
    storage.save_tree(file, {"weights": np.ones((2, 2)), "replay": [np.arange(6.0)]})
    whole = file.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for content in (flipped, whole[:place]):
            file.write_bytes(content)
            with pytest.raises(storage.Damaged), storage.open_tree(file, on_disk="replay"):
                pass
