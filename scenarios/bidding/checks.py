"""The settings of a bidding run that would have no effect, or would spoil its test."""

from collections.abc import Mapping

from rlsuite.core.errors import InputError

_FOR_TRAINING = ("jitter", "shaping", "stagger")
_FILES = ("log", "train_log", "train_stats", "columns")
_SPACES = ("action", "levels", "observation")


def refuse_misplaced(
    env_kwargs: Mapping[str, object], train_env_kwargs: Mapping[str, object], action: object
) -> None:
    """The two mappings hold what the user gave. `action` is the kind that the learner will use."""
    for key in _FOR_TRAINING:
        if env_kwargs.get(key) is not None:
            raise InputError(f"env_kwargs.{key}: this is for training. Set train_env_kwargs.{key}.")
    for key in _FILES:
        if key in train_env_kwargs:
            raise InputError(
                f"train_env_kwargs.{key}: name the logs in env_kwargs, where train_log is the one "
                "to train on."
            )
    for key in _SPACES:
        if key in train_env_kwargs and train_env_kwargs[key] != env_kwargs.get(key):
            raise InputError(
                f"train_env_kwargs.{key}: the test needs the same, so set env_kwargs.{key}."
            )
    if "levels" in env_kwargs and action != "levels":
        raise InputError(f"env_kwargs.levels: this goes with action: levels, not {action}.")
    sections = (("env_kwargs", env_kwargs, "test"), ("train_env_kwargs", train_env_kwargs, "train"))
    for name, section, part in sections:
        if not env_kwargs.get("log"):
            if section.get("part", "all") != "all":
                raise InputError(f"{name}.part: this goes with a log.")
        elif section.get("part", part) != part:
            raise InputError(
                f"{name}.part: a run trains on the `train` rows and is tested on the `test` rows. "
                "To choose them yourself, give train_log as well as log."
            )
