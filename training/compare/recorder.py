"""Finding out a run's `Identity`, from its env, its learner and the files behind them."""

import functools
import json
import os
import sys
from collections.abc import Collection, Iterable, Mapping
from types import FunctionType

from gymnasium.envs.registration import EnvSpec
from pydantic import JsonValue
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rlsuite.agents.learner import Learner
from rlsuite.core import references
from rlsuite.training.compare.descriptions import Describer, captured
from rlsuite.training.compare.env_code import (
    Source,
    definitions_of,
    files_mentioned,
    is_installed,
    short_hash,
    sources_of,
)
from rlsuite.training.compare.env_data import EnvData
from rlsuite.training.compare.identity import (
    Identity,
    constructors_of,
    defaults_of,
    env_defaults,
    terms_of,
)
from rlsuite.training.config import Config
from rlsuite.training.env.layers import layers_of
from rlsuite.training.env.single import wrapper_classes
from rlsuite.training.env.specs import Creator, creator_of, find_spec, load_creator
from rlsuite.training.env.vector import vec_wrapper_classes
from rlsuite.training.report.sharing import without_data
from rlsuite.training.scenario import Scenario


def own_code(spec: EnvSpec) -> str | None:
    """A hash of the files that define a user's env, whatever their comments and layout."""
    definitions = definitions_of(creator_of(spec))
    return short_hash(first.text for each in definitions for first in sources_of(each)[:1])


def _without_defaults(
    creator: Creator, arguments: Mapping[str, object], describe: Describer
) -> dict[str, JsonValue]:
    """A default that names data is kept, because the data may change."""
    defaults = defaults_of(constructors_of(creator))
    literal = Describer().each(defaults)
    effective = describe.each({**defaults, **arguments})
    return {key: each for key, each in effective.items() if each != literal.get(key, ...)}


def _wrapper(
    kind: Creator, arguments: Mapping[str, object] | None, describe: Describer
) -> JsonValue:
    changed = _without_defaults(kind, arguments or {}, describe)
    return {str(describe(kind)): changed} if changed else describe(kind)


def config_wrappers(config: Config, describe: Describer) -> list[JsonValue]:
    """It raises `InputError` rather than import a module of the user's."""
    classes = [*wrapper_classes(config.wrappers), *vec_wrapper_classes(config.wrapping)]
    return [_wrapper(kind, arguments, describe) for kind, arguments in classes]


def _sources(creators: Iterable[object]) -> list[Source]:
    definitions = (each for creator in creators for each in definitions_of(creator))
    return list({source for each in definitions for source in sources_of(each)})


@functools.cache
def _compiled_text(definition: object) -> str:
    """Stands in for the source of what was typed at a prompt or in a notebook."""
    members = vars(definition) if isinstance(definition, type) else {"": definition}
    parts = {
        name: each.__code__ if isinstance(each, FunctionType) else each
        for name, each in members.items()
        if isinstance(each, FunctionType) or not name.startswith("_")
    }
    return json.dumps(Describer().each(parts))


def _code(creators: Collection[object]) -> str | None:
    definitions = (each for creator in creators for each in definitions_of(creator))
    typed = [_compiled_text(each) for each in definitions if not sources_of(each)]
    return short_hash([*typed, *(each.text for each in _sources(creators))])


def _met(describe: Describer) -> list[object]:
    """An argument's class may be a large library's, whose code says nothing of the problem."""
    files = {
        each: getattr(sys.modules.get(each.__module__), "__file__", None) or ""
        for each in describe.definitions
    }
    return [each for each, file in files.items() if not is_installed(file)]


def _policy(model: BaseAlgorithm) -> dict[str, JsonValue]:
    describe = Describer()
    arguments = dict(model.policy_kwargs)
    # The policy fills these in for itself.
    for name in ("net_arch", "optimizer_kwargs"):
        arguments[name] = getattr(model.policy, name, arguments.get(name)) or None
    if isinstance(parts := arguments["net_arch"], dict):
        first, *others = parts.values()
        if others and all(each == first for each in others):
            arguments["net_arch"] = first
    given = {key: each for key, each in arguments.items() if each is not None and each != {}}
    changed = _without_defaults(type(model.policy), given, describe)
    code = _code([type(model.policy), *_met(describe)])
    return changed | {"code": code} if code else changed


class Recorder:
    """Make one before the env, so that it sees the files as the env will find them."""

    def __init__(self, config: Config, scenario: type[Scenario]) -> None:
        self._config = config
        self._scenario = scenario
        self._inputs = scenario.input_files(config.env_kwargs)  # the run folder has their hashes
        arguments = without_data(config.env_kwargs, scenario.uncopied_inputs)
        self._given = {key: each for key, each in arguments.items() if key not in self._inputs}
        self._spec = find_spec(config.env)
        self._creator = creator_of(self._spec)
        self._data = EnvData()
        self.env_code = own_code(self._spec)
        self.code = _code([self._creator])
        """A hash of the env's code as it is now, with the user's modules that it imports."""
        self.other_code: set[str] = set()
        """The same, for any other versions that the run has trained on."""
        named = config.references.items()
        self._class_code = {key: _code([references.find(each, key)]) for key, each in named}
        describe = Describer(self._data.note_named)
        self._declared(describe, None)
        describe.each(self._variables())
        self._variables_before = Describer().each(self._variables())
        if sources := _sources([self._creator, *_met(describe)]):
            self._data.watch([each.file for each in sources])
        for source in sources:
            for file in files_mentioned(source):
                self._data.note_opened(file)

    def _variables(self) -> dict[str, object]:
        if isinstance(self._creator, functools.partial):
            return {"args": self._creator.args, **self._creator.keywords}
        return captured(self._creator) if isinstance(self._creator, FunctionType) else {}

    def _declared(self, describe: Describer, made: type | None) -> Identity:
        defaults = env_defaults(self._spec, made)
        return Identity(
            defaults=describe.each(defaults),
            env_kwargs=describe.each(self._given),
            train_env_kwargs=describe.each(self._config.train_env_kwargs),
            registered_wrappers=[
                _wrapper(load_creator(each.entry_point), each.kwargs, describe)
                for each in self._spec.additional_wrappers
            ],
            wrappers=config_wrappers(self._config, describe),
        )

    def _steady_variables(self) -> dict[str, object]:
        """Without counters, caches and the places of logs, which the run itself has changed."""
        steady = {}
        for name, value in self._variables().items():
            is_path = isinstance(value, str | os.PathLike)
            if is_path and self._data.is_written(str(value)):
                continue
            if Describer()(value) == self._variables_before.get(name):
                steady[name] = value
        return steady

    def data(self) -> dict[str, str]:
        """The contents of the env's data, by name, beyond the run folder's own inputs."""
        return self._data.hashes()

    def identity(self, env: VecEnv, learner: Learner) -> Identity:
        copies = env.unwrapped
        layers = [*map(type, layers_of(copies.envs[0]))] if isinstance(copies, DummyVecEnv) else []
        describe = Describer(self._data.contents)
        identity = self._declared(describe, layers[0] if layers else None)
        identity.variables = describe.each(self._steady_variables())
        identity.code = _code([self._creator, *layers, *_met(describe)])
        if self.other_code:
            identity.code = short_hash([identity.code or "", *self.other_code])
        identity.files = self._data.other_files()
        terms = terms_of(self._scenario.terms, self._config, identity)
        identity.terms = {key: each for key, each in terms.items() if key not in self._inputs}
        identity.class_code = self._class_code
        if isinstance(model := getattr(learner, "model", None), BaseAlgorithm):
            identity.policy = _policy(model)
            identity.device = model.device.type
        elif learner.path == "compiled":
            identity.device = "cpu"
        return identity
