"""One game against a run's player, move by move, for a person or a Go program."""

import itertools
from pathlib import Path

import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array
from rlsuite.envs.go.game import Go
from rlsuite.envs.go.rendering import as_text
from rlsuite.scenarios.go import players, records
from rlsuite.scenarios.go.yardstick import GoYardstick
from rlsuite.training.experiment import Experiment
from rlsuite.training.store.storage import write_text

MAX_MOVES = 2000


class InteractiveGame:
    """Either colour may move at any time. With a `folder`, the game is saved after every move."""

    def __init__(
        self, loaded: Experiment, simulations: int | None = None, folder: Path | None = None
    ) -> None:
        if not isinstance(loaded.yardstick, GoYardstick):
            raise InputError("Only a run of Go, with no wrappers or stacked frames, can play.")
        self.game = Go(loaded.yardstick.game.size, loaded.yardstick.game.komi, MAX_MOVES)
        self._player = players.learned(loaded.learner, True, simulations)
        self._folder = folder
        if folder and folder.is_symlink():  # someone else's run must not steer our writes
            raise InputError(f"{folder}: is a link. Name another folder with `go play --sgf`.")
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self.clear()

    def clear(self) -> None:
        self.moves: list[records.Move] = []
        self.file: Path | None = None
        self._states = [self.game.start()]
        self._names = {1: "guest", -1: "guest"}

    @property
    def state(self) -> Array:
        return self._states[-1]

    @property
    def board(self) -> str:
        return as_text(self.game.stones(self.state)[0])

    def play(self, mover: int, action: int) -> None:
        state = self.game.with_mover(self.state, mover)
        if not self.game.legal(state)[0, action]:
            raise InputError("illegal move")
        self._states.append(self.game.play(state, np.array([action])))
        self.moves.append(records.Move(mover, action))
        self._save()

    def generate(self, mover: int) -> int:
        """Let the run's player move."""
        action = int(self._player(self.game, self.game.with_mover(self.state, mover), ())[0])
        self._names[mover] = "rlsuite"
        self.play(mover, action)
        return action

    def undo(self) -> None:
        if not self.moves:
            raise InputError("cannot undo")
        del self.moves[-1], self._states[-1]
        self._save()

    def resign(self, mover: int) -> None:
        self._save("W+R" if mover > 0 else "B+R")

    def _save(self, result: str = "") -> None:
        if self._folder:
            self.file = self.file or _claim_file(self._folder)
            text = records.as_sgf(
                self.game, self.moves, self.state, self._names[1], self._names[-1], result
            )
            write_text(self.file, text)


def _claim_file(folder: Path) -> Path:
    for number in itertools.count(1):
        try:
            (file := folder / f"game-{number}.sgf").touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return file
