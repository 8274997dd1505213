"""A config brought to life: its env, learner and yardstick, and their state."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple, Self

from rlsuite.agents.learner import Restartable, Setup, State
from rlsuite.agents.registry import learner_class, make_learner
from rlsuite.agents.vec_env import EpisodeMonitor
from rlsuite.core.errors import InputError
from rlsuite.training.compare.env_data import changed_files
from rlsuite.training.compare.recorder import Recorder
from rlsuite.training.config import Config
from rlsuite.training.env import fitting
from rlsuite.training.env import vector as environments
from rlsuite.training.env.pooling import uses_envpool
from rlsuite.training.evaluation.copies import EvaluationEnvs
from rlsuite.training.scenario import Scenario, find_scenario
from rlsuite.training.unused_settings import refuse_unused_settings


class Measurement(NamedTuple):
    """One point of the learning curve."""

    steps: int
    value: float
    greedy: bool
    parts: dict[str, float] | None = None
    """The figures that `value` is the mean of, if there are several."""
    cost: int = 0
    """The env steps that it took."""


def _setup(config: Config, make_env: Callable[[], EpisodeMonitor]) -> Setup:
    return Setup(
        hyperparameters=config.hyperparameters,
        seed=config.seed_for("training"),
        gamma=config.gamma,
        device=config.device,
        normalize_observations=config.normalize.observations,
        normalize_rewards=config.normalize.rewards,
        make_env=make_env,
    )


class Experiment:
    """Building one checks the whole config. `curve` holds the measurements so far.

    A config that is `stored` in a run is taken as it stands. Any other is first fitted to its env.
    """

    def __init__(
        self, config: Config, scenario: type[Scenario] | None = None, *, stored: bool = False
    ) -> None:
        self.scenario = scenario = scenario or find_scenario(config)
        kind = learner_class(config.algo)
        for needed, words in scenario.needs.items():
            if not issubclass(kind, needed):
                raise InputError(f"algo: {config.algo} {words}")
        wrapping = config.wrapping
        if not (stored or config.action_form):
            wrapping = wrapping._replace(action_forms=kind.abilities.action_forms)
        arguments = config.env_kwargs | config.train_env_kwargs
        options = config.n_envs, config.reward_scale, wrapping
        make_env = partial(environments.make_env, config.env, arguments, *options)
        self.recorder = Recorder(config, scenario)
        with ExitStack() as opened:
            if uses_envpool(config, kind, stored):
                config = config.model_copy(update={"envpool": True})
                env = environments.make_pooled_env(config.env, *options)
            else:  # a user's learner or vector wrapper may reach for the copies themselves
                env = make_env(may_spread=not (config.references or config.vec_wrappers))
            self.env = opened.enter_context(closing(env))
            if not stored:
                config = fitting.fitted(config, self.env, kind.abilities, scenario.wants_masks)
            self.envs = opened.enter_context(closing(EvaluationEnvs(config, self.env)))
            self.yardstick = scenario.yardstick_for(config)(config, self.envs)
            opened.callback(self.yardstick.close)
            self.learner = make_learner(config.algo, self.env, _setup(config, make_env))
            self._opened = opened.pop_all()
        masks = {key: each for key, each in config.hyperparameters.items() if key == "use_masks"}
        filled = self.learner.hyperparameters | masks
        self.config = config.model_copy(update={"hyperparameters": filled})
        self.curve: list[Measurement] = []
        self.changed_data: list[str] = []
        """The env's files that are not as they were when the restored checkpoint was written."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close every copy of the env. The learner can still act."""
        self._opened.close()

    def refuse_unused_settings(self) -> None:
        """For a new run or study. One that is stored opens whatever it set."""
        has_discount = self.scenario.has_discount or "gamma" in self.learner.defaults()
        if self.config.gamma is not None and not has_discount:
            raise InputError(f"gamma: {self.config.algo} has no discount. Leave it out.")
        for message in self.yardstick.unused_settings:
            raise InputError(message)
        refuse_unused_settings(self.config, self.learner, self.env.observation_space)

    def get_state(self) -> State:
        env = environments.get_env_state(self.env)
        curve = [point._asdict() for point in self.curve]
        return {"learner": self.learner.get_state(), "env": env, "curve": curve}

    def checkpoint_state(self) -> State:
        code = sorted(filter(None, [self.recorder.code, *self.recorder.other_code]))
        return self.get_state() | {"data": self.recorder.data(), "code": code}

    def set_state(self, state: State) -> None:
        self.curve = [Measurement(**point) for point in state["curve"]]
        self.learner.set_state(state["learner"], env_restored=state["env"] is not None)
        if state["env"] is None:
            self._reseed()
        else:
            environments.set_env_state(self.env, state["env"])

    def _reseed(self) -> None:
        self.env.seed(self.config.seed_for("training") + self.learner.steps % 2**27)

    def restore(self, state: State) -> None:
        """From a `checkpoint_state`."""
        self.changed_data = changed_files(state["data"], self.recorder.data())
        self.recorder.other_code |= set(state["code"]) - {self.recorder.code}
        self.set_state(state)

    def take_the_env_back(self) -> None:
        """After evaluation has borrowed it."""
        if not isinstance(self.learner, Restartable):
            raise InputError(f"{self.config.algo} needs an env that allows a second copy.")
        self._reseed()
        self.learner.restart()

    @property
    def greedy(self) -> bool:
        """How the policy acted best when it was last measured."""
        return self.curve[-1].greedy
