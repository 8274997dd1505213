"""A run's settings, and how layers of them combine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, JsonValue, field_validator

from rlsuite.agents.learner import ActionForm
from rlsuite.agents.registry import algorithm_name
from rlsuite.core.documents import Schema, parse_yaml
from rlsuite.core.errors import InputError

Stream = Literal["training", "selection", "test"]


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


Wrapper = str | Annotated[dict[str, dict[str, JsonValue] | None], Field(min_length=1, max_length=1)]
"""A class's name, alone or with its arguments."""


def wrapper_names(wrappers: Sequence[Wrapper]) -> str:
    return ", ".join(each if isinstance(each, str) else next(iter(each)) for each in wrappers)


class Wrapping(NamedTuple):
    """What goes round an env, from the inside out."""

    wrappers: Sequence[Wrapper] = ()
    vec_wrappers: Sequence[Wrapper] = ()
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
    wrappers: list[Wrapper] = Field(default_factory=list, max_length=32)
    vec_wrappers: list[Wrapper] = Field(default_factory=list, max_length=32)
    frame_stack: int = Field(default=1, ge=1, le=1000)
    action_form: ActionForm | None = None
    """How the learner chooses actions in a space that it cannot take as it is."""
    shipped: bool = True
    """Whether the shipped settings for learning lie under this config."""
    gamma: float | None = Field(default=None, ge=0, le=1)
    """The discount that a scenario's yardstick is measured at. The learner's, unless it has one."""
    algo: str = "ppo"
    steps: int = Field(default=100_000, ge=1)
    seed: int = Field(default=0, ge=0)
    n_envs: int = Field(default=1, ge=1, le=65_536)
    device: str = "auto"
    normalize: Normalize = Normalize()
    reward_scale: float = Field(default=1.0, gt=0)
    """Multiplies the rewards that the learner sees. Results are in the env's own units."""
    hyperparameters: dict[str, JsonValue] = Field(default_factory=dict)
    evaluation: Evaluation = Evaluation()
    checkpoint_seconds: float = Field(default=60.0, ge=0)
    """The longest time between checkpoints."""

    _known_algorithm = field_validator("algo")(algorithm_name)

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


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers override earlier ones, key by key at every depth. The result is plain data."""
    merged: dict[str, Any] = {}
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


def nest(key: str, value: Any) -> dict[str, Any]:
    """`a.b` and 1 as `{"a": {"b": 1}}`."""
    first, dot, rest = key.partition(".")
    return {first: nest(rest, value) if dot else value}


def flatten(
    document: Mapping[str, Any], keep: Callable[[Any], bool] = lambda _: False
) -> dict[str, Any]:
    """By dotted key. A mapping for which `keep` is true stays whole."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        if isinstance(value, Mapping) and not keep(value):
            flat |= {f"{key}.{inner}": each for inner, each in flatten(value, keep).items()}
        else:
            flat[key] = value
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`a.b=1` as `{"a": {"b": 1}}`. Values are YAML."""
    layers = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key.strip() and equals) or key.count(".") > 8:
            raise InputError(f"--set {assignment}: expected KEY=VALUE, as in n_envs=8.")
        layers.append(nest(key.strip(), parse_yaml(text, f"--set {key}")))
    return merge(*layers)
