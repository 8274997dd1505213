"""A gridworld policy's exact value, against the optimal and the random policy's."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rlsuite.agents.learner import GivesProbabilities, Learner
from rlsuite.core.kernels import Array
from rlsuite.envs.finite import FiniteModel
from rlsuite.envs.gridworld.observations import PARTIAL
from rlsuite.envs.gridworld.unused_settings import unused_settings
from rlsuite.scenarios.exact import FiniteYardstick
from rlsuite.scenarios.gridworld.problem import Problem
from rlsuite.training.config import Config, Layer
from rlsuite.training.env.specs import check_arguments, find_spec
from rlsuite.training.evaluation import episodes as evaluation
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.report.results import Result, Section, interval, number, with_interval
from rlsuite.training.yardstick import Presenter, Score, Yardstick


def problem_of(env_id: str, env_kwargs: Layer, gamma: float | None) -> Problem:
    check_arguments(find_spec(env_id), env_kwargs)
    arguments = {key: value for key, value in env_kwargs.items() if key != "max_episode_steps"}
    return Problem(gamma, **arguments)


def _is_partial(grid: Problem) -> bool:
    return grid.layout.rules.observation in PARTIAL


@dataclass
class AgainstOptimal(Presenter):
    grid: Problem
    policy: Array | None
    """[S, A], unless the learner's value is a Monte Carlo estimate."""

    def levels(self) -> dict[str, float]:
        result = self.figures
        levels = {"Optimal": result["optimal_value"], "Random": result["random_value"]}
        return {name: level for name, level in levels.items() if math.isfinite(level)}

    def summary(self) -> dict[str, str]:
        result = self.figures
        value, best = result["policy_value"], number(result["optimal_value"])
        if result["policy_value_method"] == "monte_carlo":
            learned = f"{with_interval(value, result['policy_value_ci'])}, a Monte Carlo estimate"
        else:
            learned = f"{number(value)}, exact" if math.isfinite(value) else "none: it never ends"
        lines = {
            "Policy value": f"{learned} (γ = {result['gamma']:g})",
            "Optimal value": f"{best}, for an agent that knows its cell"
            if _is_partial(self.grid)
            else best,
            "Random value": number(result["random_value"]),
            "Score": f"{number(result['score'])} (0 is random, 1 is optimal)",
        }
        if math.isfinite(steps := result.get("route_steps", math.inf)):
            optimal = number(result["optimal_route_steps"])
            lines["Route"] = f"{number(steps)} steps on average; the optimal policy takes {optimal}"
        return lines

    def picture(self) -> str | None:
        return self.figures.get("route")

    def sections(self) -> list[Section]:
        from rlsuite.scenarios.gridworld.figures import values_and_policies  # loads Matplotlib

        return [values_and_policies(self.grid, self.policy)]


class _PolicyYardstick(Yardstick):
    measure_name = "Value at the start"

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        self.grid = grid = problem_of(config.env, config.env_kwargs, config.gamma)
        self.gamma = grid.gamma
        self.title = Path(grid.layout.name).name
        self.unused_settings = list(unused_settings(grid.layout))
        self._optimal = grid.optimal  # refuses a problem with no finite value, before training

    def modes(self, learner: Learner) -> tuple[bool, ...]:
        """With the whole state in view, some greedy policy is optimal."""
        if self.config.evaluation.mode == "auto" and not _is_partial(self.grid):
            return (True,)
        return super().modes(learner)

    def _policy(self, learner: Learner, greedy: bool) -> Array | None:
        """[S, A], for a learner that can tell its probabilities from one observation."""
        if learner.abilities.has_memory or not isinstance(learner, GivesProbabilities):
            return None
        world = self.grid.world
        cells = np.flatnonzero(world.occupiable)
        policy = np.full(world.masks.shape, 1 / world.masks.shape[1])
        policy[cells] = learner.action_probabilities(
            self.grid.env.observe(cells), greedy=greedy, masks=world.masks[cells]
        )
        return policy

    def value_of(self, episodes: evaluation.Episodes) -> float:
        return float(episodes.discounted.mean())

    def measure(self, learner: Learner, greedy: bool) -> float | dict[str, float]:
        policy = self._policy(learner, greedy)
        if policy is None:
            return super().measure(learner, greedy)
        return self.grid.evaluate(policy).start_value

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        score = super().score(learner, greedy, episodes)
        policy = self._policy(learner, greedy)
        if policy is None:
            return score
        return replace(score, value=self.grid.evaluate(policy).start_value)

    def references(self, learner: Learner, score: Score) -> Presenter:
        problem = self.grid
        policy = self._policy(learner, score.greedy)
        if policy is None:
            learned: Result = {
                "policy_value": self.value_of(score.episodes),
                "policy_value_method": "monte_carlo",
                "policy_value_ci": interval(score.episodes.discounted),
            }
        else:
            learned = {
                "policy_value": problem.evaluate(policy).start_value,
                "policy_value_method": "exact",
                "route_steps": problem.expected_steps(policy),
                "route": problem.route(policy) if problem.fits_a_screen else None,
            }
        figures = {
            "gamma": problem.gamma,
            "optimal_value": self._optimal.start_value,
            "random_value": problem.random_value,
            "optimal_route_steps": problem.expected_steps(self._optimal.policy),
            **learned,
            "score": problem.score(learned["policy_value"]),
        }
        return AgainstOptimal(figures, problem, policy)


class GridworldYardstick(FiniteYardstick, _PolicyYardstick):
    def model(self) -> FiniteModel | None:
        return self.grid.model if self.grid.layout.rules.observation == "index" else None
