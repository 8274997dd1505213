"""The one error that means "fix your input", shared by every layer."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the place and the cause."""


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to `word`, or all of them if none is near."""
    names = {choice.lower(): choice for choice in sorted(choices)}
    if nearest := difflib.get_close_matches(str(word).lower()[:100], names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}."
