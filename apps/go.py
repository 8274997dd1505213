"""Learn Go by self-play, and play the result. The same as `rlsuite go`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rlsuite.apps import console, options
from rlsuite.apps.shared import Training, given, load_run, trains

if TYPE_CHECKING:
    from rlsuite.training.experiment import Experiment

_ENV = "rlsuite/Go-v0"

app = console.application("Learn Go from its rules by search and self-play, and play the result.")


class Colour(StrEnum):
    black = "black"
    white = "white"


Simulations = Annotated[
    int | None, Option(min=2, max=20_000, help="For each move. Default: the run's.")
]


@app.command()
@trains(algo="alphazero, maskable-ppo or ppo.", steps="Moves to train for.")
def train(
    training: Training,
    size: Annotated[int | None, Option(help="5 to 19. Default: 5.")] = None,
    komi: Annotated[float | None, Option(help="Default: 7.5.")] = None,
) -> None:
    """Train a player, and set it against fixed opponents."""
    training.run({"env": _ENV, "env_kwargs": given(size=size, komi=komi)})


@app.command()
def play(
    run: options.Run,
    colour: Annotated[Colour, Option(help="Yours.")] = Colour.black,
    simulations: Simulations = None,
    sgf: Annotated[Path | None, Option(help="A folder for the game. Default: RUN/games.")] = None,
    checkpoint: options.Which = options.Checkpoint.best,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
) -> None:
    """Play a game against a run's player."""
    with load_run(run, allow_import, checkpoint=checkpoint.value, device=device) as loaded:
        play_person(loaded, sgf or run / "games", colour, simulations)


def can_play(loaded: "Experiment") -> bool:
    config = loaded.config
    return config.env_id == _ENV and config.wrapping.is_bare and config.scenario is None


def play_person(
    loaded: "Experiment",
    folder: Path,
    colour: Colour = Colour.black,
    simulations: int | None = None,
) -> None:
    from rlsuite.scenarios.go.interactive_game import InteractiveGame
    from rlsuite.scenarios.go.records import action_at, verdict, vertex

    match = InteractiveGame(loaded, simulations, folder)
    game, person = match.game, 1 if colour is Colour.black else -1
    print(f"You play {'XO'[person < 0]}. Type a point such as C3, or pass, undo, resign or quit.")
    print(f"Komi is {game.komi:g}. Capture dead stones before you pass: all count as alive.")
    typed = console.typed_lines()
    while not game.is_over(match.state)[0]:
        if game.movers(match.state)[0] != person:
            print("rlsuite plays", vertex(game, match.generate(-person)))
            continue
        print(match.board, flush=True)
        if (line := next(typed, "quit").lower()) == "resign":
            match.resign(person)
        if line in ("quit", "resign"):
            break
        try:
            if line != "undo":
                match.play(person, action_at(game, line))
            elif len(match.moves) < 2:
                print("You have no move to take back.")
            else:
                match.undo()
                match.undo()
        except ValueError:
            print(f"{line!a} is not a legal move here.")
    else:
        print(match.board, f"Result: {verdict(game, match.state)}", sep="\n")
    if match.file:
        print(console.printable(f"Saved as {match.file}"))


@app.command()
def gtp(
    run: options.Run,
    simulations: Simulations = None,
    sgf: Annotated[Path | None, Option(help="Save every game in this folder.")] = None,
    checkpoint: options.Which = options.Checkpoint.best,
    device: options.Device = None,
    allow_import: options.AllowImport = None,
) -> None:
    """Be an engine for Go programs: GTP version 2 on standard input and output."""
    from rlsuite.scenarios.go.gtp import Engine
    from rlsuite.scenarios.go.interactive_game import InteractiveGame

    with load_run(run, allow_import, checkpoint=checkpoint.value, device=device) as loaded:
        engine = Engine(InteractiveGame(loaded, simulations, sgf))
        for line in sys.stdin.buffer:
            print(engine.respond(line.decode("ascii", "replace")), end="", flush=True)
            if engine.finished:
                break


if __name__ == "__main__":
    console.run(app)
