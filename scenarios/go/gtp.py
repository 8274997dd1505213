"""The Go Text Protocol, version 2, as an engine speaks it."""

import importlib.metadata
import inspect
import math
import re
from collections.abc import Callable

from sgfmill.common import move_from_vertex

from rlsuite.core.errors import InputError
from rlsuite.scenarios.go import records
from rlsuite.scenarios.go.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]|#.*")
_MOVERS = {"b": 1, "black": 1, "w": -1, "white": -1}


def _mover(colour: str) -> int:
    if colour.lower() not in _MOVERS:
        raise ValueError(colour)
    return _MOVERS[colour.lower()]


class Engine:
    """`finished` turns true at `quit`."""

    def __init__(self, table: Table) -> None:
        self._table, self.finished = table, False
        self._commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: "rlsuite",
            "version": lambda: importlib.metadata.version("rlsuite"),
            "known_command": lambda name: str(name in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": self._quit,
            "boardsize": self._boardsize,
            "clear_board": table.clear,
            "komi": self._komi,
            "play": self._play,
            "genmove": lambda colour: records.vertex(table.game, table.generate(_mover(colour))),
            "undo": table.undo,
            "showboard": lambda: "\n" + table.board,
            "final_score": lambda: records.verdict(table.game, table.state),
        }

    def respond(self, line: str) -> str:
        """The whole response to one line. An empty line or a comment gets none."""
        if not (words := _CONTROL.sub("", line).split()):
            return ""
        number = words.pop(0) if re.fullmatch("[0-9]+", words[0]) else ""
        try:
            return f"={number} {self._run(*words) or ''}\n\n"
        except (InputError, OSError) as error:
            return f"?{number} {error}\n\n"
        except ValueError:
            return f"?{number} syntax error\n\n"

    def _run(self, name: str = "", *arguments: str) -> str | None:
        if (command := self._commands.get(name)) is None:
            raise InputError("unknown command")
        if len(arguments) != len(inspect.signature(command).parameters):
            raise ValueError(arguments)
        return command(*arguments)

    def _quit(self) -> None:
        self.finished = True

    def _boardsize(self, size: str) -> None:
        if int(size) != self._table.game.size:
            raise InputError("unacceptable size")
        self._table.clear()

    def _komi(self, komi: str) -> None:
        if not math.isfinite(float(komi)):
            raise ValueError(komi)
        self._table.game.komi = float(komi)

    def _play(self, colour: str, point: str) -> None:
        mover, game = _mover(colour), self._table.game
        if max(move_from_vertex(point, 25) or (0,)) >= game.size:
            raise InputError("illegal move")
        self._table.play(mover, records.action_at(game, point))
