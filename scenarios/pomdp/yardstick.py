"""A policy's value on a POMDP, against its point-based solution."""

from dataclasses import dataclass

from rlsuite.agents.learner import Acting, Learner
from rlsuite.agents.planning import beliefs, evaluate_policy, random_policy
from rlsuite.agents.random_state import separate_stream
from rlsuite.core.documents import Document
from rlsuite.envs.pomdp.vector import PomdpVectorEnv
from rlsuite.scenarios.pomdp import simulation
from rlsuite.training.config import Config
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.evaluation.episodes import acting
from rlsuite.training.report.results import number, with_interval
from rlsuite.training.yardstick import Presenter, Score, Yardstick


@dataclass(frozen=True)
class _Estimate(Score):
    bounds: list[float]


class AgainstPlanner(Presenter):
    def levels(self) -> dict[str, float]:
        result = self.figures
        return {"Point-based": result["optimal_value"], "Random": result["random_value"]}

    def summary(self) -> dict[str, str]:
        result = self.figures
        learned = with_interval(result["policy_value"], result["policy_value_ci"])
        return {
            "Policy value": f"{learned}, γ = {result['gamma']:g}",
            "Optimal value": f"at least {number(result['optimal_value'])}, by point-based planning",
            "Random value": number(result["random_value"]),
        }


class POMDPYardstick(Yardstick):
    measure_name = "Value at the start"
    needs_bare_env = True

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        self._arguments: Document = dict(config.env_kwargs)
        self._arguments.pop("max_episode_steps", None)
        self.model = PomdpVectorEnv(**self._arguments).model
        self.title = self.model.name
        self.gamma = self.model.discount if config.gamma is None else config.gamma
        self._upper = beliefs.qmdp(self.model, self.gamma)  # refuses γ = 1 before any training
        self._simulator = simulation.Simulator(self.model, self.gamma)

    def _copies(self, count: int) -> PomdpVectorEnv:
        """Each step pays its expected reward, which has the same mean and far less noise."""
        arguments: Document = self._arguments | {"model": self.model, "expected_rewards": True}
        return PomdpVectorEnv(count, **arguments)

    def measure(self, learner: Learner, greedy: bool) -> float:
        env = self._copies(self.config.evaluation.most_episodes)
        seed = self.config.seed_for("selection")
        steps = min(simulation.horizon(self.gamma), simulation.QUICK_STEPS)
        with separate_stream(seed):
            returns = self._simulator.play(env, Acting(learner, greedy), seed, steps)
        return float(returns.estimated.mean())

    def score(self, learner: Learner, greedy: bool, episodes: int) -> Score:
        played = self.play_final(acting(learner, greedy), episodes)
        env = self._copies(episodes)
        seed = self.config.seed_for("test")
        with separate_stream(seed):
            value, bounds = self._simulator.value(env, Acting(learner, greedy), seed, greedy)
        return _Estimate(value, played, greedy, bounds)

    def references(self, learner: Learner, score: Score) -> Presenter:
        assert isinstance(score, _Estimate)
        model, gamma = self.model, self.gamma
        observed = model.fully_observed()
        solution = beliefs.point_based_value_iteration(model, gamma).policy
        figures = {
            "policy_value": score.value,
            "policy_value_ci": score.bounds,
            "gamma": gamma,
            "optimal_value": float(solution.values(model.start)),
            "qmdp_bound": float(self._upper.values(model.start)),
            "random_value": evaluate_policy(observed, random_policy(observed), gamma).start_value,
        }
        return AgainstPlanner(figures)
