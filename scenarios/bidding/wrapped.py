"""A bidder on a log, in wrappers that the rules it would be set against know nothing of."""

from rlsuite.agents.learner import Learner
from rlsuite.scenarios.bidding.comparison import BidderComparison
from rlsuite.training.config import Config, Stream
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.evaluation.episodes import Actor, Episodes, acting, play_episodes
from rlsuite.training.yardstick import Yardstick


class WrappedLogYardstick(Yardstick):
    """It is the random policy, but the log's parts keep their roles."""

    def __init__(self, config: Config, envs: EvaluationEnvs) -> None:
        super().__init__(config, envs)
        self._validation = envs.with_arguments(part="validation")
        log = BidderComparison(config.env_kwargs, config.seed_for("training"))
        self._validation_episodes = log.part("validation").episodes
        self._test_episodes = log.part("test").episodes

    def _in_order(self, envs: EvaluationEnvs, act: Actor, count: int, stream: Stream) -> Episodes:
        """One copy plays a part's episodes in turn. Several would each begin with the first."""
        return play_episodes(envs.one(), act, count, self.config.seed_for(stream), limit=envs.limit)

    def play_selection(self, learner: Learner, greedy: bool) -> Episodes:
        act, count = acting(learner, greedy), self._validation_episodes
        return self._in_order(self._validation, act, count, "selection")

    def final_episodes(self, learner: Learner, greedy: bool) -> int:
        return self._test_episodes

    def play_final(self, act: Actor, count: int) -> Episodes:
        return self._in_order(self.envs, act, min(count, self._test_episodes), "test")

    def close(self) -> None:
        self._validation.close()
