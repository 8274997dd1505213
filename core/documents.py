"""Users' YAML files, read as data and checked against a schema."""

import functools
import itertools
import re
from copy import deepcopy
from pathlib import Path
from typing import Any, Self, TypeVar

import pydantic
import yaml

from rlsuite.core.errors import InputError, suggestion
from rlsuite.core.text_files import read_text

MAX_DEPTH = 32
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_KINDS = {"int": "a whole number", "float": "a number", "bool": "true or false"}
_KNOWN_TAGS = {_TAG + name for name in (*_KINDS, "str", "null", "seq", "map", "merge")}
_INTEGER = re.compile(r"[-+]?([0-9][0-9_]*|0x[0-9a-fA-F_]+|0b[01_]+)$")
_FLOAT = re.compile(
    r"[-+]?(([0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))$"
    r"|\.(nan|NaN|NAN)$"
)
_WITH_COMMAS = re.compile(r"[-+]?[0-9]+(,[0-9]+)+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def _tag_of(text: str, usual: str) -> str:
    """The tag of an unquoted scalar. YAML 1.1 has `usual`, but misses `1e-3` and `08`, and takes
    `1:30` for 90 and `2024-01-31` for a date."""
    if _INTEGER.match(text):
        return _TAG + "int"
    if _FLOAT.match(text):
        return _TAG + "float"
    return usual if usual.removeprefix(_TAG) in ("bool", "null", "merge") else _TAG + "str"


Document = dict[str, Any]
"""Settings or a record as plain data, before any schema has checked it."""


class _Loader(yaml.SafeLoader):
    """Safe YAML in which numbers are what they look like, and a tab may follow a key."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        usual: str = super().resolve(kind, value, implicit)
        return _tag_of(value, usual) if kind is yaml.ScalarNode and implicit[0] else usual

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.peek() == "\t" and self.column:
            self.forward()
            super().scan_to_next_token()

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        """A leading zero does not mean octal."""
        digits = self.construct_scalar(node).replace("_", "")
        return int(digits, 0 if digits.lstrip("+-").startswith(("0x", "0b")) else 10)


_Loader.add_constructor(_TAG + "int", _Loader.construct_integer)


class _Dumper(yaml.SafeDumper):
    """Quotes text that either `_Loader` or another YAML reader would take for something else."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        usual: str = super().resolve(kind, value, implicit)
        is_plain_text = kind is yaml.ScalarNode and implicit[0] and usual == _TAG + "str"
        return _tag_of(value, usual) if is_plain_text else usual


def dump_yaml(document: object) -> str:
    """Text that `parse_yaml` reads back as `document`."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)


def _error_at(node: yaml.Node, keys: tuple[str, ...], cause: str) -> yaml.MarkedYAMLError:
    problem = f"{'.'.join(keys):.200}: {cause}" if keys else cause
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _check_tag(loader: _Loader, node: yaml.Node, keys: tuple[str, ...]) -> None:
    name = node.tag.removeprefix(_TAG)
    if node.tag not in _KNOWN_TAGS:
        raise _error_at(node, keys, f"the tag {name!r} is not supported")
    if name in _KINDS and isinstance(node, yaml.ScalarNode):
        try:
            loader.construct_object(node)
        except (IndexError, KeyError, ValueError):
            raise _error_at(node, keys, f"{node.value!r:.60} is not {_KINDS[name]}") from None


def _check_keys(loader: _Loader, node: yaml.MappingNode, keys: tuple[str, ...]) -> None:
    """Also makes text of keys such as `on`, `NO` and `~`, since a key is a name."""
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error_at(key, keys, "a key must be a name, not a list or a mapping")
        if key.tag in (_TAG + "bool", _TAG + "null"):
            key.tag = _TAG + "str"
        _check_tag(loader, key, keys)
        name = key.value if key.tag == _TAG + "merge" else str(loader.construct_object(key))
        if name in seen:
            raise _error_at(key, keys, f"{key.value!r} is repeated")
        seen.add(name)


def _comma_in(number: str) -> str:
    return (
        f"{number:.60} has a comma. Write a number with a decimal point, not a decimal comma, and "
        "with no comma between thousands"
    )


def _split_number(first: yaml.Node, second: yaml.Node) -> str | None:
    """The number, such as 0,001, of which YAML has made two neighbours inside brackets."""
    if not (isinstance(first, yaml.ScalarNode) and isinstance(second, yaml.ScalarNode)):
        return None
    text = f"{first.value},{second.value}"
    width = second.end_mark.index - first.start_mark.index
    return text if len(text) == width and _WITH_COMMAS.fullmatch(text) else None


def _check_commas(node: yaml.Node, keys: tuple[str, ...]) -> None:
    """`{rate: 0,5}` would have a key 5 with no value, and `[0,001]` two items, as `[64,64]` has."""
    if isinstance(node, yaml.MappingNode):
        for (key, value), (next_key, next_value) in itertools.pairwise(node.value):
            number = _split_number(value, next_key)
            if number and isinstance(key, yaml.ScalarNode) and next_value.value == "":
                raise _error_at(value, (*keys, key.value), _comma_in(number))
    elif isinstance(node, yaml.SequenceNode):
        for item, next_item in itertools.pairwise(node.value):
            number = _split_number(item, next_item)
            if number and re.match(r"[-+]?(0|[1-9]\d*),0\d", number):
                raise _error_at(item, keys, _comma_in(number))


def _check(loader: _Loader, root: yaml.Node, source: str) -> None:
    """Visit every value, with aliases expanded, before anything is built from them."""
    pending: list[tuple[yaml.Node, tuple[str, ...]]] = [(root, ())]
    count = 0
    while pending:
        node, keys = pending.pop()
        if len(keys) > MAX_DEPTH:
            raise _too_deep(source)
        _check_tag(loader, node, keys)
        _check_commas(node, keys)
        if isinstance(node, yaml.MappingNode):
            _check_keys(loader, node, keys)
            children = [(value, (*keys, key.value)) for key, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            children = [(item, (*keys, str(index))) for index, item in enumerate(node.value)]
        else:
            continue
        count += len(children)
        if count > MAX_VALUES:
            raise InputError(f"{source}: more than the limit of {MAX_VALUES:,} values.")
        pending += reversed(children)


def _too_deep(source: str) -> InputError:
    return InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels.")


def _indented_with_spaces(text: str, source: str) -> str:
    """YAML allows only spaces. No-break spaces come with text that is copied from a web page."""
    text = re.sub(r"(?m)^[ \t\xa0]+$", "", text)
    text = re.sub(r"(?m)^[ \xa0]+", lambda indent: " " * len(indent[0]), text)
    text = re.sub(r"(?m)^([ \t]*(-|[\w.-]+:))\xa0", r"\1 ", text)
    tab = re.search(r"(?m)^\t", text)
    if tab and re.search(r"(?m)^ ", text):
        line = text.count("\n", 0, tab.start()) + 1
        raise InputError(
            f"{source}, line {line}: indented with a tab, though other lines are indented with "
            "spaces. Use only spaces."
        )
    return re.sub(r"(?m)^\t+", lambda indent: "  " * len(indent[0]), text)


def parse_yaml(text: str, source: str) -> Any:
    """The value that `text` spells. `source` names it in errors."""
    try:
        loader = _Loader(_indented_with_spaces(text, source))
        root = loader.get_single_node()
        if root is None:
            return text.strip() or None  # `--set colour=#fff` is no comment
        _check(loader, root, source)
        return loader.construct_document(root)
    except RecursionError:
        raise _too_deep(source) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {error}") from None


_parse_once = functools.lru_cache(maxsize=32)(parse_yaml)
"""Parsing is slow, and every run and every trial reads the shipped settings."""


def read_mapping(path: Path) -> Document:
    """A YAML file of `key: value` lines."""
    document = deepcopy(_parse_once(read_text(path), str(path)))
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`.")
    return document


class Schema(pydantic.BaseModel):
    """A typed section of a document, in which an unknown key is an error with a suggestion."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _refuse_truth_as_number(
        cls, given: object, check: pydantic.ValidatorFunctionWrapHandler
    ) -> object:
        """Pydantic would read `steps: yes` as 1."""
        value = check(given)
        if isinstance(given, bool) and type(value) in (int, float):
            raise ValueError(f"expected a number, not {str(given).lower()}.")
        return value

    def replace(self, source: str, **changes: object) -> Self:
        """A checked copy, with every change that is not None."""
        given = {key: value for key, value in changes.items() if value is not None}
        return validate(type(self), {**dict(self), **given}, source)


Section = TypeVar("Section", bound=Schema)


def validate(schema: type[Section], document: object, source: str) -> Section:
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
    if problem["type"] in ("dict_type", "model_type"):
        raise InputError(f"{place}: expected `key: value` pairs, not {problem['input']!r:.80}.")
    if problem["type"] == "string_type" and isinstance(problem["input"], bool):
        raise InputError(
            f"{place}: expected text, but yes, no, on and off mean true or false. "
            "Put the word in quotes."
        )
    wants_number = problem["type"] in ("int_parsing", "float_parsing", "int_type", "float_type")
    if wants_number and _WITH_COMMAS.fullmatch(str(problem["input"])):
        raise InputError(f"{place}: {_comma_in(problem['input'])}.")
    got = "" if problem["type"] == "missing" else f", not {problem['input']!r:.80}"
    raise InputError(f"{place}: {problem['msg'][0].lower()}{problem['msg'][1:]}{got}.")
