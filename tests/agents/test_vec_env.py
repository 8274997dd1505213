import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_util import make_vec_env
from toy_envs import TAXI

from rlsuite.agents.vec_env import EpisodeMonitor, GymnasiumVecEnv
from rlsuite.core.errors import InputError

GRID = "rlsuite.envs:rlsuite/Gridworld-v0"
CASES = {
    "native": (GRID, lambda mode: {"autoreset_mode": mode}),
    "sync": (TAXI, lambda mode: {"vector_kwargs": {"autoreset_mode": mode}}),
    "without partial reset": ("CartPole-v1", lambda mode: {}),
}


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("case", CASES)
def test_the_adapter_equals_sb3s_own_vec_env(case, mode):
    env_id, options = CASES[case]
    shared = {"max_episode_steps": 12} | ({"layout": "frozenlake-4x4"} if env_id == GRID else {})
    ours = EpisodeMonitor(GymnasiumVecEnv(gym.make_vec(env_id, 3, **shared, **options(mode))))
    stock = make_vec_env(env_id, 3, seed=7, env_kwargs=shared)
    ours.seed(7)
    np.testing.assert_array_equal(ours.reset(), stock.reset())
    kept = []
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        kept.append((ours.step(actions), stock.step(actions)))
        if env_id == GRID:
            np.testing.assert_equal(
                *(np.array(env.env_method("action_masks")) for env in (ours, stock))
            )
    for (*own, own_infos), (*theirs, their_infos) in kept:
        np.testing.assert_equal(own, theirs)
        for info, expected in zip(own_infos, their_infos, strict=True):
            assert info.get("TimeLimit.truncated", False) == expected.pop("TimeLimit.truncated")
            if episode := expected.pop("episode", None):
                assert (info["episode"]["r"], info["episode"]["l"]) == (episode["r"], episode["l"])
            np.testing.assert_equal({key: info[key] for key in expected}, expected)


def test_a_wrapped_env_that_resets_late_is_refused():
    with pytest.raises(InputError, match="same-step"):
        GymnasiumVecEnv(gym.wrappers.vector.ClipReward(gym.make_vec("CartPole-v1", 2), 0, 1))
