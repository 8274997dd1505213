"""Settings that the env takes, but that a run could not honour."""

from rlsuite.core.errors import InputError
from rlsuite.training.config import Layer

_SAME_THROUGHOUT = {
    "corpus": "the test openers are held out from the corpus that is learned from",
    "scorer": "training and evaluation measure rewards on one scale",
    "backward": "training and evaluation measure rewards on one scale",
    "device": "training and evaluation share their frozen models",
}


def check_settings(given: Layer) -> None:
    """For a new run only, so that a stored one opens whatever it holds."""
    arguments, training = given.get("env_kwargs", {}), given.get("train_env_kwargs", {})
    for section, keys in (("env_kwargs", arguments), ("train_env_kwargs", training)):
        if keys.get("part", "train") != "train":
            raise InputError(
                f"{section}.part: a run learns from the training part, picks its checkpoint on the "
                "validation part and reports on the test part. Leave it out."
            )
    for key, reason in _SAME_THROUGHOUT.items():
        if key in training:
            raise InputError(f"train_env_kwargs.{key}: set env_kwargs.{key} instead, as {reason}.")
    if "max_episode_steps" in training:
        raise InputError("train_env_kwargs.max_episode_steps: use max_turns to end a conversation.")
    has_partner = any(each.get("partner", "self") != "self" for each in (arguments, training))
    has_frozen_model = has_partner or arguments.get("scorer") or arguments.get("backward")
    if arguments.get("device", "auto") != "auto" and not has_frozen_model:
        raise InputError(
            "env_kwargs.device: it places a partner's or a scorer's model, and this run has "
            "neither. For the policy, use --device."
        )
