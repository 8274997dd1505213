"""One player against several opponents, with both colours."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from rlsuite.agents.batches import any_legal
from rlsuite.core.kernels import Array
from rlsuite.envs.go.game import Go
from rlsuite.scenarios.go.players import Player
from rlsuite.scenarios.go.records import Move
from rlsuite.training.report.results import Result

COLOURS = {"black": 1, "white": -1}


class Played(NamedTuple):
    """One game. `colour` and `lead` are the player's, and `final` is [1, width]."""

    opponent: str
    colour: str
    moves: list[Move]
    final: Array
    lead: float


def play_matches(
    game: Go, player: Player, opponents: Mapping[str, Player], games: int, seed: int
) -> list[Played]:
    """`games` with each colour against each opponent, whose first move is a random point."""
    seats = [(name, colour) for name in opponents for colour in COLOURS for _ in range(games)]
    names, sides = np.array([each[0] for each in seats]), np.array([COLOURS[c] for _, c in seats])
    states, random = game.start(len(seats)), np.random.default_rng(seed)
    histories: list[list[Move]] = [[] for _ in seats]

    def any_point(game: Go, states: Array, _: object) -> Array:
        return any_legal(game.legal(states)[:, :-1], random)

    def take_turns(mover: Player, chosen: Array, colours: Array) -> None:
        rows = np.flatnonzero(chosen & (game.movers(states) == colours) & ~game.is_over(states))
        if len(rows):
            actions = mover(game, states[rows], [histories[row] for row in rows])
            if not game.legal(states[rows])[np.arange(len(rows)), actions].all():
                raise RuntimeError("A player chose an illegal move.")
            states[rows] = game.play(states[rows], actions)
            for row, action in zip(rows, actions.tolist(), strict=True):
                histories[row].append(Move(int(colours[row]), action))

    while not game.is_over(states).all():
        take_turns(any_point, game.move_counts(states) < 2, -sides)
        for name, opponent in opponents.items():
            take_turns(opponent, names == name, -sides)
        take_turns(player, np.ones(len(seats), bool), sides)
    leads = (game.scores(states) * sides).tolist()
    return [
        Played(*seat, histories[row], states[row : row + 1], leads[row])
        for row, seat in enumerate(seats)
    ]


def win_rate(games: Sequence[Played]) -> float:
    """A tie is half a win."""
    return float(np.mean([np.sign(each.lead) + 1 for each in games]) / 2)


def tally(games: Sequence[Played]) -> Result:
    """The interval is Clopper and Pearson's, at 95%."""
    wins = win_rate(games) * len(games)
    losses = len(games) - wins
    return {
        "games": len(games),
        "distinct_games": len({tuple(each.moves) for each in games}),
        "win_rate": win_rate(games),
        "win_rate_ci": [
            float(betaincinv(wins, losses + 1, 0.025)) if wins else 0.0,
            float(betaincinv(wins + 1, losses, 0.975)) if losses else 1.0,
        ],
        "mean_lead": float(np.mean([each.lead for each in games])),
    }


def tally_all(games: Sequence[Played]) -> dict[str, dict[str, Result]]:
    """By opponent and colour."""
    return {
        name: {each: tally([g for g in games if g[:2] == (name, each)]) for each in COLOURS}
        for name in dict.fromkeys(game.opponent for game in games)
    }


def as_table(tallies: Mapping[str, Mapping[str, Result]]) -> list[list[str]]:
    table = [["Opponent", "As", "Won", "95% interval", "Mean lead", "Distinct games"]]
    for name, by_colour in tallies.items():
        for colour, each in by_colour.items():
            bounds = "{:.0%} to {:.0%}".format(*each["win_rate_ci"])
            rest = f"{each['mean_lead']:+.1f}", f"{each['distinct_games']} of {each['games']}"
            table.append([name, colour.title(), f"{each['win_rate']:.0%}", bounds, *rest])
    return table
