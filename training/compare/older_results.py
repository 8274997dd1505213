"""What a comparison needs of a run, where its result is from before format 3 and lacks it."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

import gymnasium as gym
from pydantic import JsonValue

from rlsuite.agents.registry import abilities_of, check_settings
from rlsuite.core.errors import InputError
from rlsuite.training.compare.descriptions import Describer
from rlsuite.training.compare.identity import Identity, env_defaults, terms_of
from rlsuite.training.compare.recorder import config_wrappers
from rlsuite.training.config import Config
from rlsuite.training.env.specs import find_spec
from rlsuite.training.report.results import Result
from rlsuite.training.scenario import find_scenario


def _measured(config: Config, result: Result) -> tuple[str, float | None]:
    if "value_error" in result and abilities_of(config.algo).only_predicts:
        return "Minus the error of the values", -result["value_error"]
    if "policy_value" in result:
        return "Value at the start", result["policy_value"]
    if "bidders" in result:
        objective = result["objective"]
        total = result["bidders"]["agent"][objective]
        return f"{objective.replace('_', ' ').capitalize()} per episode", total / result["episodes"]
    if "opponents" in result:
        tallies = [each for name, each in result["opponents"].items() if name != "GNU Go"]
        return "Win rate", fmean(side["win_rate"] for each in tallies for side in each.values())
    return "Mean return", result["mean_return"]


def with_newer_keys(config: Config, result: Result) -> Result:
    measure, measured = _measured(config, result)
    asked_for_masks = config.algo == "maskable-ppo" or config.hyperparameters.get("use_masks")
    newer = {
        "measure": measure,
        "measured": measured,
        # Only a user's masks say what is legal, and then the random policy kept to them.
        "env_has_masks": result.get("random_uses_masks") and result.get("env_code"),
        "uses_masks": asked_for_masks,
        "fresh_episodes": True,
        "cut_episodes": 0,
    }
    return newer | result


def with_newer_defaults(config: Config) -> Config:
    """A stored config cannot name the hyperparameters that were added since."""
    defaults = check_settings(config.algo, {}, gym.spaces.Box(0, 1))
    return config.model_copy(update={"hyperparameters": defaults | config.hyperparameters})


def _known_defaults(config: Config) -> dict[str, JsonValue]:
    """Of an env of Gymnasium's or ours. To look at any other would import it."""
    with suppress(InputError, ImportError, gym.error.Error):
        spec = find_spec(config.env)
        if str(spec.entry_point).startswith(("gymnasium.", "rlsuite.")):
            return Describer().each(env_defaults(spec))
    return {}


def _network(config: Config) -> list[object]:
    return [config.algo, *map(config.hyperparameters.get, ("policy", "policy_kwargs"))]


def assumed_identity(config: Config, recorded: Sequence[tuple[Config, Identity]]) -> Identity:
    """What a run spells as a recorded run does is taken to mean the same."""
    describe = Describer()
    policy_kwargs = config.hyperparameters.get("policy_kwargs")
    assumed = Identity(
        defaults=_known_defaults(config),
        env_kwargs=describe.each(config.env_kwargs),
        train_env_kwargs=describe.each(config.train_env_kwargs),
        policy=describe.each(policy_kwargs if isinstance(policy_kwargs, dict) else {}),
    )
    try:
        assumed.wrappers = config_wrappers(config, describe)
    except InputError:  # they are the user's own
        assumed.wrappers = [describe(each) for each in (*config.wrappers, *config.vec_wrappers)]
    for other, identity in recorded:
        assumed.defaults = identity.defaults
        assumed.registered_wrappers = identity.registered_wrappers
        assumed.code = identity.code
        for key in config.env_kwargs.keys() & identity.env_kwargs.keys():
            if config.env_kwargs[key] == other.env_kwargs.get(key):
                assumed.env_kwargs[key] = identity.env_kwargs[key]
        if config.train_env_kwargs == other.train_env_kwargs:
            assumed.train_env_kwargs = identity.train_env_kwargs
        if (config.wrappers, config.vec_wrappers) == (other.wrappers, other.vec_wrappers):
            assumed.wrappers = identity.wrappers
        if _network(config) == _network(other):
            assumed.policy = identity.policy
            if config.device == other.device:
                assumed.device = identity.device
    assumed.terms = terms_of(find_scenario(config).terms, config, assumed)
    return assumed
