"""What a study is about: the problem, the settings that it starts from, and its space."""

import functools
import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from pydantic import JsonValue

from rlsuite.agents.abilities import conflicts
from rlsuite.agents.registry import check_settings, learner_class
from rlsuite.core.documents import Document, validate
from rlsuite.core.errors import InputError
from rlsuite.training import resolution
from rlsuite.training.config import Config, Layer, flatten, merge, nest
from rlsuite.training.env.space_parts import Space as Observations
from rlsuite.training.env.vector import make_env
from rlsuite.training.experiment import Experiment
from rlsuite.training.scenario import find_scenario
from rlsuite.training.store.run_folder import sha256
from rlsuite.training.unused_settings import unused_settings
from rlsuite.tuning.options import Options
from rlsuite.tuning.space import Params, Space, shipped_search

Record = Document
"""A plan as plain data, which the study's storage keeps."""

_COMPARED = ("given", "inputs", "search", "study")
_OBJECTIVE = {"seeds", "objective", "minimize_time"}


def _is_argument(key: str) -> bool:
    return key.partition(".")[0] in ("env_kwargs", "train_env_kwargs")


def input_files(config: Config) -> dict[str, Path]:
    return find_scenario(config).input_files(config.env_kwargs)


def _with_paths_beside(file: Path, space: Space, settings: Layer) -> Document:
    """The space's section, with the paths that the config `file` gives the env relative to it."""
    not_from_file = flatten({"search": settings.get("search")})

    def beside(key: str, value: JsonValue) -> JsonValue:
        if isinstance(value, list):
            return [beside(key, each) for each in value]
        if not _is_argument(key):
            return value
        return resolution.paths_beside(file, {key: value}).get(key, value)

    section = space.section()
    for key, entry in section.items():
        is_from_file = not not_from_file.keys() & {f"search.{key}", f"search.{key}.choices"}
        if "choices" in entry and is_from_file:
            entry["choices"] = beside(key, entry["choices"])
        for other, value in entry.get("when", {}).items():
            entry["when"][other] = beside(other, value)
    return section


def new_record(
    settings: Layer,
    file: Path | None,
    search: object,
    options: Options,
    allowed: Collection[str],
    has_begun: Callable[[Config], bool] = lambda _: False,
) -> Record:
    """Builds the learner once, so that a bad config fails here.

    What a study would ignore is refused, unless it `has_begun`: then it goes on as it began.
    """
    given = resolution.given_settings(settings, file, allowed)
    files = find_scenario(validate(Config, given, "config")).input_files(
        given.get("env_kwargs", {})
    )
    given = merge(given, {"env_kwargs": {key: path.absolute() for key, path in files.items()}})
    base = resolution.over_shipped(given)
    with Experiment(base) as experiment:
        if not has_begun(base):
            experiment.refuse_unused_settings()
        current = experiment.config.model_dump(mode="json")
        measure = experiment.yardstick.measure_name
    space = Space(shipped_search(base.algo) if search is None else search, current)
    record = {
        "given": given,
        "inputs": {key: sha256(path) for key, path in files.items()},
        "search": None if search is None else space.section(),
        "study": options.model_dump(include=_OBJECTIVE),
        "space": _with_paths_beside(file, space, settings) if file else space.section(),
        "data": experiment.recorder.data(),
        "code": experiment.recorder.code,
        "base": base.model_dump(mode="json"),
        "current": current,
        "measure": measure,
        "avoids_unused": True,  # a study of release 0.3.0 does not
    }
    if not has_begun(base):
        Plan(record).refuse_unused_entries()
    return record


def continued(stored: Record, asked: Record) -> Record:
    """The stored plan, if the same was asked for. Shipped settings and spaces stay as they were.

    Input files may have moved, and the device may be another.
    """
    files = {key: asked["given"]["env_kwargs"][key] for key in asked["inputs"]}
    moved = {"env_kwargs": files, "device": asked["base"]["device"]}
    stored = stored | {key: merge(stored[key], moved) for key in ("given", "base")}
    asked = asked | {"given": merge(asked["given"], moved)}
    before, now = (flatten({key: each[key] for key in _COMPARED}) for each in (stored, asked))
    # Spelling out a value that was already in force is no change.
    before_all, now_all = (flatten({"given": each["current"]}) for each in (stored, asked))
    differences = []
    for key in dict.fromkeys([*before, *now]):
        was, is_now = before.get(key, before_all.get(key)), now.get(key, now_all.get(key))
        if was != is_now:
            name = key.removeprefix("given.")
            words = [f"{json.dumps(each):.60}" for each in (was, is_now)]
            change = "has changed" if key.startswith("inputs.") else "was {}, and is now {}"
            differences.append(f"{name} {change.format(*words)}".replace(" null", " not set"))
    if differences:
        raise InputError(
            f"This study began differently: {'; '.join(differences[:5])}. "
            "Undo the change to go on with it, or begin another study with --out."
        )
    # An env's name can import a module, so it is never taken from the storage.
    return stored | {"base": stored["base"] | {"env": asked["base"]["env"]}}


class Plan:
    def __init__(self, record: Record) -> None:
        self.record, self.base = record, validate(Config, record["base"], "study")
        self.space = Space(record["space"], record["current"])
        self._under = functools.cache(self._settings_under)

    def _settings_under(self, structure: str) -> tuple[Config, Observations]:
        """The config that trials of one structure start from, and its observation space."""
        layers = [nest(key, value) for key, value in json.loads(structure).items()]
        config = (
            resolution.over_shipped(merge(self.record["given"], *layers)) if layers else self.base
        )
        env = make_env(
            config.env, config.env_kwargs | config.train_env_kwargs, 1, wrapping=config.wrapping
        )
        env.close()
        return config, env.observation_space

    def _is_structural(self, key: str) -> bool:
        """Whether the shipped settings depend on it, or check it."""
        return _is_argument(key) or key in ("algo", *find_scenario(self.base).shipped_depends_on)

    def _start(self, params: Params) -> tuple[Config, Observations]:
        values = self.space.values(params)
        return self._under(json.dumps({k: v for k, v in values.items() if self._is_structural(k)}))

    def config(self, params: Params) -> Config:
        under = self._start(params)[0].model_dump(mode="json")
        return validate(Config, merge(under, self.space.settings(params)), "search")

    def configs_with_files(self) -> Iterator[Config]:
        """Between them, these name every file that a trial can need."""
        yield self.base
        for key, dimension in self.space.dimensions.items():
            for choice in dimension.choices or () if key.startswith("env_kwargs.") else ():
                yield validate(Config, merge(self.record["base"], nest(key, choice)), "search")

    def _filled(self, params: Params) -> Config:
        """The config, with its algorithm's defaults."""
        config = self.config(params)
        settings = check_settings(config.algo, config.hyperparameters, self._start(params)[1])
        return config.model_copy(update={"hyperparameters": settings})

    def refuse_unused_entries(self) -> None:
        """Or part of the space would go unsearched, with nothing said."""
        for key, dimension in self.space.dimensions.items():
            if scale := dimension.unused_scale():
                raise InputError(f"search: {key}: `{scale}` has no effect here. Leave it out.")
        for params in self.space.corners():
            try:
                config = self._filled(params)
            except InputError:
                continue  # such a combination is never proposed
            for message in unused_settings(config, self._start(params)[1]):
                raise InputError(
                    f"search: {message} To search it only where it has an effect, use `when`."
                )

    def check(self, params: Params) -> None:
        """Raises `InputError` for a combination that cannot train as it says."""
        config = self._filled(params)
        searched = {key.rpartition(".")[2] for key in self.space.dimensions}
        settings = learner_class(config.algo).defaults() | config.hyperparameters
        for keys, cause in conflicts(settings, config.steps, config.n_envs):
            if keys & searched:
                raise InputError(f"{cause}.")
        if self.record.get("avoids_unused"):
            for message in unused_settings(config, self._start(params)[1]):
                raise InputError(message)
