"""A bidder on a log, in wrappers that the rules it would be set against know nothing of."""

from rlsuite.agents.learner import Learner
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.envs.bidding.vector import BiddingVectorEnv
from rlsuite.training.config import Stream
from rlsuite.training.evaluation import episodes as evaluation
from rlsuite.training.evaluation.copies import EvaluationEnvs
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
        return BiddingVectorEnv(1, **arguments).auction_source.episodes  # type: ignore[arg-type]

    def _in_order(
        self, envs: EvaluationEnvs, act: evaluation.Actor, count: int, stream: Stream
    ) -> evaluation.Episodes:
        """One copy plays a part's episodes in turn. Several would each begin with the first."""
        seed = self.config.seed_for(stream)
        return evaluation.play_episodes(envs.one(), act, count, seed, limit=envs.limit)

    def measure(self, learner: Learner, greedy: bool) -> float:
        act, count = evaluation.acting(learner, greedy), self._episodes("validation")
        return float(self._in_order(self._validation, act, count, "selection").returns.mean())

    def final_episodes(self, learner: Learner, greedy: bool) -> int:
        return self._episodes("test")

    def test(self, learner: Learner, greedy: bool, episodes: int) -> evaluation.Episodes:
        count = min(episodes, self._episodes("test"))
        return self._in_order(self.envs, evaluation.acting(learner, greedy), count, "test")

    def close(self) -> None:
        super().close()
        self._validation.close()
