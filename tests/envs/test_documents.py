import math

import pytest
import yaml

from rlsuite.core.documents import Schema, dump_yaml, parse_yaml, read_mapping, validate
from rlsuite.core.errors import InputError

CLEAN = "env: Café-v1\nsteps: 1000\nsection:\n  rate: 0.001\n  layers:\n    - 8\n    - 16\n"
MEANING = {"env": "Café-v1", "steps": 1000, "section": {"rate": 0.001, "layers": [8, 16]}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("010", 10),
        ("-009", -9),
        ("!!int 010", 10),
        ("0x1F", 31),
        ("1_000", 1000),
        ("1e-3", 0.001),
        ("1_000E3", 1e6),
        ("-.5", -0.5),
        ("010.5", 10.5),
        ("-.inf", -math.inf),
        ("1:30", "1:30"),
        ("1:30.5", "1:30.5"),
        ("2024-01-31", "2024-01-31"),
        ("1.2.3", "1.2.3"),
        ("'010'", "010"),
        ("=", "="),
        ("#fff", "#fff"),
        ("", None),
        ("off", False),
        ("[64,64,0,1, 0, 01]", [64, 64, 0, 1, 0, 1]),
        ("{1: 2,3: 4}", {1: 2, 3: 4}),
        ("{NO: yes, on: 1, ~: 2, 07: 3}", {"NO": True, "on": 1, "~": 2, 7: 3}),
        ("[&a {x: 1}, &b {<<: *a, x: 2}, {<<: *b}]", [{"x": 1}, {"x": 2}, {"x": 2}]),
    ],
)
def test_values_mean_what_they_look_like(text, value):
    parsed = parse_yaml(text, "--set")
    assert parsed == value
    assert type(parsed) is type(value)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("  ", "\t").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace(": ", ":\t").replace("\n", "\t\n\t\n").encode(),
    ],
)
def test_a_file_as_editors_save_it_reads_as_the_clean_one(tmp_path, data):
    (tmp_path / "config.yaml").write_bytes(data)
    assert read_mapping(tmp_path / "config.yaml") == MEANING


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nsteps: !!int 1e5", "line 2: .* steps: '1e5' is not a whole number"),
        ("a: {b: [!!float x]}", "a.b.0: 'x' is not a number"),
        ("a: !!bool maybe", "a: 'maybe' is not true or false"),
        ("a: !!float ''", "a: '' is not a number"),
        ("a: !!python/tuple [1]", "a: the tag 'python/tuple' is not supported"),
        ("a: !!binary aGk=", "a: the tag 'binary'"),
        ("a: !!int [1]", "line 1: .* expected a scalar"),
        ("a: " + "9" * 5000, "a: '999.* is not a whole number"),
        ("a:\n  b: 1\n  b: 2", "line 3: .* a: 'b' is repeated"),
        ("{1: a, 01: b}", "'01' is repeated"),
        ("a: {[1]: 2}", "a: a key must be a name"),
        ("a:\n  b: 1\n\tc: 2", "line 3: indented with a tab"),
        ("a: &a [*a]", "nested deeper"),
        ("a: 1\nb: {rate: 0,001}", "line 2: .* b.rate: 0,001 has a comma.* decimal comma"),
        ("{rate: 2,5e-4, steps: 1}", "rate: 2,5e-4 has a comma"),
        ("{steps: 100,000,000}", "steps: 100,000 has a comma"),
        ("a: [0,001, 0,01]", "a: 0,001 has a comma"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_yaml_names_the_place(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "config.yaml")


class Inner(Schema):
    rate: float = 1.0


class Outer(Schema):
    name: str = ""
    steps: int = 1
    switch: bool = True
    inner: Inner = Inner()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: yes", "steps: expected a number, not true"),
        ("inner: {rate: off}", "inner.rate: expected a number, not false"),
        ("name: NO", "name: expected text.* quotes"),
        ("inner: [1]", r"inner: expected `key: value` pairs, not \[1\]"),
        ("inner: 5", "inner: expected `key: value` pairs, not 5"),
        ("steps: 1:30", "steps: .* not '1:30'"),
        ("inner:\n  rate: 0,001", "inner.rate: 0,001 has a comma"),
        ("steps: 1,000,000", "steps: 1,000,000 has a comma"),
    ],
)
def test_a_value_of_the_wrong_kind_names_its_key(text, message):
    with pytest.raises(InputError, match=message):
        validate(Outer, parse_yaml(text, "config"), "config")


def test_what_is_written_is_read_back_the_same():
    document = {"text": ["08", "1e-3", "-.5", "010", "1:30", "no", "é"], "numbers": [8, 1e-9, 0.5]}
    assert parse_yaml(dump_yaml(document), "config") == document
    assert yaml.safe_load(dump_yaml(document)) == document
