"""The one error that means "fix your input", and help with errors, shared by every layer."""

import difflib
import pickle
import traceback
from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the place and the cause."""


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to `word`, or all of them if none is near."""
    names = {choice.lower(): choice for choice in sorted(choices)}
    if nearest := difflib.get_close_matches(str(word).lower()[:100], names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}."


def portable(error: Exception) -> Exception:
    """`error` with its traceback as a note, in a form that can be sent to another process."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # whatever its class does when it is rebuilt
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In the worker:\n" + "".join(traceback.format_exception(error)))
    return copy
