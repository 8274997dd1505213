"""What the training pipeline asks of a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

import numpy as np

from rlsuite.core.documents import Section, validate
from rlsuite.core.kernels import Array

if TYPE_CHECKING:
    from rlsuite.agents.graphs import Graph

ActionForm = Literal["discrete", "multi-discrete", "continuous"]
"""A kind of action space. `multi-discrete` includes `MultiBinary`."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What every learner is built from, beside its env."""

    hyperparameters: dict[str, Any]
    seed: int
    gamma: float | None = None
    """The problem's discount, for a learner whose hyperparameters name none."""
    device: str = "auto"
    normalize_observations: bool = False
    normalize_rewards: bool = False
    make_env: Callable[[], Any] | None = None
    """Makes another env like the learner's, for a worker of its own."""

    def checked(self, schema: type[Section]) -> Section:
        """The hyperparameters, for a learner that has a `gamma`."""
        given = ({} if self.gamma is None else {"gamma": self.gamma}) | self.hyperparameters
        return validate(schema, given, "hyperparameters")


def draw_actions(probabilities: Array) -> Array:
    """[N], from [N, A] and NumPy's global generator."""
    below = probabilities.cumsum(axis=1)[:, :-1] <= np.random.random((len(probabilities), 1))
    return np.asarray(below.sum(axis=1))


class Learner(Protocol):
    """Observations are batches, as the env gives them."""

    hyperparameters: dict[str, Any]
    """The settings in use, defaults included, as plain data."""
    uses_masks: bool
    has_memory: bool
    can_sample: bool
    """Whether `greedy=False` gives a policy of its own."""
    export_name: str
    """What `export`'s file or folder is called, unless the user says."""

    @property
    def steps(self) -> int:
        """Env steps taken so far."""

    @property
    def path(self) -> str:
        """How it computes, for the record."""

    def learn(self, total_steps: int, between_updates: Callable[[], None]) -> None:
        """Go on until `total_steps`. In `between_updates`, `get_state` is complete."""

    def metrics(self) -> dict[str, float]:
        """The latest training statistics. Raises `FloatingPointError` if learning has diverged."""

    def predict(
        self,
        observations: Any,
        *,
        greedy: bool,
        masks: Array | None = None,
        memory: Any = None,
        episode_starts: Array | None = None,
    ) -> tuple[Array, Any]:
        """The actions, and the memory to pass in next time."""

    def action_probabilities(
        self, observations: Any, *, greedy: bool, masks: Array | None = None
    ) -> Array:
        """[N, A], for discrete actions and no memory."""

    def get_state(self) -> dict[str, Any]:
        """Everything that learning depends on, as nested plain data and arrays."""

    def set_state(self, state: dict[str, Any], *, env_restored: bool) -> None:
        """Without `env_restored`, learning goes on from new episodes."""

    def graph(self, greedy: bool) -> "Graph":
        """The policy, for ONNX."""

    def export(self, path: Path) -> None:
        """Write the policy in the format of the library that it comes from."""


@runtime_checkable
class Restartable(Protocol):
    """A learner that can lend its env between updates."""

    def restart(self) -> None:
        """Drop the episodes under way. Learning goes on from new ones."""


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

    def __call__(
        self,
        observations: Any,
        read_masks: Callable[[], Array] | None = None,
        starts: Array | None = None,
    ) -> Array:
        """`read_masks` is called only for a learner that uses them."""
        masks = read_masks() if read_masks and self._learner.uses_masks else None
        actions, self._memory = self._learner.predict(
            observations,
            greedy=self._greedy,
            masks=masks,
            memory=self._memory,
            episode_starts=starts,
        )
        return actions
