"""The Go Text Protocol, version 2, as an engine speaks it."""

import importlib.metadata
import inspect
import math
import re
from collections.abc import Callable

from sgfmill.common import move_from_vertex

from rlsuite.core.errors import InputError
from rlsuite.scenarios.go import records
from rlsuite.scenarios.go.interactive_game import InteractiveGame

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]|#.*")
_MOVERS = {"b": 1, "black": 1, "w": -1, "white": -1}


def _mover(colour: str) -> int:
    if colour.lower() not in _MOVERS:
        raise ValueError(colour)
    return _MOVERS[colour.lower()]


class Engine:
    """`finished` turns true at `quit`."""

    def __init__(self, match: InteractiveGame) -> None:
        self.match = match
        self.finished = False
        self._commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: "rlsuite",
            "version": lambda: importlib.metadata.version("rlsuite"),
            "known_command": lambda name: str(name in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": self._quit,
            "boardsize": self._boardsize,
            "clear_board": match.clear,
            "komi": self._komi,
            "play": self._play,
            "genmove": lambda colour: records.vertex(match.game, match.generate(_mover(colour))),
            "undo": match.undo,
            "showboard": lambda: "\n" + match.board,
            "final_score": lambda: records.verdict(match.game, match.state),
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
        if int(size) != self.match.game.size:
            raise InputError("unacceptable size")
        self.match.clear()

    def _komi(self, komi: str) -> None:
        if not math.isfinite(float(komi)):
            raise ValueError(komi)
        self.match.game.komi = float(komi)

    def _play(self, colour: str, point: str) -> None:
        mover, game = _mover(colour), self.match.game
        if max(move_from_vertex(point, 25) or (0,)) >= game.size:
            raise InputError("illegal move")
        self.match.play(mover, records.action_at(game, point))
