"""Boards as text and as RGB pictures. A board is [size, size]: 0 empty, 1 Black, 2 White."""

import numpy as np
from PIL import Image, ImageDraw

from rlsuite.core.kernels import Array

COLUMNS = "ABCDEFGHJKLMNOPQRST"
WOOD = "#dcb35c"


def as_text(board: Array) -> str:
    """Black is X and White is O."""
    size = len(board)
    rows = (" ".join(".XO"[stone] for stone in row) for row in board)
    lines = [f"{size - index:>2} {row}" for index, row in enumerate(rows)]
    return "\n".join(["   " + " ".join(COLUMNS[:size]), *lines])


def as_picture(board: Array) -> Array:
    step = 480 // len(board)
    side, first = step * len(board), step // 2
    picture = Image.new("RGB", (side, side), WOOD)
    draw = ImageDraw.Draw(picture)
    for line in range(first, side, step):
        draw.line((first, line, side - step + first, line), "black")
        draw.line((line, first, line, side - step + first), "black")
    for row, column in np.argwhere(board) * step:
        colour = "black" if board[row // step, column // step] == 1 else "white"
        draw.ellipse((column + 1, row + 1, column + step - 1, row + step - 1), colour, "black")
    return np.array(picture)
