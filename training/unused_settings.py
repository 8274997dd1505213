"""Refusing a new run whose config sets something that would have no effect."""

from collections.abc import Iterator

from gymnasium import spaces

from rlsuite.agents.abilities import idle_hyperparameters
from rlsuite.agents.learner import Learner
from rlsuite.agents.registry import abilities_of, learner_class
from rlsuite.core.errors import InputError
from rlsuite.training.config import Config
from rlsuite.training.env.space_parts import Space, parts_of


def refuse_an_unused_device(algo: str, device: str) -> None:
    if "device" in abilities_of(algo).unused and device not in ("auto", "cpu"):
        raise InputError(f"device: {algo} runs only on a CPU, and not on {device!r}.")


def _unused_keys(config: Config) -> Iterator[str]:
    abilities, defaults = abilities_of(config.algo), Config(env=config.env)
    for key in abilities.unused:
        if key != "device" and getattr(config, key) != getattr(defaults, key):
            yield f"{key}: {config.algo} has no use for it. Leave it out."
    reached = abilities.training_arguments
    for key in config.train_env_kwargs:
        if reached is not None and key not in reached:
            yield f"train_env_kwargs.{key}: {config.algo} takes only {', '.join(reached)} there."


def _idle_combinations(config: Config, observations: Space) -> Iterator[str]:
    has_numbers = any(isinstance(part, spaces.Box) for part in parts_of(observations).values())
    if config.normalize.observations and not has_numbers:
        yield f"normalize.observations needs vectors of numbers, not {observations}."
    buffer = str(config.hyperparameters.get("replay_buffer_class"))
    if buffer.lower().endswith("herreplaybuffer") and config.reward_scale != 1:
        yield "reward_scale does not reach the rewards that HerReplayBuffer relabels. Leave it out."


def unused_settings(config: Config, observations: Space) -> Iterator[str]:
    """A sentence for each, as far as they can be told without building the learner."""
    yield from _unused_keys(config)
    yield from _idle_combinations(config, observations)
    yield from idle_hyperparameters(config.hyperparameters, learner_class(config.algo).defaults())


def refuse_unused_settings(config: Config, learner: Learner, observations: Space) -> None:
    """`config` has the learner's defaults filled in. A value at its default is never refused."""
    refuse_an_unused_device(config.algo, config.device)
    if config.evaluation.mode == "sampled" and not learner.can_sample:
        raise InputError(
            f"evaluation.mode: {config.algo}, with these settings, has no policy that samples. "
            "Use auto or greedy."
        )
    for message in unused_settings(config, observations):
        raise InputError(message)
