"""Training on a gridworld: shipped settings that scale with the map, and the exact yardstick."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld.env import DEFAULT_LAYOUT
from rlsuite.envs.gridworld.observations import PARTIAL
from rlsuite.envs.gridworld.readers import map_file
from rlsuite.envs.gridworld.unused_settings import unused_settings
from rlsuite.scenarios import exact
from rlsuite.scenarios.gridworld.problem import Problem
from rlsuite.training.config import Config, merge
from rlsuite.training.env.specs import check_arguments, find_spec
from rlsuite.training.evaluation import episodes as evaluation
from rlsuite.training.report.results import (
    Result,
    Section,
    interval,
    number,
    rounded,
    with_interval,
)

_REFERENCE_CELLS = 100
"""The shipped `steps` are for a map with up to this many open cells."""


def _problem(env_id: str, env_kwargs: Mapping[str, Any], gamma: float | None) -> Problem:
    check_arguments(find_spec(env_id), env_kwargs)
    arguments = {key: value for key, value in env_kwargs.items() if key != "max_episode_steps"}
    return Problem(gamma, **arguments)


class GridworldScenario(exact.FiniteScenario):
    measure_name = "Value at the start"
    has_discount = True

    @classmethod
    def shipped(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        problem = _problem(given["env"], given.get("env_kwargs", {}), given.get("gamma"))
        world, rules = problem.world, problem.layout.rules
        table = cls.settings_file()
        algorithms = table["algorithms on images" if rules.observation == "image" else "algorithms"]
        settings = merge(
            table["every map"],
            algorithms.get(given.get("algo", "ppo"), {}),
            table["observations"].get(rules.observation, {}),
        )
        cells = int(np.count_nonzero(world.reachable & world.occupiable))
        # Bring values near 1: the best prize, or the cost of crossing the map.
        crossing = abs(rules.step_reward) * math.sqrt(cells)
        size = max(float(world.rewards[world.occupiable].max()), crossing)
        sized = {
            "gamma": problem.gamma,
            "steps": int(settings["steps"] * round(math.sqrt(max(1, cells / _REFERENCE_CELLS)), 1)),
            "reward_scale": rounded(1 / size, 2) if size > 0 else 1.0,
            "env_kwargs": {"max_episode_steps": max(1000, 2 * cells)},
        }
        return merge(settings, sized)

    @classmethod
    def input_files(cls, env_kwargs: Mapping[str, Any]) -> dict[str, Path]:
        file = map_file(env_kwargs.get("layout", DEFAULT_LAYOUT))
        return {"layout": file} if file else {}

    @classmethod
    def problem(cls, config: Config) -> dict[str, Any]:
        rules = _problem(config.env, config.env_kwargs, config.gamma).layout.rules
        resolved = {key: getattr(rules, key) for key in ("slip", "step_reward", "observation")}
        return {"layout": DEFAULT_LAYOUT, **config.env_kwargs, **resolved, "gamma": config.gamma}

    @classmethod
    def policy_score(cls, config: Config, result: Result) -> tuple[str, float | None]:
        return cls.measure_name, result["policy_value"]

    def __init__(self, config: Config) -> None:
        self.grid = grid = _problem(config.env, config.env_kwargs, config.gamma)
        super().__init__(config)
        self.title = Path(grid.layout.name).name
        self._partial = grid.layout.rules.observation in PARTIAL
        self._optimal = grid.optimal  # refuses a problem with no finite value, before training

    def unused_settings(self) -> Iterator[str]:
        return unused_settings(self.grid.layout)

    def model(self) -> FiniteModel | None:
        return self.grid.model if self.grid.layout.rules.observation == "index" else None

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        """With the whole state in view, some greedy policy is optimal."""
        if self.config.evaluation.mode == "auto" and not self._partial:
            return (True,)
        return super().modes(learner)

    def _policy(self, learner: Learner, greedy: bool) -> Array:
        """[S, A], for a learner without memory."""
        world = self.grid.world
        cells = np.flatnonzero(world.occupiable)
        policy = np.full(world.masks.shape, 1 / world.masks.shape[1])
        policy[cells] = learner.action_probabilities(
            self.grid.env.observe(cells), greedy=greedy, masks=world.masks[cells]
        )
        return policy

    def _sampled_values(self, learner: Learner, greedy: bool, count: int, seed: int) -> Array:
        act = evaluation.acting(learner, greedy)
        return self.envs.play(act, count, seed, self.grid.gamma).discounted

    def policy_measure(self, learner: Learner, greedy: bool) -> float:
        if not learner.has_memory:
            return self.grid.evaluate(self._policy(learner, greedy)).start_value
        count, seed = self.config.evaluation.most_episodes, self.config.seed_for("selection")
        return float(self._sampled_values(learner, greedy, count, seed).mean())

    def held_out_measure(
        self, learner: Learner, greedy: bool, played: evaluation.Episodes
    ) -> float:
        is_exact = not learner.has_memory
        return self.measure(learner, greedy) if is_exact else float(played.discounted.mean())

    def yardstick(self, learner: Learner, greedy: bool, episodes: int) -> Result:
        problem = self.grid
        if learner.has_memory:
            values = self._sampled_values(learner, greedy, episodes, self.config.seed_for("test"))
            learned = {
                "policy_value": float(values.mean()),
                "policy_value_method": "monte_carlo",
                "policy_value_ci": interval(values),
            }
        else:
            policy = self._policy(learner, greedy)
            learned = {
                "policy_value": problem.evaluate(policy).start_value,
                "policy_value_method": "exact",
                "route_steps": problem.expected_steps(policy),
                "route": problem.route(policy) if problem.fits_a_screen else None,
            }
        result: Result = {
            "gamma": problem.gamma,
            "optimal_value": self._optimal.start_value,
            "random_value": problem.random_value,
            "optimal_route_steps": problem.expected_steps(self._optimal.policy),
            **learned,
        }
        return (
            result | self.value_errors(learner) | {"score": problem.score(result["policy_value"])}
        )

    def policy_levels(self, result: Result) -> dict[str, float]:
        levels = {"Optimal": result["optimal_value"], "Random": result["random_value"]}
        return {name: level for name, level in levels.items() if math.isfinite(level)}

    def summary(self, result: Result) -> dict[str, str]:
        value, best = result["policy_value"], number(result["optimal_value"])
        if result["policy_value_method"] == "monte_carlo":
            learned = f"{with_interval(value, result['policy_value_ci'])}, a Monte Carlo estimate"
        else:
            learned = f"{number(value)}, exact" if math.isfinite(value) else "none: it never ends"
        lines = {
            "Policy value": f"{learned} (γ = {result['gamma']:g})",
            "Optimal value": f"{best}, for an agent that knows its cell" if self._partial else best,
            "Random value": number(result["random_value"]),
            "Score": f"{number(result['score'])} (0 is random, 1 is optimal)",
        }
        if math.isfinite(steps := result.get("route_steps", math.inf)):
            optimal = number(result["optimal_route_steps"])
            lines["Route"] = f"{number(steps)} steps on average; the optimal policy takes {optimal}"
        return lines | exact.describe(result)

    def picture(self, result: Result) -> str | None:
        return result.get("route")

    def sections(self, learner: Learner, greedy: bool, result: Result) -> list[Section]:
        from rlsuite.scenarios.gridworld.figures import values_and_policies  # loads Matplotlib

        policy = None if learner.has_memory else self._policy(learner, greedy)
        return [values_and_policies(self.grid, policy)]
