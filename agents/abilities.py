"""What each algorithm can do, so that a setting which it would ignore can be refused."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, get_args

from gymnasium import spaces

from rlsuite.core.errors import InputError

ActionForm = Literal["discrete", "multi-discrete", "continuous"]
"""A kind of action space. `multi-discrete` includes `MultiBinary`."""
EVERY_FORM: tuple[ActionForm, ...] = get_args(ActionForm)

Hyperparameters = dict[str, Any]


class Abilities(NamedTuple):
    """A `Learner`'s class declares these as `abilities`."""

    action_forms: tuple[ActionForm, ...] = ()
    """Other actions are adapted to one of these, if they can be."""
    masks: Literal["never", "optional", "always"] = "never"
    """`optional` means that it has the hyperparameter `use_masks`."""
    unused: tuple[str, ...] = ()
    """The config's keys that mean nothing to it."""
    training_arguments: tuple[str, ...] | None = None
    """The only `train_env_kwargs` that reach it, if it plays by the env's rules without the env."""
    has_memory: bool = False
    """Whether its actions depend on earlier observations."""
    has_replay: bool = False
    """Whether its state has a `replay`, which it can read from disk, or do without to act."""
    only_predicts: bool = False
    """Whether it estimates the values of a fixed policy."""
    plays_itself: bool = False

    def uses_masks(self, hyperparameters: Hyperparameters) -> bool:
        return self.masks == "always" or bool(hyperparameters.get("use_masks"))

    def check_actions(self, name: str, space: spaces.Space[object]) -> None:
        """`space` has been adapted as far as it can be. `name` is the algorithm's."""
        form = "multi-discrete"
        if isinstance(space, spaces.Box | spaces.Discrete):
            form = "continuous" if isinstance(space, spaces.Box) else "discrete"
        if self.action_forms and form not in self.action_forms:
            fitting = "ppo, sac or td3" if form == "continuous" else "ppo or a2c"
            raise InputError(
                f"{name}: does not fit this env's action space, {space}. Use {fitting}."
            )


class _Need(NamedTuple):
    """A hyperparameter has an effect only if `other` passes `test`, which `words` describes."""

    other: str
    test: Callable[[object], bool]
    words: str


def _switch(name: str) -> _Need:
    return _Need(name, bool, f"with {name}: true")


_NEEDS = {
    "priority_alpha": _switch("prioritized_replay"),
    "priority_beta": _switch("prioritized_replay"),
    "sde_sample_freq": _switch("use_sde"),
    "use_sde_at_warmup": _switch("use_sde"),
    "rms_prop_eps": _switch("use_rms_prop"),
    "target_entropy": _Need(
        "ent_coef", lambda value: str(value).startswith("auto"), "with ent_coef: auto"
    ),
    "n_steps": _Need("replay_buffer_class", lambda value: not value, "without replay_buffer_class"),
    "candidates": _Need("search", lambda value: value == "gumbel", "with search: gumbel"),
}
_SDE_ARGUMENTS = ("full_std", "use_expln", "clip_mean")


def idle_hyperparameters(settings: Hyperparameters, defaults: Hyperparameters) -> Iterator[str]:
    """A sentence for each of `settings` that is not at its default, and yet has no effect."""
    settings = {**defaults, **settings}
    for key, need in _NEEDS.items():
        is_changed = settings.get(key) != defaults.get(key)
        if is_changed and need.other in defaults and not need.test(settings.get(need.other)):
            yield f"hyperparameters.{key} has an effect only {need.words}."
    arguments = settings.get("policy_kwargs") or {}
    for key in _SDE_ARGUMENTS:
        if key in arguments and not settings.get("use_sde"):
            yield f"hyperparameters.policy_kwargs.{key} has an effect only with use_sde: true."
    towers = arguments.get("net_arch")
    if isinstance(towers, dict):
        wrong, right = ("vf", "qf") if "buffer_size" in settings else ("qf", "vf")
        if wrong in towers:
            yield f"hyperparameters.policy_kwargs.net_arch: this critic is {right}, not {wrong}."


def conflicts(settings: Hyperparameters, steps: int, n_envs: int) -> Iterator[tuple[set[str], str]]:
    """The rules that `settings` break, each with the keys that take part."""
    if settings.keys() >= {"gae_lambda", "n_steps"}:
        rollout = settings["n_steps"] * n_envs
        keys = {"n_steps", "n_envs"}
        if rollout > steps:
            yield keys | {"steps"}, "one rollout is longer than the whole run"
        if settings.get("batch_size", 1) > rollout:
            yield keys | {"batch_size"}, "a batch is larger than a rollout"
    if settings.keys() >= {"buffer_size", "batch_size"}:
        if settings.get("learning_starts", 0) >= steps:
            yield {"learning_starts", "steps"}, "learning starts after the run ends"
        if settings["batch_size"] > settings["buffer_size"]:
            yield {"batch_size", "buffer_size"}, "a batch is larger than the buffer"
    if (settings.get("n_top") or 0) > settings.get("n_delta", 0):
        yield {"n_top", "n_delta"}, "n_top is more than n_delta"
