"""A checkpoint names all that it holds and has a version. An older one is given those names."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from learner_cases import load_tree
from pinned_runs import CASES

from rlsuite.core.errors import InputError
from rlsuite.scenarios import runs
from rlsuite.training.store import checkpoints, conversion, storage
from rlsuite.training.store.run_folder import RunFolder
from rlsuite.training.store.stored_arrays import StoredArray

RELEASE = Path(__file__).with_name("stored") / "release-0.3.0"


@contextlib.contextmanager
def loaded(name):
    with contextlib.chdir(RELEASE), runs.load(name, checkpoint="latest") as experiment:
        yield experiment


def saved_anew(name, folder):
    """A stored run's latest checkpoint, as today's code writes it."""
    run = RunFolder(shutil.copytree(RELEASE / name, folder / "run"))
    with loaded(name) as experiment:
        state = experiment.checkpoint_state() | {"seconds": 1e9, "log_size": 0}
        checkpoints.save(run, state, as_best=False)
    return run.checkpoint("latest")


@pytest.mark.parametrize("name", CASES)
def test_a_converted_checkpoint_is_what_would_be_saved_today(tmp_path, name):
    today = load_tree(saved_anew(name, tmp_path))
    old = RELEASE / name / "checkpoints/latest.safetensors"
    with loaded(name) as experiment:
        converted = conversion.convert(load_tree(old), experiment)
    assert converted.keys() == today.keys()
    assert converted["learner"].keys() == today["learner"].keys()
    # These are restored only once learning begins, or only with the env.
    unrestored = {"random", "noise", "action_space"} if "modules" in today["learner"] else set()
    if today["env"] is None:
        unrestored |= {"observations", "unnormalized_observations", "episode_starts", "returns"}
        unrestored |= {"inputs", "state", "replay"}
    for state in (converted, today):
        state["learner"] = {k: v for k, v in state["learner"].items() if k not in unrestored}
    for key in ("version", "learner", "env"):
        np.testing.assert_equal(converted[key], today[key])


@pytest.mark.parametrize(
    ("name", "key", "shape"),
    [
        ("a2c", "learner/modules/policy/action_net.weight", (4, 6)),
        ("td3", "learner/modules/critic.optimizer/state/critic.qf1.2.bias/exp_avg", (6,)),
        ("sac", "learner/modules/ent_coef_optimizer/state/log_ent_coef/exp_avg", (1,)),
        ("lstm", "learner/memory/vf/cell", (1, 4, 4)),
        ("actor-critic", "learner/networks/critic/moments/q.2.weight/exp_avg_sq", (6, 6)),
        ("monte-carlo", "learner/episode/rewards", (12,)),
        ("alphazero", "learner/moments/stem.bias/exp_avg", (4,)),
    ],
)
def test_the_files_keys_are_readable_paths(tmp_path, name, key, shape):
    arrays = safetensors.numpy.load_file(saved_anew(name, tmp_path))
    assert arrays[key].shape == shape
    arrays.pop("learner/noise/0", None)  # the number of a copy of the env
    parts = {part for each in arrays for part in each.split("/")}
    assert not [part for part in parts if not part or part.isdigit() or part.startswith("_")]


def test_the_order_of_a_checkpoints_entries_does_not_matter():
    def backward(tree):
        if isinstance(tree, dict):
            return {key: backward(part) for key, part in reversed(tree.items())}
        return tree

    with loaded("td3") as experiment:
        state = storage.copy_tree(experiment.get_state())
        shuffled = backward(storage.copy_tree(state))
        shuffled["learner"]["modules"]["actor.optimizer"]["param_groups"][0]["params"].reverse()
        experiment.set_state(shuffled)
        modules = storage.copy_tree(experiment.get_state())["learner"]["modules"]
    np.testing.assert_equal(modules, state["learner"]["modules"])


def test_converting_leaves_a_replay_buffer_on_disk():
    old = RELEASE / "dqn/checkpoints/latest.safetensors"
    with loaded("dqn") as experiment, checkpoints.opened(old, experiment) as state:
        assert set(map(type, state["learner"]["replay"]["arrays"].values())) == {StoredArray}


def test_keys_that_spell_the_same_path_keep_their_own_arrays(tmp_path):
    tree = {"a/b": np.zeros(1), "a": {"b": np.ones(2)}, 1: np.ones(3), "1": np.ones(4)}
    storage.save_tree(tmp_path / "file", tree)
    np.testing.assert_equal(load_tree(tmp_path / "file"), tree)


def test_a_later_version_is_refused_and_left_alone(tmp_path):
    file = saved_anew("dyna-q", tmp_path)
    storage.save_tree(file, load_tree(file) | {"version": checkpoints.VERSION + 1})
    before = file.read_bytes()
    with pytest.raises(InputError, match="needs a newer rlsuite"):
        runs.resume(tmp_path / "run")
    assert file.read_bytes() == before


def test_an_old_checkpoint_of_another_network_is_refused(tmp_path):
    run = shutil.copytree(RELEASE / "reinforce", tmp_path / "run")
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("- 6\n", "- 5\n"))
    with pytest.raises(InputError, match="does not fit the run's config"):
        runs.resume(run)
