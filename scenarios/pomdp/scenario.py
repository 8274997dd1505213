"""Training on a POMDP: shipped settings that scale with its rewards and its discount."""

from pathlib import Path

import numpy as np

from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError
from rlsuite.envs.pomdp.reader import load_pomdp, model_file
from rlsuite.scenarios.pomdp import simulation
from rlsuite.scenarios.pomdp.yardstick import POMDPYardstick
from rlsuite.scenarios.shipped import shipped_settings
from rlsuite.training.config import Config, Layer, merge
from rlsuite.training.report.results import rounded
from rlsuite.training.scenario import Scenario


def _check_training_env(given: Layer, observation: str) -> None:
    """The policy that is trained must be able to act where it is measured."""
    own, training = given.get("env_kwargs", {}), given.get("train_env_kwargs", {})
    if training.get("observation", observation) != observation:
        raise InputError(
            "train_env_kwargs.observation: a policy is measured on the observations that it "
            "learned from. Set env_kwargs.observation instead."
        )
    if "model" in training:
        models = load_pomdp(own.get("model", "tiger")), load_pomdp(training["model"])
        if models[0].sightings.shape != models[1].sightings.shape:
            raise InputError(
                "train_env_kwargs.model: it needs as many states, actions and observations as the "
                "model that the policy is measured on."
            )


class POMDPScenario(Scenario):
    yardstick = POMDPYardstick
    has_discount = True

    @classmethod
    def shipped(cls, given: Layer) -> Document:
        model = load_pomdp(given.get("env_kwargs", {}).get("model", "tiger"))
        table = shipped_settings("pomdp")
        algorithm = table["algorithms"].get(given["algo"], {})
        size = float(np.abs(model.expected_rewards).max()) or 1.0
        sized = {"gamma": model.discount, "reward_scale": rounded(1 / size, 2)}
        settings = merge(table["every model"], algorithm, sized)
        arguments = merge(settings, given)["env_kwargs"]
        _check_training_env(given, arguments["observation"])
        if "expected_rewards" in arguments:
            del settings["train_env_kwargs"]["expected_rewards"]  # which would override it
        gamma, counts = given.get("gamma", model.discount), settings["evaluation"]
        if gamma < 1:
            counts["final_episodes"] = simulation.affordable_episodes(
                counts["final_episodes"], gamma
            )
        return settings

    @classmethod
    def input_files(cls, env_kwargs: Layer) -> dict[str, Path]:
        return {"model": file} if (file := model_file(env_kwargs.get("model"))) else {}

    @classmethod
    def terms(cls, config: Config) -> Document:
        """What the agent remembers is its own affair."""
        return {"model": config.env_kwargs.get("model", "tiger"), "gamma": config.gamma}
