"""Who can play a match: a learner, random play, rollout search, or another program."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import numpy as np

from rlsuite.agents.alphazero.search import puct_search
from rlsuite.agents.learner import Learner
from rlsuite.core.kernels import Array
from rlsuite.envs.go import rules
from rlsuite.envs.go.game import Go
from rlsuite.scenarios.go.records import Move, action_at, vertex

Player = Callable[[Go, Array, Sequence[Sequence[Move]]], Array]
"""From the game, some states and the moves that led to each, to an action for each."""

_GNU_GO_OPTIONS = (
    *("--mode", "gtp", "--level", "10", "--never-resign"),
    *("--chinese-rules", "--positional-superko", "--capture-all-dead"),
)


@runtime_checkable
class Searching(Protocol):
    """A learner that plays from whole states, which tell it more than observations do."""

    def choose(self, game: Go, states: Array, simulations: int | None = None) -> Array: ...

    def choose_without_search(self, game: Go, states: Array) -> Array: ...


def learned(learner: Learner, greedy: bool = True, simulations: int | None = None) -> Player:
    """A learner that chooses an illegal move passes."""

    def play(game: Go, states: Array, _: object) -> Array:
        if isinstance(learner, Searching):
            return learner.choose(game, states, simulations)
        legal = game.legal(states)
        actions = learner.predict(game.observe(states), greedy=greedy, masks=legal)[0]
        return np.where(legal[np.arange(len(states)), actions], actions, game.points)

    return play


def exported(learner: Learner) -> Player | None:
    """How a learner's export plays, if that is not as the learner does."""
    if not isinstance(learner, Searching):
        return None
    return lambda game, states, _: learner.choose_without_search(game, states)


def _play_on(states: Array, moves: int, random: np.random.Generator) -> Array:
    streams = random.integers(2**64, size=len(states), dtype=np.uint64)
    return rules.play_at_random(states, streams, np.full(len(states), moves))


def rollouts(simulations: int, seed: int) -> Player:
    """PUCT that values a position by one random game from it. With no simulations, random play."""
    random = np.random.default_rng(seed)

    def play(game: Go, states: Array, _: object) -> Array:
        def evaluate(leaves: Array, legal: Array) -> tuple[Array, Array]:
            _play_on(finals := leaves.copy(), game.max_moves, random)
            # Nearly even priors, so that no point is always tried first.
            logits = random.random(legal.shape) / 100
            return logits, np.sign(game.scores(finals)) * game.movers(leaves)

        if not simulations:
            return _play_on(states.copy(), 1, random)
        return puct_search(game, evaluate, states, simulations).actions

    return play


def find_gnu_go() -> str | None:
    """Debian keeps it in /usr/games, which is not on every user's path."""
    return shutil.which("gnugo", path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))


@contextmanager
def gnu_go(program: str, seed: int) -> Iterator[Player]:
    """GNU Go at level 10, which plays on until the dead stones are captured."""
    random, pipe = np.random.default_rng(seed), subprocess.PIPE

    def ask(command: str) -> str:
        assert process.stdout is not None
        print(command, file=process.stdin, flush=True)
        answer, _ = process.stdout.readline(), process.stdout.readline()
        if not answer.startswith("="):
            raise OSError(f"{program} answered {answer!r} to {command!r}.")
        return answer[1:].strip()

    def reply(game: Go, moves: Sequence[Move]) -> int:
        for command in (f"boardsize {game.size}", "clear_board", f"komi {game.komi}"):
            ask(command)
        ask(f"set_random_seed {random.integers(1, 2**31)}")
        for mover, action in moves:
            ask(f"play {'b' if mover > 0 else 'w'} {vertex(game, action)}")
        return action_at(game, ask(f"genmove {'bw'[len(moves) % 2]}"))

    with subprocess.Popen(
        [program, *_GNU_GO_OPTIONS], stdin=pipe, stdout=pipe, text=True
    ) as process:
        yield lambda game, _, histories: np.array([reply(game, each) for each in histories])
