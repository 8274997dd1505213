"""What training asks of every learner, and the small protocols for what only some can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from gymnasium import Space

from rlsuite.agents.abilities import Abilities, Hyperparameters
from rlsuite.core.documents import Schema, Section, validate
from rlsuite.core.errors import InputError
from rlsuite.core.kernels import Array

if TYPE_CHECKING:
    from rlsuite.agents.graphs import Graph
    from rlsuite.agents.vec_env import EpisodeMonitor

__all__ = ["Abilities", "Learner", "Schema", "Setup"]

State = dict[str, Any]
"""Named arrays and plain values, in dicts and lists to any depth."""

Seen = Any
"""A batch of observations, whose type the env's space decides: arrays, dicts of them, or texts."""

Memory = Any
"""What a learner carries from one step of its episodes to the next. Only it looks inside."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What every learner is built from, beside its env."""

    hyperparameters: Hyperparameters
    seed: int
    name: str = ""
    """What the config calls the algorithm."""
    gamma: float | None = None
    """The problem's discount, for a learner whose hyperparameters name none."""
    device: str = "auto"
    normalize_observations: bool = False
    normalize_rewards: bool = False
    make_env: Callable[[], "EpisodeMonitor"] | None = None
    """Makes another env like the learner's, for a worker of its own."""

    def checked(self, schema: type[Section]) -> Section:
        """The hyperparameters, with the problem's discount if `schema` has a `gamma`."""
        given = self.hyperparameters
        if self.gamma is not None and "gamma" in schema.model_fields:
            given = {"gamma": self.gamma} | given
        return validate(schema, given, "hyperparameters")


class Learner(ABC):
    """An algorithm. Its env is an SB3 `VecEnv`, so observations and actions come in batches."""

    Settings: ClassVar[Any] = Schema
    """Its hyperparameters, as a subclass of `Schema`."""
    abilities: ClassVar[Abilities] = Abilities(unused=("device", "normalize"))
    steps = 0
    """Env steps taken so far."""
    path = "own"
    """How it computes, for the record."""
    uses_masks = False
    """Whether `predict` is given the env's masks."""
    can_sample = False
    """Whether `greedy=False` gives a policy of its own."""

    def __init__(self, env: "EpisodeMonitor", setup: Setup) -> None:
        self.abilities.check_actions(setup.name, env.action_space)
        self.env = env
        self.settings = setup.checked(self.Settings)
        self.hyperparameters: Hyperparameters = self.settings.model_dump(mode="json")
        """The settings in use, defaults included, as plain data."""
        if self.abilities.uses_masks(self.hyperparameters):
            self.uses_masks = True
        env.seed(setup.seed)

    @classmethod
    def defaults(cls) -> Hyperparameters:
        return {key: field.default for key, field in cls.Settings.model_fields.items()}

    @classmethod
    def filled(cls, given: Hyperparameters, observations: Space[object]) -> Hyperparameters:
        """`given`, checked, with the defaults filled in."""
        return dict(validate(cls.Settings, given, "hyperparameters").model_dump(mode="json"))

    @abstractmethod
    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        """Go on until `steps` reaches `total_steps`.

        Call `between_updates` before each update, where `get_state` is whole. It raises an
        exception to stop the learning.
        """

    @abstractmethod
    def predict(
        self,
        observations: Seen,
        *,
        greedy: bool,
        masks: Array | None = None,
        memory: Memory = None,
        episode_starts: Array | None = None,
    ) -> tuple[Array, Memory]:
        """The actions, and the memory to pass in next time."""

    @abstractmethod
    def get_state(self) -> State:
        """Everything that learning depends on, `steps` and any random generator included."""

    @abstractmethod
    def set_state(self, state: State, *, env_restored: bool) -> None:
        """Without `env_restored`, learning goes on from new episodes."""

    def metrics(self) -> dict[str, float]:
        """The latest training statistics. Raises `FloatingPointError` if learning has diverged."""
        return {}


@runtime_checkable
class GivesProbabilities(Protocol):
    """With these, a yardstick that has the env's model can value a policy exactly."""

    def action_probabilities(
        self, observations: Seen, *, greedy: bool, masks: Array | None = None
    ) -> Array:
        """[N, A], for discrete actions and no memory."""


@dataclass(frozen=True)
class ValueTable:
    """A learner's estimates, by the number of each state."""

    values: Array
    visited: Array
    gamma: float
    policy: Array | None
    """[S, A]: the fixed policy that they are the values of. None means the optimal one."""


@runtime_checkable
class KeepsValues(Protocol):
    def value_table(self) -> ValueTable | None:
        """None unless an observation is the number of its state."""


@runtime_checkable
class Restartable(Protocol):
    """A learner that can lend its env between updates."""

    def restart(self) -> None:
        """Drop the episodes under way. Learning goes on from new ones."""


@runtime_checkable
class HasGraph(Protocol):
    def graph(self, greedy: bool) -> "Graph":
        """The policy, for ONNX."""


@runtime_checkable
class HasOwnFormat(Protocol):
    export_name: str
    """What its file or folder is called, unless the user says."""

    def export(self, path: Path) -> None:
        """Write the policy in the format of the library that it comes from."""


@runtime_checkable
class ExportsItsMode(Protocol):
    """A learner whose own format can say whether to sample."""

    def export_with_mode(self, path: Path, greedy: bool) -> None:
        """As `export` does."""


Label = Callable[[Any], Any]
"""From an observation or an action as the learner knows it to the env's own numbers for it."""


@runtime_checkable
class Labelling(Protocol):
    """A learner whose export lists observations and actions."""

    def export_with_labels(self, path: Path, observation_label: Label, action_label: Label) -> None:
        """As `export` does."""


class Acting:
    """A learner's policy through a batch of episodes, carrying its memory from step to step."""

    def __init__(self, learner: Learner, greedy: bool) -> None:
        self._learner, self._greedy, self._memory = learner, greedy, None
        self._copies = 0

    def __call__(
        self,
        observations: Seen,
        read_masks: Callable[[], Array] | None = None,
        starts: Array | None = None,
    ) -> Array:
        """`read_masks` is called only for a learner that uses them."""
        if starts is not None and len(starts) != self._copies:
            self._memory, self._copies = None, len(starts)  # it was that of other copies
        masks = read_masks() if read_masks and self._learner.uses_masks else None
        outcome = self._learner.predict(
            observations,
            greedy=self._greedy,
            masks=masks,
            memory=self._memory,
            episode_starts=starts,
        )
        if not isinstance(outcome, tuple):
            raise InputError("`predict` must return two things: the actions, and a memory or None.")
        actions, self._memory = outcome
        return actions
