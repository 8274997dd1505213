import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from gymnasium.utils.env_checker import check_env

import rlsuite.envs  # noqa: F401
from rlsuite.core.errors import InputError
from rlsuite.envs.go import rules
from rlsuite.envs.go.game import Go
from rlsuite.envs.go.rendering import as_text

ID = "rlsuite/Go-v0"


def after(game, *moves):
    """Moves are (row, column), or None for a pass."""
    state = game.start()
    for move in moves:
        action = game.points if move is None else move[0] * game.size + move[1]
        assert game.legal(state)[0, action]
        state = game.play(state, [action])
    return state


def random_positions(game, count, seed=0):
    random, states = np.random.default_rng(seed), game.start(count)
    streams = random.integers(2**63, size=count, dtype=np.uint64)
    rules.play_at_random(states, streams, random.integers(2 * game.points, size=count))
    return states[~game.is_over(states)]


def their_board(state, size):
    black, white = np.reshape(state.observation_tensor(0), (4, -1))[:2]
    return (black + 2 * white).astype(np.int8).tobytes()


@pytest.mark.parametrize(("size", "games"), [(5, 500), (6, 60), (9, 15), (19, 2)])
def test_random_games_agree_with_open_spiel(size, games):
    """OpenSpiel forbids only simple ko, and calls any other repetition a draw. So a move may be
    legal there and not here, exactly when it brings back an earlier board."""
    game, random, superkos = Go(size, 7.5), np.random.default_rng(size), 0
    options = {"board_size": size, "komi": 7.5, "max_game_length": game.max_moves}
    theirs, states = pyspiel.load_game("go", options), game.start(games)
    others = [theirs.new_initial_state() for _ in states]
    seen = [set() for _ in states]
    while len(rows := np.flatnonzero(~game.is_over(states))):
        legal, boards = game.legal(states[rows]), game.stones(states[rows])
        actions = (random.random(legal.shape) * legal).argmax(axis=1)
        for row, ours, board, action in zip(rows, legal, boards, actions, strict=True):
            other = others[row]
            assert their_board(other, size) == board.tobytes()
            seen[row].add(board.tobytes())
            allowed, own = set(other.legal_actions()), set(np.flatnonzero(ours).tolist())
            assert own <= allowed
            for extra in allowed - own:
                assert their_board(other.child(extra), size) in seen[row]
                superkos += 1
            other.apply_action(action)
            assert action == game.points or their_board(other, size) not in seen[row]
        states[rows] = game.play(states[rows], actions)
    assert all(each.is_terminal() for each in others)
    assert superkos or size > 5
    # It gives only the winner. A komi half a point either side of our score pins the margin.
    for other, lead in zip(others, game.scores(states), strict=True):
        for shift, winner in [(-0.5, 1), (0.5, -1)]:
            replay = pyspiel.load_game("go", options | {"komi": 7.5 + lead + shift})
            state = replay.new_initial_state()
            for action in other.history():
                state.apply_action(action)
            assert state.returns()[0] == winner


def test_ko_suicide_and_the_end():
    game = Go(5, 0.5)
    ko = [(0, 1), (0, 2), (1, 0), (1, 3), (2, 1), (2, 2), (1, 2), (1, 1)]
    state = after(game, *ko)
    assert as_text(game.stones(state)[0]).splitlines()[1:4] == [
        " 5 . X O . .",
        " 4 X O . O .",
        " 3 . X O . .",
    ]
    assert not game.legal(state)[0, 7]
    assert game.legal(after(game, *ko, (4, 4), (4, 0)))[0, 7]
    assert not game.legal(after(game, (0, 1), None, (1, 0)))[0, 0]  # White's suicide in the corner
    ended = after(game, (2, 2), None, None)
    assert not game.legal(ended).any()
    assert game.scores(ended) == 24.5
    assert game.scores(after(game, (2, 2), (0, 0))) == -0.5


def test_liberty_planes_match_a_labelling_of_the_chains():
    from scipy import ndimage

    game = Go(7, 7.5)
    states = random_positions(game, 60)
    for planes, board, mover in zip(
        game.observe(states), game.stones(states), game.movers(states), strict=True
    ):
        liberties = np.zeros(board.shape)
        for colour in (1, 2):
            chains, count = ndimage.label(board == colour)
            for chain in (chains == each + 1 for each in range(count)):
                liberties[chain] = (ndimage.binary_dilation(chain) & (board == 0)).sum()
        own = 1 if mover > 0 else 2
        wanted = board == own, board == 3 - own, liberties == 1, liberties == 2
        np.testing.assert_equal(planes[..., [0, 1, 3, 4]], np.stack(wanted, axis=-1))


def test_an_observation_gives_back_its_state_and_its_key():
    game = Go(5, 7.5)
    states = random_positions(game, 3000)
    seen, rebuilt = game.observe(states), game.from_observations(game.observe(states))
    np.testing.assert_equal(game.observe(rebuilt), seen)
    keys = game.keys(states, game.legal(states))
    np.testing.assert_equal(game.keys(rebuilt, game.legal(rebuilt)), keys)
    assert len(set(keys)) == len({each.tobytes() for each in seen})


def test_the_rules_have_the_eight_symmetries():
    game, random = Go(5, 7.5), np.random.default_rng(0)
    assert len({each.tobytes() for each in game.symmetries}) == 8
    places = np.column_stack([game.symmetries.argsort(axis=1), np.full(8, 25)])
    states = game.start(8)
    for _ in range(40):
        states = game.play(states, places[:, random.choice(np.flatnonzero(game.legal(states)[0]))])
        seen = game.observe(states).reshape(8, 25, 8)
        np.testing.assert_equal(seen, seen[0][game.symmetries])


@pytest.mark.parametrize("render_mode", ["ansi", "rgb_array"])
def test_gymnasium_accepts_it(render_mode):
    check_env(gym.make(ID, size=9, colour="random", render_mode=render_mode).unwrapped)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_env_is_copies_of_the_single_one(mode):
    options, random = {"colour": "random", "max_episode_steps": 18}, np.random.default_rng(0)
    native = gym.make_vec(ID, 5, autoreset_mode=mode, **options)
    serial = gym.vector.SyncVectorEnv([lambda: gym.make(ID, **options)] * 5, autoreset_mode=mode)
    np.testing.assert_equal(native.reset(seed=3)[0], serial.reset(seed=3)[0])
    ends = np.zeros(2)
    for _ in range(200):
        masks = native.action_masks() | (random.random((5, 26)) < 0.01)
        actions = (random.random(masks.shape) * masks).argmax(axis=1)
        ours, theirs = native.step(actions), serial.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        for copy in np.flatnonzero(ours[4].get("_final_obs", ())):
            np.testing.assert_equal(ours[4]["final_obs"][copy], theirs[4]["final_obs"][copy])
        ends += ours[2].sum(), ours[3].sum()
    assert ends.all()


def test_rewards_are_the_agents():
    def passing(observation, mask):
        return len(mask) - 1

    for colour, first, reward in [("black", 12, 1), ("black", 25, -1), ("white", 25, 1)]:
        env = gym.make(ID, opponent=passing, colour=colour)
        env.reset()
        outcome = env.step(first)
        assert (outcome if outcome[2] else env.step(25))[1:3] == (reward, True)
    env = gym.make(ID, opponent="self")
    env.reset()
    assert [env.step(each)[1:3] for each in (12, 12)] == [(0, False), (-1, True)]


def test_bad_input():
    with pytest.raises(InputError, match="size: input should be less than or equal to 19"):
        gym.make(ID, size=21)
    env = gym.make(ID, opponent=lambda *_: 0)
    env.reset()
    with pytest.raises(ValueError, match="outside Discrete"):
        env.step(26)
    with pytest.raises(InputError, match="opponent chose 0"):
        env.step(0)
    saved = (copies := gym.make_vec(ID, 2)).get_state()
    saved["state/board"][0, rules.HEADER] = 0
    with pytest.raises(ValueError, match="not of this board"):
        copies.set_state(saved)
