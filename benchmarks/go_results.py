"""What Go's learners achieve, on seeds that no setting was chosen on.

python benchmarks/go_results.py outside RUN    # against GNU Go and OpenSpiel's rollout MCTS
python benchmarks/go_results.py duel RUN RUN   # one run against another
python benchmarks/go_results.py searches       # Gumbel against PUCT, after the same short training
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import header, row

from rlsuite.scenarios import runs
from rlsuite.scenarios.go import matches, players, records, yardstick

GAMES, SEED = 100, 2027


def open_spiel_mcts(simulations):
    import pyspiel

    seeds = np.random.default_rng(SEED)

    def reply(game, state, moves):
        options = {"board_size": game.size, "komi": game.komi, "max_game_length": game.max_moves}
        theirs, seed = pyspiel.load_game("go", options), int(seeds.integers(2**31))
        position = theirs.new_initial_state()
        for move in moves:
            position.apply_action(move.action)
        evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
        bot = pyspiel.MCTSBot(theirs, evaluator, 2**0.5, simulations, 1000, True, seed, False)
        # It allows a repetition that superko forbids, so it gets its best move that we allow.
        legal = game.legal(state[None])[0]
        tried = [each for each in bot.mcts_search(position).children if legal[each.action]]
        return max(tried, key=lambda each: (proven(each), each.explore_count)).action

    def proven(node):
        return node.outcome[node.player] if node.outcome else 0

    return lambda game, states, histories: np.array(
        [reply(game, *each) for each in zip(states, histories, strict=True)]
    )


def show(games):
    first, *rest = matches.as_table(matches.tally_all(games))
    header(*first)
    for each in rest:
        row(*each)


def outside(run, games=GAMES):
    with runs.load(run) as loaded, players.gnu_go(players.find_gnu_go(), SEED) as gnu_go:
        opponents = {"GNU Go": gnu_go, "OpenSpiel MCTS": open_spiel_mcts(1000)}
        game, player = loaded.yardstick.game, players.learned(loaded.learner)
        played = matches.play_matches(game, player, opponents, int(games), SEED)
    print("First move:", records.vertex(game, played[0].moves[0].action))
    show(played)


def duel_games(run, other):
    with runs.load(run) as one, runs.load(other) as two:
        opponent = {Path(other).name: players.learned(two.learner, two.greedy)}
        player = players.learned(one.learner, one.greedy)
        return matches.play_matches(one.yardstick.game, player, opponent, GAMES, SEED)


def duel(run, other):
    """Each takes its turn as the one whose first move is random."""
    show(duel_games(run, other))
    show(duel_games(other, run))


def searches():
    yardstick.OPPONENTS, players.find_gnu_go = {"rollouts-500": 500}, lambda: None
    header("Seed", "Search", "Against rollouts-500", "Against the other search")
    with TemporaryDirectory() as folder:
        for seed in (1, 2, 3):
            places, own = {name: Path(folder, f"{name}-{seed}") for name in ("gumbel", "puct")}, {}
            for name, place in places.items():
                settings = {"env": "rlsuite/Go-v0", "steps": 50_000, "seed": seed}
                settings["evaluation"] = {"times": 1, "episodes": 1, "final_episodes": 60}
                settings["hyperparameters"] = {"search": name, "play_simulations": 16}
                result = runs.train(settings, out=place).result
                own[name] = result["measured"]
            one, two = places.values()
            won = (
                matches.win_rate(duel_games(one, two)) + 1 - matches.win_rate(duel_games(two, one))
            ) / 2
            for name, share in zip(places, (won, 1 - won), strict=True):
                row(seed, name, f"{own[name]:.0%}", f"{share:.0%}")


if __name__ == "__main__":
    {"outside": outside, "duel": duel, "searches": searches}[sys.argv[1]](*sys.argv[2:])
