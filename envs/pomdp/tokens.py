"""The words of a `.POMDP` file, each with its line."""

import math
import re
from collections.abc import Iterator

import numpy as np

from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


def _words(text: str) -> Iterator[tuple[str, int]]:
    number = 1
    for number, line in enumerate(text.split("\n"), 1):
        for word in line.partition("#")[0].replace(":", " : ").split():
            yield word, number
    while True:
        yield "", number


class Tokens:
    """`word` is the next one, or empty at the end. `after` is the one after that."""

    def __init__(self, text: str, source: str) -> None:
        self._rest = _words(text)
        self.source = source
        self.word = self.after = ""
        self.line = self._after_line = 1
        self.take()
        self.take()

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.source}, line {line or self.line}: {cause}")

    def expected(self, what: str, line: int | None = None) -> InputError:
        found = f"{self.word!r:.40}" if self.word else "the end of the file"
        return self.error(f"expected {what}, but found {found}.", line)

    def take(self) -> str:
        word, self.word, self.line = self.word, self.after, self._after_line
        self.after, self._after_line = next(self._rest)
        return word

    def skip(self, word: str) -> bool:
        """Take the next word if it is this one, in any letter case."""
        return self.word.lower() == word and bool(self.take())

    def numbers(self, *shape: int, probabilities: bool) -> tuple[Array, Array]:
        """An array of that shape, and the line of each number."""
        count, lines = math.prod(shape), []
        values: list[float] = []
        while len(values) < count and is_number(self.word):
            lines.append(self.line)
            values.append(value := float(self.take()))
            if not (0 <= value <= 1.0001 if probabilities else abs(value) < 1e30):
                kind = "a probability" if probabilities else "of a usable size"
                raise self.error(f"{value:g} is not {kind}.", lines[-1])
        if len(values) < count:
            raise self.expected(f"number {len(values) + 1:,} of {count:,}")
        return np.reshape(values, shape), np.reshape(lines, shape)
