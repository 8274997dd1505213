"""Users' YAML files, read as data and checked against a schema."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import pydantic
import yaml

from rlsuite.envs.errors import InputError, suggestion
from rlsuite.envs.text_files import read_text as read_text

MAX_DEPTH = 32
MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Safe YAML in which `1e-3` is a number, `1:30` is text and a repeated key is an error."""

    def construct_number(self, node: yaml.ScalarNode) -> int | str:
        return str(node.value) if ":" in node.value else self.construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: str(node.value))


def _depths(node: yaml.Node, depth: int = 0) -> Iterator[int]:
    """The depth of every value, with aliases expanded."""
    yield depth
    if isinstance(node, yaml.CollectionNode):
        for item in node.value:
            for child in item if isinstance(item, tuple) else (item,):
                yield from _depths(child, depth + 1)


def parse_yaml(text: str, source: str) -> Any:
    """The value that `text` spells. `source` names it in errors."""
    too_deep = InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        for count, depth in enumerate(_depths(root)):
            if depth > MAX_DEPTH:
                raise too_deep
            if count > MAX_VALUES:
                raise InputError(f"{source}: more than the limit of {MAX_VALUES:,} values.")
        return loader.construct_document(root)
    except RecursionError:
        raise too_deep from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {error}") from None


def read_mapping(path: Path) -> dict[str, Any]:
    """A YAML file of `key: value` lines."""
    document = parse_yaml(read_text(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`.")
    return document


class Schema(pydantic.BaseModel):
    """A typed section of a document, in which an unknown key is an error with a suggestion."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    def replace(self, source: str, **changes: Any) -> Self:
        """A checked copy, with every change that is not None."""
        given = {key: value for key, value in changes.items() if value is not None}
        return validate(type(self), {**dict(self), **given}, source)


Section = TypeVar("Section", bound=Schema)


def validate(schema: type[Section], document: Any, source: str) -> Section:
    """`document` as a `schema`, or an `InputError` naming the first bad key."""
    try:
        return schema.model_validate(document)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
    # Pydantic also lists the member of a union that it tried; keep only the document's own keys.
    keys, section = [], document
    for key in problem["loc"]:
        if isinstance(section, dict) and (key in section or problem["type"] == "missing"):
            keys.append(str(key))
            section = section.get(key)
    place = f"{source}: {'.'.join(keys)}" if keys else source
    if problem["type"] == "value_error":
        raise InputError(f"{place}: {problem['ctx']['error']}")
    got = "" if problem["type"] == "missing" else f", not {problem['input']!r:.80}"
    raise InputError(f"{place}: {problem['msg'][0].lower()}{problem['msg'][1:]}{got}.")
