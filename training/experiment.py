"""A config brought to life: its env, learner and scenario, and their checkpoints."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from statistics import fmean
from typing import Any, Self

import numpy as np

from rlsuite.agents.learner import Restartable, Setup
from rlsuite.agents.registry import abilities_of, make_learner
from rlsuite.core.errors import InputError
from rlsuite.training.compare.identity import Recorder
from rlsuite.training.config import Config
from rlsuite.training.env import fitting
from rlsuite.training.env import vector as environments
from rlsuite.training.evaluation.episodes import Episodes
from rlsuite.training.report.results import Result, interval, number, with_interval
from rlsuite.training.scenario import Measurement, Scenario
from rlsuite.training.unused_settings import refuse_unused_settings


class Diverged(InputError):
    """Learning has made something that is not finite."""


_SEEDING_NOTES = {
    "unseeded": "The env ignores its seed, so these episodes cannot be played again.",
    "self-seeded": "The env ignores its seed, and plays one series of episodes from its start.",
    "fixed": "The env plays one and the same episode, whatever its seed.",
}
_IS_FRESH = {"seeded": True, "unseeded": None, "self-seeded": False, "fixed": False}


def _setup(config: Config, make_env: Callable[[], Any]) -> Setup:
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

    def __init__(self, config: Config, scenario: type[Scenario], *, stored: bool = False) -> None:
        abilities, wrapping = abilities_of(config.algo), config.wrapping
        if not (stored or config.action_form):
            wrapping = wrapping._replace(action_forms=abilities.action_forms)
        arguments = config.env_kwargs | config.train_env_kwargs
        options = config.n_envs, config.reward_scale, wrapping
        make_env = partial(environments.make_env, config.env, arguments, *options)
        self._recorder = Recorder(
            config, scenario.input_files(config.env_kwargs), scenario.uncopied_inputs
        )
        self._has_discount = scenario.has_discount
        with ExitStack() as opened:
            self.env = opened.enter_context(closing(make_env()))
            if not stored:
                config = fitting.fitted(config, self.env, abilities, scenario.wants_masks)
            self.scenario = scenario.serving(config)(config)
            self.scenario.attach(self.env)
            opened.callback(self.scenario.close)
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
        has_discount = self._has_discount or "gamma" in self.learner.hyperparameters
        if self.config.gamma is not None and not has_discount:
            raise InputError(f"gamma: {self.config.algo} has no discount. Leave it out.")
        for message in self.scenario.unused_settings():
            raise InputError(message)
        refuse_unused_settings(self.config, self.learner, self.env.observation_space)

    def get_state(self) -> dict[str, Any]:
        env = environments.get_env_state(self.env)
        curve = [point._asdict() for point in self.curve]
        return {"learner": self.learner.get_state(), "env": env, "curve": curve}

    def checkpoint_state(self) -> dict[str, Any]:
        return self.get_state() | {"data": self._recorder.data()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.curve = [Measurement(**point) for point in state["curve"]]
        self.learner.set_state(state["learner"], env_restored=state["env"] is not None)
        if state["env"] is None:
            self._reseed()
        else:
            environments.set_env_state(self.env, state["env"])

    def _reseed(self) -> None:
        self.env.seed(self.config.seed_for("training") + self.learner.steps % 2**27)

    def restore(self, state: dict[str, Any]) -> None:
        """From a `checkpoint_state`."""
        before, now = state["data"], self._recorder.data()
        self.changed_data = [name for name in before if now.get(name, before[name]) != before[name]]
        self.set_state(state)

    @contextmanager
    def watching_for_divergence(self, advice: str = "") -> Iterator[None]:
        """Torch reports weights that are not finite as some distribution's bad argument."""
        try:
            try:
                yield
            except (FloatingPointError, ValueError):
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
        since, settings = self.curve[-1].steps, self.config.evaluation
        if last:
            return since < self.learner.steps
        if not self.has_passed(since, settings.most_times):
            return False
        if settings.times is not None:
            return True
        allowed = self.scenario.budgets.selection * self.learner.steps / self.config.steps
        return sum(point.cost for point in self.curve) <= allowed

    def measure(self) -> Measurement:
        """Add the policy's better way of acting to the curve. A tie goes to the greedy one."""
        self.learner.metrics()  # raises if it has diverged
        envs, measured = self.scenario.envs, []
        played_before = envs.steps_played
        for greedy in self.scenario.modes(self.learner):
            found = self.scenario.measure(self.learner, greedy)
            value, parts = (
                (fmean(found.values()), found) if isinstance(found, dict) else (found, None)
            )
            measured.append(Measurement(self.learner.steps, value, greedy, parts))
            if value >= self.scenario.good_enough:
                break
        self.curve.append(max(measured)._replace(cost=envs.steps_played - played_before))
        if envs.has_borrowed:
            self._take_the_env_back()
        return self.curve[-1]

    def _take_the_env_back(self) -> None:
        if not isinstance(self.learner, Restartable):
            raise InputError(f"{self.config.algo} needs an env that allows a second copy.")
        self._reseed()
        self.learner.restart()

    def supersedes(self, point: Measurement, best: Measurement | None) -> bool:
        """Whether the later `point` is now the one to report."""
        return best is None or not (self.scenario.picks_best and point.value < best.value)

    @property
    def greedy(self) -> bool:
        """How the policy acted best when it was last measured."""
        return self.curve[-1].greedy

    def evaluate(self, episodes: int | None = None) -> Result:
        """The policy against its yardstick, on seeds that nothing else has used."""
        episodes = episodes or self.scenario.final_episodes(self.learner, self.greedy)
        played = self.scenario.test(self.learner, self.greedy, episodes)
        masks = self.scenario.envs.layout.masks
        return {
            "env": self.config.env,
            "env_code": self._recorder.env_code,
            "identity": self._recorder.identity(self.env, self.learner).model_dump(),
            "algo": self.config.algo,
            "path": self.learner.path,
            "checkpoint_steps": self.learner.steps,
            "mode": "greedy" if self.greedy else "sampled",
            "uses_masks": self.learner.uses_masks,
            "env_has_masks": masks is not None and masks.is_binding,
            **self.figures(played),
            "data_files": sorted(self._recorder.data()),
            **self.scenario.yardstick(self.learner, self.greedy, episodes),
        }

    def figures(self, played: Episodes) -> Result:
        """What a result says of the episodes behind it."""
        if played.seeding == "self-seeded":
            played = played.without_repeats()
        seeding, bounds = played.seeding, interval(played.returns)
        if seeding == "fixed" and self.greedy:
            if np.ptp(played.returns) > 0:  # the seed tells later on than the probe looked
                seeding = "seeded"
            elif self.scenario.envs.layout.has_users_code:
                bounds = interval(played.returns[:1])
        discounted = {}
        if self.config.gamma is not None and played.limit is not None:
            discounted["discounted_return"] = float(played.discounted.mean())
        return {
            **discounted,
            "episodes": len(played.returns),
            "mean_return": float(played.returns.mean()),
            "return_ci": bounds,
            "mean_length": float(played.lengths.mean()),
            "seeding": seeding,
            "fresh_episodes": _IS_FRESH[seeding],
            "cut_episodes": played.cut,
            "episode_limit": played.limit,
        }

    def summary(self, result: Result) -> dict[str, str]:
        """`result` in words, by heading."""
        mean = with_interval(result["mean_return"], result["return_ci"])
        learner = f"{result['algo']}, {result['path']} path, {result['steps']:,} steps"
        if result["uses_masks"]:
            learner += ", with action masks"
        elif result["env_has_masks"]:
            learner += ", ignoring the env's action masks"
        shares_data = result["fresh_episodes"] and result["data_files"]
        kind = "fresh episodes" if result["fresh_episodes"] and not shares_data else "episodes"
        origin = f"from step {result['checkpoint_steps']:,}"
        if result["checkpoint_steps"] == 0:
            origin += ", before any training"
        lines = {
            "Learner": learner,
            "Policy": f"{result['mode']} actions, {origin}",
            "Mean return": f"{mean} over {result['episodes']:,} {kind}, undiscounted",
        }
        if "discounted_return" in result and "policy_value" not in result:
            value = number(result["discounted_return"])
            lines["Discounted"] = f"{value}, at γ = {self.config.gamma:g}"
        if note := _SEEDING_NOTES.get(result["seeding"]):
            lines["Episodes"] = note
        user = "The choice of checkpoint" if self.config.train_env_kwargs else "Training"
        if shares_data:
            files = ", ".join(result["data_files"][:5])
            lines["Episodes"] = (
                f"They have seeds of their own, but the env reads {files}. "
                f"{user} read the same data, so any that they replay is not held out."
            )
        if result["fresh_episodes"] is False:
            lines["Episodes"] += f" {user} saw the same, so the result says nothing of new ones."
        if result["cut_episodes"]:
            lines["Cut short"] = (
                f"{result['cut_episodes']:,} of the episodes had not ended after "
                f"{result['episode_limit']:,} steps, and were cut there. "
                "Set env_kwargs.max_episode_steps for another limit."
            )
        return lines | self.scenario.summary(result)
