"""Games as diagrams."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from rlsuite.envs.go.game import Go
from rlsuite.envs.go.rendering import COLUMNS, WOOD
from rlsuite.scenarios.go.matches import Played
from rlsuite.scenarios.go.records import verdict


def shown_moves(game: Go) -> int:
    """Enough to decide a game, and few enough to leave most stones on the board."""
    return 2 * game.points // 3


def _draw(axes: Axes, game: Go, played: Played) -> None:
    size, state, numbers = game.size, game.start(), {}
    for number, (_, action) in enumerate(played.moves[: shown_moves(game)], 1):
        state, numbers[action] = game.play(state, np.array([action])), number
    axes.set(xlim=(-0.6, size - 0.4), ylim=(size - 0.4, -0.6), aspect="equal", facecolor=WOOD)
    axes.set_xticks(range(size), COLUMNS[:size], fontsize=7)
    axes.set_yticks(range(size), map(str, range(size, 0, -1)), fontsize=7)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.hlines(range(size), 0, size - 1, "k", lw=0.6)
    axes.vlines(range(size), 0, size - 1, "k", lw=0.6)
    for (row, column), stone in np.ndenumerate(game.stones(state)[0]):
        if stone:
            fill, ink = "kw" if stone == 1 else "wk"
            axes.add_patch(Circle((column, row), 0.47, fc=fill, ec="k", lw=0.6, zorder=3))
            label = str(numbers[row * size + column])
            axes.text(column, row, label, c=ink, ha="center", va="center", size=55 / size, zorder=4)
    against = f"As {played.colour.title()} against {played.opponent}"
    axes.set_title(f"{against}\n{verdict(game, played.final)}, {len(played.moves)} moves", size=9)


def diagrams(game: Go, games: Sequence[Played]) -> Figure:
    """Three to a row."""
    rows = -(-len(games) // 3)
    figure = Figure(figsize=(8.4, 3.4 * rows), layout="constrained")
    for index, played in enumerate(games):
        _draw(figure.add_subplot(rows, 3, index + 1), game, played)
    return figure
