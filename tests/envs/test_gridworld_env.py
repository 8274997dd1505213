import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as check_sb3_env

from rlsuite.core.errors import InputError
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld.env import GridworldEnv
from rlsuite.envs.gridworld.readers import BUILT_IN

ID = "rlsuite/Gridworld-v0"
OBSERVATIONS = ["index", "coordinates", "window", "walls", "image"]
LEFT, DOWN, RIGHT, UP = range(4)
EVERYTHING = """
slip: 0.3
moves: 8
bump_reward: -0.5
legend:
  C: {kind: cliff, reward: -5}
  T: {teleport: t, reward: 0.25}
  t: {reward: 0.5}
  J: {jump: t, reward: 2}
  W: {wind: left}
map: |
  S.T#t
  C.W.J
  SH..G
"""


def from_yaml(tmp_path, text):
    (tmp_path / "map.yaml").write_text(text)
    return tmp_path / "map.yaml"


def walk(env, *actions):
    env.reset(seed=0)
    return [env.step(action)[:3] for action in actions]


@pytest.mark.parametrize(
    "arguments",
    [{}, *({"layout": name} for name in BUILT_IN), *({"observation": o} for o in OBSERVATIONS)],
    ids=str,
)
def test_passes_both_checkers_without_warnings(arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(ID, **arguments).unwrapped)
        check_sb3_env(gym.make(ID, **arguments))


def test_is_usable_without_torch_or_an_import():
    code = (
        "import sys, gymnasium;"
        f"env = gymnasium.make('rlsuite.envs:{ID}'); env.reset(); env.step(0);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(4))
def test_model_equals_frozenlakes_table(seed):
    rows = generate_random_map(6, seed=seed)
    lake = gym.make("FrozenLake-v1", desc=rows).unwrapped
    theirs = FiniteModel.from_table(lake.P, lake.initial_state_distrib)
    ours = GridworldEnv(rows, slip=2 / 3, step_reward=0).model()
    np.testing.assert_allclose(ours.transitions.toarray(), theirs.transitions.toarray())
    np.testing.assert_allclose(ours.rewards, theirs.rewards)
    np.testing.assert_array_equal(ours.start, theirs.start)


def test_cliff_equals_gymnasiums():
    table, env = gym.make("CliffWalking-v1").unwrapped.P, GridworldEnv("cliff")
    for state in range(37):
        for ours, theirs in {LEFT: 3, DOWN: 2, RIGHT: 1, UP: 0}.items():
            env.state = state
            assert env.step(ours)[:3] == table[state][theirs][0][1:]


def test_wind_follows_the_books_formula():
    env, strength = GridworldEnv("windy-king"), [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    for state in (each for each in range(70) if strength[each % 10] and each != 37):
        for action, (dy, dx) in enumerate(env.world.directions):
            env.state, (y, x) = state, divmod(state, 10)
            expected = np.clip(y + dy - strength[x], 0, 6) * 10 + np.clip(x + dx, 0, 9)
            assert env.step(action)[0] == expected


def test_samples_follow_the_model(tmp_path):
    copies, path = 20_000, from_yaml(tmp_path, EVERYTHING)
    env, single = gym.make_vec(ID, copies, layout=path), GridworldEnv(path)
    model = single.model()
    for state in np.flatnonzero(single.world.occupiable):
        for action in range(8):
            env.reset()
            env.states[:] = state
            reached, rewards, ended, _, _ = env.step(np.full(copies, action))
            seen = np.bincount(reached[~ended], minlength=15) / copies
            expected = model.transitions[[state * 8 + action]].toarray()[0]
            np.testing.assert_allclose(seen, expected, atol=0.025)
            assert rewards.mean() == pytest.approx(model.rewards[state, action], abs=0.1)


def test_legend_rewards_and_destinations(tmp_path):
    text = "step_reward: 0\nbump_reward: -1\nlegend: {T: {teleport: t, reward: 2}, t: {reward: 3}, "
    text += "J: {jump: S, reward: 7}}\nmap: ST#tJ"
    steps = walk(GridworldEnv(from_yaml(tmp_path, text)), LEFT, RIGHT, RIGHT, UP)
    assert steps == [(0, -1, False), (3, 5, False), (4, 0, False), (0, 7, False)]


def test_defaults_pay_the_step_on_every_move():
    assert walk(GridworldEnv(["S.G"]), RIGHT, RIGHT) == [(1, -0.01, False), (2, 0.99, True)]
    assert walk(GridworldEnv(["HSG"]), LEFT) == [(0, -0.01, True)]


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_vector_env_equals_single_envs(tmp_path, mode, observation):
    shared = {"layout": from_yaml(tmp_path, EVERYTHING), "observation": observation}
    shared |= {"max_episode_steps": 6, "exploring_starts": observation == "index"}
    native = gym.make_vec(ID, 5, autoreset_mode=mode, **shared)
    singles = gym.make_vec(ID, 5, "sync", {"autoreset_mode": mode}, **shared)
    np.testing.assert_array_equal(native.reset(seed=3)[0], singles.reset(seed=3)[0])
    for actions in np.random.default_rng(0).integers(8, size=(50, 5)):
        *ours, our_infos = native.step(actions)
        *theirs, their_infos = singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_array_equal(native.action_masks(), singles.call("action_masks"))
        assert ours[0] in native.observation_space
        ended = ours[2] | ours[3]
        for copy in np.flatnonzero(ended) if mode is AutoresetMode.SAME_STEP else ():
            np.testing.assert_equal(our_infos["final_obs"][copy], their_infos["final_obs"][copy])
        if mode is AutoresetMode.DISABLED and ended.any():
            restarted = [each.reset(options={"reset_mask": ended})[0] for each in (native, singles)]
            np.testing.assert_array_equal(*restarted)


def test_saved_state_continues_exactly():
    for make, action in [
        (lambda: GridworldEnv("four-rooms"), RIGHT),
        (lambda: gym.make_vec(ID, 3, layout="four-rooms", max_episode_steps=9), [1, 2, 2]),
    ]:
        first, second = make(), make()
        walk(first, *[action] * 5)
        second.set_state(first.get_state())
        np.testing.assert_equal(*([env.step(action) for _ in range(30)] for env in (first, second)))


def test_partial_observations():
    rows = ["#H.", ".SG"]
    assert GridworldEnv(rows, observation="coordinates").reset()[0].tolist() == [1, 1]
    assert GridworldEnv(rows, observation="walls").reset()[0].tolist() == [0, 1, 0, 0]
    walls, hazards, goals = GridworldEnv(rows, observation="window").reset()[0].reshape(3, 9)
    assert walls.tolist() == [1, 0, 0, 0, 0, 0, 1, 1, 1]
    assert (hazards.nonzero()[0].tolist(), goals.nonzero()[0].tolist()) == ([1], [5])
    aliased = GridworldEnv("aliased").observe(np.arange(5))
    assert len(np.unique(aliased, axis=0)) == 4
    assert (aliased[1] == aliased[3]).all()


def test_masks_forbid_only_moves_that_cannot_go_anywhere():
    assert GridworldEnv(["S#", ".G"]).action_masks().tolist() == [False, True, False, False]
    assert GridworldEnv(["S#", ".G"], slip=0.2).action_masks().tolist() == [True, True, True, False]


def test_rendering_shows_the_agent():
    env = GridworldEnv(["S.G"], render_mode="ansi")
    walk(env, RIGHT)
    assert env.render() == "S @ G"
    env.render_mode = "rgb_array"
    middle = env.render()
    env.reset()
    assert (middle != env.render()).any(axis=(0, 2)).nonzero()[0].max() < middle.shape[1] * 2 / 3


@pytest.mark.parametrize("action", [-1, 4])
def test_actions_outside_the_space_are_refused(action):
    with pytest.raises(ValueError, match="outside"):
        GridworldEnv().step(action)
    with pytest.raises(ValueError, match="outside"):
        gym.make_vec(ID, 2).step([0, action])


@pytest.mark.parametrize(
    "arguments", [{"slip": 1.5}, {"step_reward": np.nan}, {"observation": "x"}, {"start": "9"}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        GridworldEnv(**arguments)


def test_stock_sb3_learns_it():
    env = gym.make(ID, layout=["S..", ".#.", "H.G"])
    model = sb3.PPO("MlpPolicy", env, 1e-2, n_steps=256, batch_size=256, seed=0).learn(1280)
    observation = env.reset()[0]
    for _ in range(4):
        observation, reward, *_ = env.step(model.predict(observation, deterministic=True)[0])
    assert reward == 0.99
