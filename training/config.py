"""A run's settings, and how layers of them combine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, JsonValue, field_validator

from rlsuite.agents.abilities import ActionForm
from rlsuite.agents.registry import algorithm_name
from rlsuite.core.documents import Document, Schema, parse_yaml
from rlsuite.core.errors import InputError
from rlsuite.core.references import as_reference, is_reference, label_of

Stream = Literal["training", "selection", "test"]
Layer = Mapping[str, Any]
"""Some of a config's keys, as they were given and before they are checked."""


class Normalize(Schema):
    """Running normalisation, by SB3's `VecNormalize`."""

    observations: bool = False
    rewards: bool = False


class Evaluation(Schema):
    """A count that is None has its usual value, or less where episodes are long."""

    times: int | None = Field(default=None, ge=1, le=10_000)
    """How often the policy is measured during training, to draw its curve and pick the best."""
    episodes: int | None = Field(default=None, ge=1, le=1_000_000)
    """Episodes in each such measurement."""
    final_episodes: int | None = Field(default=None, ge=2, le=1_000_000)
    """Episodes behind the reported result."""
    mode: Literal["auto", "greedy", "sampled"] = "auto"
    """How actions are chosen. `auto` measures both ways and keeps the better."""

    @property
    def most_times(self) -> int:
        return self.times or 10

    @property
    def most_episodes(self) -> int:
        return self.episodes or 10

    @property
    def most_final_episodes(self) -> int:
        return self.final_episodes or 30


WrapperEntry = (
    str | Annotated[dict[str, dict[str, JsonValue] | None], Field(min_length=1, max_length=1)]
)
"""A class's name, alone or with its arguments."""


def wrapper_names(wrappers: Sequence[WrapperEntry]) -> str:
    return ", ".join(each if isinstance(each, str) else next(iter(each)) for each in wrappers)


class Wrapping(NamedTuple):
    """What goes round an env, from the inside out."""

    wrappers: Sequence[WrapperEntry] = ()
    vec_wrappers: Sequence[WrapperEntry] = ()
    frame_stack: int = 1
    action_forms: Sequence[ActionForm] = ()
    """Those that the learner takes."""
    ignores_masks: bool = False

    @property
    def is_bare(self) -> bool:
        return not self.wrappers and not self.vec_wrappers and self.frame_stack == 1


BARE = Wrapping()


def split_id(env_id: str) -> tuple[str, str]:
    """The module of `module:Id`, which may be empty, and the id that it registers."""
    module, _, name = env_id.rpartition(":")
    return module, name


class Config(Schema):
    env: str
    """A Gymnasium id, or `module:Id`."""
    env_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    train_env_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """Overrides `env_kwargs` for training, but not for evaluation."""
    wrappers: list[WrapperEntry] = Field(default_factory=list, max_length=32)
    vec_wrappers: list[WrapperEntry] = Field(default_factory=list, max_length=32)
    frame_stack: int = Field(default=1, ge=1, le=1000)
    action_form: ActionForm | None = None
    """How the learner chooses actions in a space that it cannot take as it is."""
    shipped: bool = True
    """Whether the shipped settings for learning lie under this config."""
    gamma: float | None = Field(default=None, ge=0, le=1)
    """The discount that a scenario's yardstick is measured at. The learner's, unless it has one."""
    scenario: str | None = None
    """`FILE:NAME`, for another than the one that is registered for the env."""
    algo: str = "ppo"
    """A registered name, or `FILE:NAME`."""
    steps: int = Field(default=100_000, ge=1)
    seed: int = Field(default=0, ge=0)
    n_envs: int = Field(default=1, ge=1, le=65_536)
    envpool: bool | None = None
    """Whether training steps EnvPool's copies. By default it does where they are much faster."""
    device: str = "auto"
    normalize: Normalize = Normalize()
    reward_scale: float = Field(default=1.0, gt=0)
    """Multiplies the rewards that the learner sees. Results are in the env's own units."""
    hyperparameters: dict[str, JsonValue] = Field(default_factory=dict)
    evaluation: Evaluation = Evaluation()
    checkpoint_seconds: float = Field(default=60.0, ge=0)
    """The longest time between checkpoints."""

    @field_validator("algo", mode="before")
    @classmethod
    def _known_algorithm(cls, given: object) -> object:
        return algorithm_name(given) if isinstance(given, str | type) else given

    @field_validator("scenario", mode="before")
    @classmethod
    def _named_scenario(cls, given: object) -> object:
        if isinstance(given, type) or (isinstance(given, str) and is_reference(given)):
            return as_reference(given)
        return given

    @property
    def references(self) -> dict[str, str]:
        """The user's own classes, by the key that names each."""
        named = {"algo": self.algo, "scenario": self.scenario or ""}
        return {key: each for key, each in named.items() if is_reference(each)}

    @property
    def algo_label(self) -> str:
        """For tables and the names of folders."""
        return label_of(self.algo)

    @property
    def algo_title(self) -> str:
        return self.algo_label if is_reference(self.algo) else self.algo.upper()

    @property
    def env_id(self) -> str:
        return split_id(self.env)[1]

    @property
    def env_name(self) -> str:
        """The id without its namespace."""
        return self.env_id.rpartition("/")[2]

    @property
    def wrapping(self) -> Wrapping:
        forms = (self.action_form,) if self.action_form else ()
        return Wrapping(
            wrappers=tuple(self.wrappers),
            vec_wrappers=tuple(self.vec_wrappers),
            frame_stack=self.frame_stack,
            action_forms=forms,
            ignores_masks=self.hyperparameters.get("use_masks") is False,
        )

    def seed_for(self, stream: Stream) -> int:
        """Each stream has its own range of seeds, with room to count upward for each copy."""
        index = ("training", "selection", "test").index(stream)
        draw = np.random.SeedSequence([self.seed, index]).generate_state(1)[0]
        return (index << 29) + int(draw >> 4)


def merge(*layers: Layer) -> Document:
    """Later layers override earlier ones, key by key at every depth. The result is plain data."""
    merged: Document = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                below = merged.get(key)
                merged[key] = merge(below if isinstance(below, Mapping) else {}, value)
            elif isinstance(value, PurePath | tuple):
                merged[key] = list(value) if isinstance(value, tuple) else str(value)
            elif value is not None or not isinstance(merged.get(key), Mapping):
                merged[key] = value
    return merged


def nest(key: str, value: object) -> Document:
    """`a.b` and 1 as `{"a": {"b": 1}}`."""
    first, dot, rest = key.partition(".")
    return {first: nest(rest, value) if dot else value}


def flatten(document: Layer, keep: Callable[[object], bool] = lambda _: False) -> Document:
    """By dotted key. A mapping for which `keep` is true stays whole."""
    flat: Document = {}
    for key, value in document.items():
        if isinstance(value, Mapping) and not keep(value):
            flat |= {f"{key}.{inner}": each for inner, each in flatten(value, keep).items()}
        else:
            flat[key] = value
    return flat


def parse_assignments(assignments: Iterable[str]) -> Document:
    """`a.b=1` as `{"a": {"b": 1}}`. Values are YAML."""
    layers = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key.strip() and equals) or key.count(".") > 8:
            raise InputError(f"--set {assignment}: expected KEY=VALUE, as in n_envs=8.")
        layers.append(nest(key.strip(), parse_yaml(text, f"--set {key}")))
    return merge(*layers)
