"""What each algorithm can do, so that a setting which it would ignore can be refused."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, get_args

from rlsuite.agents.learner import ActionForm

EVERY_FORM: tuple[ActionForm, ...] = get_args(ActionForm)


class Abilities(NamedTuple):
    """A `Learner`'s class may declare these as `abilities`."""

    action_forms: tuple[ActionForm, ...] = ()
    masks: Literal["never", "optional", "always"] = "never"
    """`optional` means that it has the hyperparameter `use_masks`."""
    unused: tuple[str, ...] = ()
    """The config's keys that mean nothing to it."""
    training_arguments: tuple[str, ...] | None = None
    """The only `train_env_kwargs` that reach it, if it plays by the env's rules without the env."""


def of_sb3(algorithm: Any) -> Abilities:
    """From its arguments, since SB3 says which action spaces it takes only when it is built."""
    parameters = inspect.signature(algorithm.__init__).parameters
    if "use_masking" in inspect.signature(algorithm.learn).parameters:
        return Abilities(("discrete", "multi-discrete"), "always")
    forms: tuple[ActionForm, ...] = ("discrete", "continuous")
    if "gae_lambda" in parameters:
        forms = EVERY_FORM
    elif "exploration_fraction" in parameters:
        forms = ("discrete",)
    elif "buffer_size" in parameters:
        forms = ("continuous",)
    return Abilities(forms, "optional" if "use_masks" in parameters else "never")


class _Need(NamedTuple):
    """A hyperparameter has an effect only if `other` passes `test`, which `words` describes."""

    other: str
    test: Callable[[Any], bool]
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


def idle_hyperparameters(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each of `settings` that is not at its default, and yet has no effect."""
    for key, need in _NEEDS.items():
        is_changed = key in settings and settings[key] != defaults.get(key)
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
