"""Cassandra's `.POMDP` format. docs/classical.md summarises it."""

import math
from pathlib import Path

import numpy as np

from rlsuite.core.errors import InputError, suggestion
from rlsuite.core.kernels import Array
from rlsuite.core.text_files import read_text
from rlsuite.envs.pomdp.model import Pomdp
from rlsuite.envs.pomdp.tokens import Tokens, is_number

MAX_NAMES = 100_000
MAX_ENTRIES = 50_000_000
"""In any one table."""
MAX_WRITES = 2_000_000_000
"""Of entries, over all of a file's wildcards."""

_BUILT_IN = Path(__file__).with_name("models")
_SETS = ("states", "actions", "observations")
_AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}
_ROUNDING = 1e-3
_EVERY = slice(None)


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self._tokens = Tokens(text, source)
        self._names: dict[str, dict[str, int]] = {}
        self._preamble: dict[str, float | Array] = {}
        self._tables: dict[str, Array] = {}
        self._lines: dict[str, Array] = {}
        """For T and O, the line that last set each row."""
        self._writes = 0
        self._has_reset = False

    def _at_statement(self) -> bool:
        word, after = self._tokens.word.lower(), self._tokens.after.lower()
        return not word or after == ":" or (word == "start" and after in ("include", "exclude"))

    def _declare(self, key: str, line: int) -> None:
        tokens = self._tokens
        names: dict[str, int] = {}
        if is_number(tokens.word):
            if not (tokens.word.isdigit() and 1 <= float(tokens.word) <= MAX_NAMES):
                raise tokens.expected(f"a count from 1 to the limit of {MAX_NAMES:,}")
            names = {str(index): index for index in range(int(float(tokens.take())))}
        else:
            while not self._at_statement() and len(names) <= MAX_NAMES:
                if tokens.word in names or tokens.word in ":*" or is_number(tokens.word):
                    raise tokens.expected(f"a new name among the {key}")
                names[tokens.take()] = len(names)
        if any(name[-1] in ",;" or (len(names) == 1 and "," in name) for name in names):
            raise tokens.error(f"put spaces between the {key}, and no commas.", line)
        if not 1 <= len(names) <= MAX_NAMES:
            raise tokens.error(f"expected from 1 to the limit of {MAX_NAMES:,} {key}.", line)
        self._names[key] = names
        for table in "to":
            self._check_size([len(self._names.get(each, "x")) for each in _AXES[table]], line)

    def _check_size(self, shape: list[int], line: int) -> None:
        if (size := math.prod(shape)) > MAX_ENTRIES:
            cause = f"a table of {size:,} entries is past the limit of {MAX_ENTRIES:,}."
            raise self._tokens.error(cause, line)

    def _size(self, key: str, line: int) -> int:
        if key not in self._names:
            raise self._tokens.error(f"`{key}:` must come before this.", line)
        return len(self._names[key])

    def _index(self, key: str) -> int | slice:
        """A name, a number or `*`."""
        tokens, names = self._tokens, self._names[key]
        if (word := tokens.word) == "*":
            index: int | slice = _EVERY
        elif word.isascii() and word.isdigit() and float(word) < len(names):
            index = int(float(word))
        elif word in names:
            index = names[word]
        else:
            is_name = word and not is_number(word) and len(names) < 100 and "0" not in names
            hint = suggestion(word, names) if is_name else f"They count from 0 to {len(names) - 1}."
            raise InputError(f"{tokens.expected(f'one of the {key}')} {hint}")
        tokens.take()
        return index

    def _start(self, kind: str, line: int) -> Array:
        tokens, count = self._tokens, self._size("states", line)
        chosen = np.zeros(count)
        if not kind and tokens.skip("uniform"):
            return chosen + 1 / count
        is_vector = is_number(tokens.word) and (
            is_number(tokens.after) or not tokens.word.isdigit()
        )
        if not kind and (is_vector or (count == 1 and tokens.word == "1")):
            chosen = tokens.numbers(count, probabilities=True)[0]
            if abs(chosen.sum() - 1) > _ROUNDING:
                raise tokens.error(
                    f"the start's probabilities sum to {chosen.sum():g}, not 1.", line
                )
            return np.asarray(chosen / chosen.sum())
        while not self._at_statement():
            chosen[self._index("states")] = 1
        chosen = 1 - chosen if kind == "exclude" else chosen
        if not chosen.any():
            raise tokens.error("no state is left to start in.", line)
        return np.asarray(chosen / chosen.sum())

    def _begin(self) -> Array:
        uniform = np.full(len(self._names["states"]), 1 / len(self._names["states"]))
        return np.asarray(self._preamble.get("start", uniform))

    def _table(self, key: str, line: int) -> Array:
        if key not in self._tables:
            shape = [self._size(each, line) for each in _AXES[key]]
            self._tables[key] = np.zeros([*shape[:2], 1, 1] if key == "r" else shape)
            self._lines[key] = np.zeros(shape[:2], np.int64)
        return self._tables[key]

    def _values(self, key: str, shape: list[int]) -> tuple[float | Array, int | Array]:
        """What follows the indices: a number, a row, a matrix, or a word that stands for one."""
        tokens, line = self._tokens, self._tokens.line
        if key != "r" and shape and tokens.skip("uniform"):
            return 1 / shape[-1], line
        if key != "r" and len(shape) == 2 and shape[0] == shape[1] and tokens.skip("identity"):
            return np.eye(shape[0], dtype=bool), line
        if key == "t" and shape and tokens.skip("reset"):
            self._has_reset = True
            return self._begin(), line
        values, lines = tokens.numbers(*shape, probabilities=key != "r")
        return values, lines[..., 0] if shape else lines

    def _widen_rewards(self, index: list[int | slice], line: int) -> None:
        """Most rewards ignore s′ and z, so those axes are spelt out only once they matter."""
        for axis, name in ((2, "states"), (3, "observations")):
            table, size = self._tables["r"], len(self._names[name])
            if table.shape[axis] < size and index[axis : axis + 1] != [_EVERY]:
                self._check_size([table.size, size], line)
                self._tables["r"] = table.repeat(size, axis)

    def _entries(self, key: str, line: int) -> None:
        tokens, axes = self._tokens, _AXES[key]
        self._table(key, line)
        index = [self._index(axes[0])]
        # Some writers put a colon before the values too.
        while tokens.skip(":") and len(index) < len(axes):
            index.append(self._index(axes[len(index)]))
        if key == "r":
            if len(index) < 2:
                raise tokens.error("R needs at least an action and a state.", line)
            self._widen_rewards(index, line)
        values, lines = self._values(key, [len(self._names[each]) for each in axes[len(index) :]])
        self._writes += self._tables[key][tuple(index)].size
        if self._writes > MAX_WRITES:
            raise tokens.error(
                f"wildcards set more than the limit of {MAX_WRITES:,} entries.", line
            )
        self._tables[key][tuple(index)] = values
        if key != "r":
            self._lines[key][tuple(index[:2])] = lines

    def _statement(self) -> None:
        tokens, line = self._tokens, self._tokens.line
        keys = ["discount", "values", *_SETS, "start", *_AXES]
        if (key := tokens.word.lower()) not in keys:
            hint = "Is there a number too many?" if is_number(key) else suggestion(key, keys)
            raise InputError(f"{tokens.expected('a statement such as `T:`')} {hint}")
        tokens.take()
        kinds = ("include", "exclude") if key == "start" else ()
        kind = next((each for each in kinds if tokens.skip(each)), "")
        if not tokens.skip(":"):
            raise tokens.expected("a colon")
        if key in self._preamble or key in self._names:
            raise tokens.error(f"`{key}` is given twice.", line)
        if key in _AXES:
            self._entries(key, line)
        elif key in _SETS:
            self._declare(key, line)
        elif key == "start":
            if self._has_reset:
                raise tokens.error("`start` must come before any `reset`.", line)
            self._preamble[key] = self._start(kind, line)
        elif key == "discount":
            self._preamble[key] = min(float(tokens.numbers(probabilities=True)[0]), 1.0)
        elif tokens.word.lower() in ("reward", "rewards", "cost", "costs"):
            self._preamble[key] = -1 if tokens.take().lower().startswith("cost") else 1
        else:
            raise tokens.expected("`reward` or `cost`")

    def _distributions(self, key: str) -> Array:
        """Rows that are rounded, as in 0.333333, are scaled to sum to 1."""
        table = self._table(key, self._tokens.line)
        totals = table.sum(axis=2, keepdims=True)
        for action, state, _ in np.argwhere(np.abs(totals - 1) > _ROUNDING)[:1]:
            names = [*self._names["actions"]][action], [*self._names["states"]][state]
            row = "{}: {} : {}".format(key.upper(), *names)
            if line := int(self._lines[key][action, state]):
                raise self._tokens.error(
                    f"`{row}` sums to {totals[action, state, 0]:g}, not 1.", line
                )
            raise self._tokens.error(f"the file ends without giving `{row}`.")
        table /= totals
        return table

    def parse(self) -> Pomdp:
        while self._tokens.word:
            self._statement()
        for key in ("discount", *_SETS):
            if key not in self._preamble | self._names:
                raise self._tokens.error(f"the file ends without giving `{key}:`.")
        states, actions, observations = (tuple(self._names[key]) for key in _SETS)
        return Pomdp(
            name=Path(self._tokens.source).name,
            states=states,
            actions=actions,
            observations=observations,
            discount=float(self._preamble["discount"]),
            transitions=self._distributions("t"),
            sightings=self._distributions("o"),
            rewards=self._table("r", self._tokens.line) * self._preamble.get("values", 1),
            start=self._begin(),
        )


def parse_pomdp(text: str, source: str = "POMDP") -> Pomdp:
    return _Parser(text, source).parse()


def model_file(model: object) -> Path | None:
    """The user's file, or None for a built-in name."""
    is_built_in = str(model).lower() in (each.stem for each in _BUILT_IN.iterdir())
    return None if is_built_in or not isinstance(model, str | Path) else Path(model)


def load_pomdp(model: str | Path | Pomdp) -> Pomdp:
    if isinstance(model, Pomdp):
        return model
    if not isinstance(model, str | Path):
        raise InputError(f"model: expected `tiger` or a file's path, not {model!r:.60}.")
    file = model_file(model) or _BUILT_IN / f"{str(model).lower()}.POMDP"
    return parse_pomdp(read_text(file), str(file))
