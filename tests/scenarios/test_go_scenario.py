import io
import subprocess

import numpy as np
import pytest
from forked_workers import warm
from scipy.stats import binomtest
from sgfmill import sgf, sgf_moves

from rlsuite.apps.go import Colour, play_person
from rlsuite.core.errors import InputError
from rlsuite.envs.go.game import Go
from rlsuite.scenarios import runs
from rlsuite.scenarios.go import matches, players, yardstick
from rlsuite.scenarios.go.gtp import Engine
from rlsuite.scenarios.go.interactive_game import InteractiveGame

SMALL = {
    "env": "rlsuite/Go-v0",
    "steps": 24_000,
    "n_envs": 64,
    "hyperparameters": {"channels": 16, "blocks": 1, "simulations": 8, "play_simulations": 8},
    "evaluation": {"times": 1, "episodes": 20, "final_episodes": 4},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(yardstick, "OPPONENTS", {"random": 0, "rollouts-50": 20})
        return folder, runs.train(SMALL, out=folder).result


@pytest.fixture
def loaded(trained):
    with runs.load(trained[0]) as experiment:
        yield experiment


def replayed(file):
    """The record, and Black's lead by sgfmill's own rules."""
    record = sgf.Sgf_game.from_bytes(file.read_bytes())
    board, moves = sgf_moves.get_setup_and_moves(record)
    for colour, point in moves:
        if point:
            board.play(*point, colour)
    return record, moves, board.area_score() - record.get_komi()


def test_self_play_learns_to_beat_players_that_it_never_met(loaded, trained):
    first, last = (each.parts for each in loaded.curve)
    assert first["rollouts-50"] < 0.5 < 0.8 < min(last.values())
    assert trained[1]["checkpoint_steps"] == trained[1]["steps"]
    assert trained[1]["mean_return"] == 1
    page = (trained[0] / "report.html").read_text()
    assert "As White against rollouts-50" in page
    assert ("GNU Go" in trained[1]["opponents"]) == bool(players.find_gnu_go())


def test_it_passes_when_that_wins_the_whole_board_and_never_when_it_loses(loaded):
    game = loaded.yardstick.game
    ahead = game.play(game.play(game.start(), [12]), [25])
    assert loaded.learner.choose(game, ahead) == 25
    assert loaded.learner.choose(Go(5, 30), ahead) != 25


def test_the_saved_games_replay_to_their_results(trained):
    files = list((trained[0] / "games").glob("*-against-*.sgf"))
    assert len(files) >= 4
    for file in files:
        record, _, lead = replayed(file)
        assert record.get_root().get("RE") == f"{'BW'[lead < 0]}+{abs(lead)}"
        assert record.get_player_name(file.name[0]) == "rlsuite"


def test_a_match_varies_only_the_opponents_first_move_and_search_beats_chance():
    game, chance = Go(5, 0.5), {"chance": players.rollouts(0, 1)}
    games = matches.play_matches(game, lambda g, s, _: g.legal(s).argmax(axis=1), chance, 20, 0)
    firsts = [{each.moves[turn].action for each in games[:20]} for turn in (0, 1)]
    assert firsts[0] == {0}
    assert len(firsts[1]) > 10
    games = matches.play_matches(game, players.rollouts(50, 0), chance, 20, 0)
    found, wins = matches.tally(games), sum(each.lead > 0 for each in games)
    assert found["win_rate"] == wins / 40 > 0.85
    mixed = [each._replace(lead=1 if index < 13 else -1) for index, each in enumerate(games)]
    assert matches.tally(mixed)["win_rate_ci"] == pytest.approx(binomtest(13, 40).proportion_ci())


@pytest.mark.parametrize(
    ("line", "response"),
    [
        ("7 protocol_version # hello\r\n", "=7 2"),
        ("known_command\tgenmove", "= true"),
        ("known_command loadsgf", "= false"),
        ("3 fly", "?3 unknown command"),
        ("3", "?3 unknown command"),
        ("boardsize 19", "? unacceptable size"),
        ("boardsize five", "? syntax error"),
        ("komi nan", "? syntax error"),
        ("play red A1", "? syntax error"),
        ("play b I1", "? syntax error"),
        ("play b", "? syntax error"),
        ("play WHITE c3", "? illegal move"),
        ("play w T19", "? illegal move"),
        ("genmove b w", "? syntax error"),
    ],
)
def test_gtp_answers_and_keeps_its_board(loaded, line, response):
    engine = Engine(InteractiveGame(loaded))
    assert engine.respond("play black C3") == "= \n\n"
    assert engine.respond(line) == response + "\n\n"
    assert engine.respond("final_score") == "= B+17.5\n\n"


def test_gtp_sets_up_positions_undoes_and_plays_on_after_passes(loaded, tmp_path):
    engine = Engine(InteractiveGame(loaded, folder=tmp_path))
    assert engine.respond("undo") == "? cannot undo\n\n"
    assert engine.respond("  # nothing") == ""
    moves = ["w A1", "b A2", "b pass", "w pass", "b B1"]
    for line in ["komi 0", *(f"play {each}" for each in moves)]:
        assert engine.respond(line) == "= \n\n"
    assert engine.respond("showboard").splitlines()[-3:-1] == [" 2 X . . . .", " 1 . X . . ."]
    engine.respond("undo")
    assert engine.respond("final_score") == "= 0\n\n"
    engine.respond("clear_board")
    engine.respond("genmove w")
    assert [len(replayed(tmp_path / f"game-{each}.sgf")[1]) for each in (1, 2)] == [4, 1]


def test_the_gtp_command_survives_any_bytes(trained):
    lines = b"\xff\xfe\x00\n1 genmove b\n2 quit\n3 name\n"
    command = [warm("python"), "-m", "rlsuite.apps.main", "go", "gtp", trained[0]]
    done = subprocess.run(command, input=lines, capture_output=True, check=True)
    unknown, move, farewell, rest = done.stdout.decode().split("\n\n")
    assert (unknown, move[:3], farewell, rest) == ("? unknown command", "=1 ", "=2 ", "")


def test_a_person_plays_a_whole_game(loaded, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("z9\na1\nundo\nA5\n" + "pass\n" * 200))
    play_person(loaded, tmp_path, Colour.white)
    record, moves, lead = replayed(tmp_path / "game-1.sgf")
    assert moves[1] == ("w", (4, 0))
    assert record.get_player_name("b") == "rlsuite"
    output = capsys.readouterr().out
    assert "'z9' is not a legal move" in output
    assert f"Result: {'BW'[lead < 0]}+{abs(lead)}" in output


def test_a_model_free_learner_plays_too(tmp_path, monkeypatch):
    monkeypatch.setattr(yardstick, "OPPONENTS", {"random": 0})
    monkeypatch.setattr(players, "find_gnu_go", lambda: None)
    settings = {"env": SMALL["env"], "algo": "maskable-ppo", "steps": 80_000}
    checks = {"evaluation": {"times": 1, "episodes": 100, "final_episodes": 2}}
    runs.train(settings | checks, out=tmp_path)
    with runs.load(tmp_path) as loaded:
        assert loaded.curve[-1].value > max(loaded.curve[0].value, 0.6)
        assert InteractiveGame(loaded).generate(1) in np.arange(26)


def test_alphazero_refuses_another_env():
    with pytest.raises(InputError, match="alphazero learns rlsuite/Go-v0"):
        runs.train({"env": "CartPole-v1", "algo": "alphazero"})
