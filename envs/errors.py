"""The public home of the error that means "fix your input"."""

from rlsuite.core.errors import InputError

__all__ = ["InputError"]
