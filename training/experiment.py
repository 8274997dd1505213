"""A config brought to life: its env, learner and scenario, and their checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from rlsuite.agents.learner import Setup
from rlsuite.agents.registry import make_learner
from rlsuite.envs.errors import InputError
from rlsuite.training import environments
from rlsuite.training.config import Config
from rlsuite.training.identity import Recorder
from rlsuite.training.results import Result, interval, with_interval
from rlsuite.training.scenario import Measurement, Scenario


class Diverged(InputError):
    """Learning has made something that is not finite."""


class Experiment:
    """Building one checks the whole config. `curve` holds the measurements so far."""

    def __init__(self, config: Config, scenario: type[Scenario]) -> None:
        arguments = config.env_kwargs | config.train_env_kwargs
        options = config.n_envs, config.reward_scale, config.wrapping
        make_env = partial(environments.make_env, config.env, arguments, *options)
        self._recorder = Recorder(config, scenario.input_files(config.env_kwargs))
        self.env = make_env()
        self.scenario = scenario.serving(config)(config)
        setup = Setup(
            hyperparameters=config.hyperparameters,
            seed=config.seed_for("training"),
            gamma=config.gamma,
            device=config.device,
            normalize_observations=config.normalize.observations,
            normalize_rewards=config.normalize.rewards,
            make_env=make_env,
        )
        self.learner = make_learner(config.algo, self.env, setup)
        self.config = config.model_copy(update={"hyperparameters": self.learner.hyperparameters})
        self.curve: list[Measurement] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.env.close()
        self.scenario.close()

    def get_state(self) -> dict[str, Any]:
        env = environments.get_env_state(self.env)
        return {"learner": self.learner.get_state(), "env": env, "curve": self.curve}

    def set_state(self, state: dict[str, Any]) -> None:
        self.curve = [Measurement(*point) for point in state["curve"]]
        self.learner.set_state(state["learner"], env_restored=state["env"] is not None)
        if state["env"] is None:
            self.env.seed(self.config.seed_for("training") + self.learner.steps % 2**27)
        else:
            environments.set_env_state(self.env, state["env"])

    def restore(self, checkpoint: Path, state: dict[str, Any]) -> None:
        """`state` is what the file `checkpoint` holds."""
        try:
            self.set_state(state)
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{checkpoint}: does not fit the run's config ({error}).") from None

    @contextmanager
    def watching_for_divergence(self, advice: str = "") -> Iterator[None]:
        """Torch reports weights that are not finite as some distribution's bad argument."""
        try:
            try:
                yield
            except ValueError:
                self.learner.metrics()
                raise
        except FloatingPointError as error:
            message = f"Training diverged by step {self.learner.steps:,}. {error} {advice}"
            raise Diverged(message.strip()) from None

    def has_passed(self, since: int, parts: int) -> bool:
        """Whether one of `parts` evenly spaced marks lies between step `since` and now."""
        total = self.config.steps
        return self.learner.steps * parts // total > since * parts // total

    def is_due(self, last: bool = False) -> bool:
        """Whether to measure now. `last` means that training has ended."""
        if not self.curve:
            return True
        since = self.curve[-1].steps
        return (
            since < self.learner.steps
            if last
            else self.has_passed(since, self.config.evaluation.times)
        )

    def measure(self) -> Measurement:
        """Add the policy's better way of acting to the curve. A tie goes to the greedy one."""
        self.learner.metrics()  # raises if it has diverged
        measured = []
        for greedy in self.scenario.modes(self.learner):
            found = self.scenario.measure(self.learner, greedy)
            value, parts = (
                (fmean(found.values()), found) if isinstance(found, dict) else (found, None)
            )
            measured.append(Measurement(self.learner.steps, value, greedy, parts))
            if value >= self.scenario.good_enough:
                break
        self.curve.append(max(measured))
        return self.curve[-1]

    def supersedes(self, point: Measurement, best: Measurement | None) -> bool:
        """Whether the later `point` is now the one to report."""
        return best is None or not (self.scenario.picks_best and point.value < best.value)

    @property
    def greedy(self) -> bool:
        """How the policy acted best when it was last measured."""
        return self.curve[-1].greedy

    def evaluate(self, episodes: int) -> Result:
        """The policy against its yardstick, on seeds that nothing else has used."""
        played = self.scenario.test(self.learner, self.greedy, episodes)
        return {
            "env": self.config.env,
            "env_code": self._recorder.env_code,
            "identity": self._recorder.identity(self.env, self.learner).model_dump(),
            "algo": self.config.algo,
            "path": self.learner.path,
            "checkpoint_steps": self.learner.steps,
            "mode": "greedy" if self.greedy else "sampled",
            "episodes": len(played.returns),
            "mean_return": float(played.returns.mean()),
            "return_ci": interval(played.returns),
            "mean_length": float(played.lengths.mean()),
            **self.scenario.yardstick(self.learner, self.greedy, episodes),
        }

    def summary(self, result: Result) -> dict[str, str]:
        """`result` in words, by heading."""
        mean = with_interval(result["mean_return"], result["return_ci"])
        masks = ", with action masks" if self.learner.uses_masks else ""
        return {
            "Learner": f"{result['algo']}, {result['path']} path, {result['steps']:,} steps{masks}",
            "Policy": f"{result['mode']} actions, from step {result['checkpoint_steps']:,}",
            "Mean return": f"{mean} over {result['episodes']:,} fresh episodes, undiscounted",
            **self.scenario.summary(result),
        }
