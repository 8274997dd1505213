"""Moves as Go programs spell them, and games as SGF."""

from collections.abc import Sequence
from typing import NamedTuple

from sgfmill import common, sgf

from rlsuite.core.kernels import Array
from rlsuite.envs.go.game import Go


class Move(NamedTuple):
    mover: int
    """1 for Black, and −1 for White."""
    action: int


def _point(game: Go, action: int) -> tuple[int, int] | None:
    """As sgfmill counts: from the bottom left."""
    row, column = divmod(int(action), game.size)
    return None if action == game.points else (game.size - 1 - row, column)


def vertex(game: Go, action: int) -> str:
    return str(common.format_vertex(_point(game, action)))


def action_at(game: Go, text: str) -> int:
    """The action that `C3` or `pass` names. Raises `ValueError` if there is none."""
    point = common.move_from_vertex(text, game.size)
    return game.points if point is None else int((game.size - 1 - point[0]) * game.size + point[1])


def verdict(game: Go, state: Array) -> str:
    """The score of one state, as in `B+17.5`."""
    lead = game.scores(state)[0]
    return f"{'B' if lead > 0 else 'W'}+{abs(lead):g}" if lead else "0"


def as_sgf(
    game: Go, moves: Sequence[Move], state: Array, black: str, white: str, result: str = ""
) -> str:
    """`state` is where the `moves` lead. A finished game's result is its score."""
    record = sgf.Sgf_game(game.size)
    for key, value in {"KM": game.komi, "RU": "Chinese", "PB": black, "PW": white}.items():
        record.get_root().set(key, value)
    if result or game.is_over(state)[0]:
        record.get_root().set("RE", result or verdict(game, state))
    for mover, action in moves:
        record.extend_main_sequence().set_move("b" if mover > 0 else "w", _point(game, action))
    return str(record.serialise().decode())
