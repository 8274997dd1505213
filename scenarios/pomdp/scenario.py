"""Training on a POMDP, against its point-based solution."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.agents.learner import Acting, Learner
from rlsuite.agents.planning import beliefs, evaluate_policy, random_policy
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.errors import InputError
from rlsuite.envs.pomdp.reader import load_pomdp, model_file
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.scenarios.pomdp import simulation
from rlsuite.training.config import Config, merge
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Result, number, rounded, with_interval
from rlsuite.training.scenario import Scenario


def _check_training_env(given: Mapping[str, Any], observation: str) -> None:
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
    measure_name = "Value at the start"
    has_discount = True

    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        model = load_pomdp(given.get("env_kwargs", {}).get("model", "tiger"))
        table = cls.settings_file()
        algorithm = table["algorithms"].get(given.get("algo", "ppo"), {})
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
    def input_files(cls, env_kwargs: Mapping[str, Any]) -> dict[str, Path]:
        return {"model": file} if (file := model_file(env_kwargs.get("model"))) else {}

    @classmethod
    def problem(cls, config: Config) -> dict[str, Any]:
        """What the agent remembers is its own affair."""
        return {"model": config.env_kwargs.get("model", "tiger"), "gamma": config.gamma}

    @classmethod
    def score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        return cls.measure_name, result["policy_value"]

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._arguments = {k: v for k, v in config.env_kwargs.items() if k != "max_episode_steps"}
        self.model = PomdpVectorEnv(**self._arguments).model  # type: ignore[arg-type]
        self.title = self.model.name
        self._gamma = self.model.discount if config.gamma is None else config.gamma
        self._upper = beliefs.qmdp(self.model, self._gamma)  # refuses γ = 1 before any training
        self._simulator = simulation.Simulator(self.model, self._gamma)

    def _copies(self, count: int) -> PomdpVectorEnv:
        """Each step pays its expected reward, which has the same mean and far less noise."""
        arguments: dict[str, Any] = self._arguments | {
            "model": self.model,
            "expected_rewards": True,
        }
        return PomdpVectorEnv(count, **arguments)

    def measure(self, learner: Learner, greedy: bool) -> float:
        env, seed = (
            self._copies(self.config.evaluation.most_episodes),
            self.config.seed_for("selection"),
        )
        steps = min(simulation.horizon(self._gamma), simulation.QUICK_STEPS)
        with separate_stream(seed):
            returns = self._simulator.play(env, Acting(learner, greedy), seed, steps)
        return float(returns.estimated.mean())

    def _test_value(self, learner: Learner, greedy: bool, count: int) -> tuple[float, list[float]]:
        env, seed = self._copies(count), self.config.seed_for("test")
        with separate_stream(seed):
            return self._simulator.value(env, Acting(learner, greedy), seed, greedy)

    def held_out_measure(self, learner: Learner, greedy: bool, played: Episodes) -> float:
        return self._test_value(learner, greedy, len(played.returns))[0]

    @functools.cached_property
    def _bounds(self) -> Result:
        model, gamma, observed = self.model, self._gamma, self.model.fully_observed()
        solution = beliefs.point_based_value_iteration(model, gamma).policy
        return {
            "gamma": gamma,
            "optimal_value": float(solution.values(model.start)),
            "qmdp_bound": float(self._upper.values(model.start)),
            "random_value": evaluate_policy(observed, random_policy(observed), gamma).start_value,
        }

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        value, bounds = self._test_value(learner, greedy, episodes)
        return {"policy_value": value, "policy_value_ci": bounds, **self._bounds}

    def levels(self, result: Result) -> dict[str, float]:
        return {"Point-based": result["optimal_value"], "Random": result["random_value"]}

    def summary(self, result: Result) -> dict[str, str]:
        learned = with_interval(result["policy_value"], result["policy_value_ci"])
        return {
            "Policy value": f"{learned}, γ = {result['gamma']:g}",
            "Optimal value": f"at least {number(result['optimal_value'])}, by point-based planning",
            "Random value": number(result["random_value"]),
        }
