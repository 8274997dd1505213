"""RL Baselines3 Zoo's hyperparameter files, as our configs. The Python in them is only parsed."""

import ast
import logging
import re
from pathlib import Path

from rlsuite.agents.registry import algorithm_name
from rlsuite.core.documents import Document
from rlsuite.core.errors import InputError, suggestion
from rlsuite.training.config import Config, Layer, split_id

MAX_EXPRESSION = 10_000

_RENAMED = {
    "n_timesteps": "steps",
    "n_envs": "n_envs",
    "frame_stack": "frame_stack",
    "env_kwargs": "env_kwargs",
    "env_wrapper": "wrappers",
    "vec_env_wrapper": "vec_wrappers",
}
_NORMALIZED = {"norm_obs": "observations", "norm_reward": "rewards"}
_ATARI = re.compile(r"ALE/|NoFrameskip|Deterministic")


def is_zoo_file(document: Layer) -> bool:
    """Whether it has an entry for each env, where a config of ours has settings."""
    return not document.keys() & Config.model_fields.keys() and any(
        isinstance(entry, dict) and entry.keys() & {"n_timesteps", "policy"}
        for entry in document.values()
    )


def _value(node: ast.expr) -> object:
    """A class is left as its name."""
    match node:
        case ast.Call(ast.Name("dict"), [], keywords) if all(each.arg for each in keywords):
            return {each.arg: _value(each.value) for each in keywords}
        case ast.Dict(keys, values) if all(keys):
            return {
                _value(key): _value(each) for key, each in zip(keys, values, strict=True) if key
            }
        case ast.List(items) | ast.Tuple(items):
            return [_value(each) for each in items]
        case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
            return name
    return ast.literal_eval(node)


def _parsed(key: str, text: str) -> object:
    if len(text) > MAX_EXPRESSION:
        raise InputError(f"{key}: longer than the limit of {MAX_EXPRESSION:,} characters.")
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        raise InputError(
            f"{key}: expected dict(...) of numbers, text, lists and class names, not {text!r:.80}."
        ) from None


def _normalize(given: object) -> Document:
    if not isinstance(given, dict):
        return dict.fromkeys(_NORMALIZED.values(), given or False)
    for key in given.keys() - _NORMALIZED.keys():
        raise InputError(f"normalize: {key!r} cannot be set. {suggestion(key, _NORMALIZED)}")
    return {ours: given.get(theirs, True) for theirs, ours in _NORMALIZED.items()}


def _translate(entry: Layer) -> Document:
    config: Document = {"shipped": False}
    rest = {str(key): value for key, value in entry.items()}
    if rest.pop("monitor_kwargs", None):
        logging.getLogger("rlsuite").warning("monitor_kwargs is left out: a run has no Monitor.")
    for key, value in rest.items():
        if isinstance(value, str) and (key == "normalize" or key.endswith("_kwargs")):
            rest[key] = _parsed(key, value)
        elif isinstance(value, str) and value.startswith("lin_"):
            rest[key] = {"start": _parsed(key, value[4:]), "end": 0}
        elif key.endswith("_wrapper") and isinstance(value, str | dict):
            rest[key] = [value]
    if rest.pop("callback", None):
        raise InputError("callback: a run takes none. It does its own logging and checkpoints.")
    config["normalize"] = _normalize(rest.pop("normalize", False))
    config |= {ours: rest.pop(theirs) for theirs, ours in _RENAMED.items() if theirs in rest}
    if kind := rest.pop("noise_type", None):
        rest["action_noise"] = {"kind": str(kind).strip(), "sigma": rest.pop("noise_std", None)}
    return config | {"hyperparameters": rest}


def _algorithm(file: Path) -> str:
    try:
        return algorithm_name(file.stem)
    except InputError:
        raise InputError(f"{file}: its name is no algorithm's. Say which with --algo.") from None


def as_config(document: Layer, file: Path, env: str | None, algo: str | None) -> Document:
    """The entry for `env`, or else `atari` or `default`. The file's name gives the algorithm."""
    entries = {str(name): each for name, each in document.items() if isinstance(each, dict)}
    if env is None:
        if len(entries) > 1 or "default" in entries:
            raise InputError(f"{file}: name the env, as in `rlsuite train CartPole-v1 --config …`.")
        (env,) = entries
    names = [env, split_id(env)[1], *(["atari"] if _ATARI.search(env) else []), "default"]
    if (name := next((each for each in names if each in entries), None)) is None:
        raise InputError(f"{file}: no entry for {env}, and no default. {suggestion(env, entries)}")
    if name not in names[:2]:
        logging.getLogger("rlsuite").warning(
            "%a has no entry of its own, so it gets %s.", env, name
        )
    chosen = {"env": env, "algo": algo or _algorithm(file)}
    entry = entries[name]
    if file.stem == "ppo_lstm" and entry.get("policy") == "MlpPolicy":  # as the Zoo's default has
        entry = entry | {"policy": "MlpLstmPolicy"}
    try:
        return chosen | _translate(entry)
    except InputError as error:
        raise InputError(f"{file}: {name}: {error}") from None
