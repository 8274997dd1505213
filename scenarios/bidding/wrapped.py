"""A bidder on a log, in wrappers that the rules it would be set against know nothing of."""

from rlsuite.agents.learner import Learner
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.envs.bidding.vector import BiddingVectorEnv
from rlsuite.training import evaluation
from rlsuite.training.evaluation_envs import EvaluationEnvs
from rlsuite.training.scenario import Scenario


class WrappedLogScenario(Scenario):
    """Its yardstick is the random policy, but the log's parts keep their roles."""

    uncopied_inputs = ("log", "train_log")

    def attach(self, training_env: EpisodeMonitor) -> None:
        super().attach(training_env)
        arguments = self.config.env_kwargs | {"part": "validation"}
        config = self.config.model_copy(update={"env_kwargs": arguments})
        self._validation = EvaluationEnvs(config, training_env)

    def _episodes(self, part: str) -> int:
        arguments = self.config.env_kwargs | {"part": part}
        return BiddingVectorEnv(1, **arguments).venue.episodes  # type: ignore[arg-type]

    def measure(self, learner: Learner, greedy: bool) -> float:
        act, seed = evaluation.acting(learner, greedy), self.config.seed_for("selection")
        return float(self._validation.play(act, self._episodes("validation"), seed).returns.mean())

    def final_episodes(self, learner: Learner, greedy: bool) -> int:
        return self._episodes("test")

    def test(self, learner: Learner, greedy: bool, episodes: int) -> evaluation.Episodes:
        """Each of the test's episodes once at most. No seed decides them, but nothing saw them."""
        played = super().test(learner, greedy, min(episodes, self._episodes("test")))
        return played._replace(seeding="seeded")

    def close(self) -> None:
        super().close()
        self._validation.close()
