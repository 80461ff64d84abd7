from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.params import Names, build, camel, param, settings_of, snake


@dataclass(frozen=True)
class Example:
    step_count: int = param(3, "Steps.", at_least=1, at_most=1000)
    rate: float = param(0.5, "Rate.", above=0, below=1)
    mode: str = param("UP", "Mode.", choices=("UP", "DOWN"))
    loud: bool = param(False, "Loud.")
    kinds: Names | None = param(None, "Kinds.")


def test_values_as_people_give_them():
    config = {"stepCount": 7.0, "rate": None, "mode": "down", "kinds": "A"}
    assert build("x", Example, config) == Example(7, 0.5, "DOWN", False, ("A",))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"stepCount": 1.5}, "x: stepCount must be a whole number, but it is 1.5."),
        ({"stepCount": True}, "x: stepCount must be a whole number, but it is true."),
        ({"stepCount": "4"}, "x: stepCount must be a whole number, but it is '4'."),
        ({"stepCount": 1001}, "x: stepCount must be a whole number of at most 1,000, but it is 1001."),
        ({"rate": float("nan")}, "x: rate must be a number, but it is nan."),
        ({"rate": 0}, "x: rate must be a number above 0, but it is 0."),
        ({"loud": "yes"}, "x: loud must be true or false, but it is 'yes'."),
        ({"kinds": []}, "x: kinds must be a name or a list of at least one name, but it is []."),
    ],
)
def test_a_bad_value_is_named(config, message):
    with pytest.raises(NrlError) as error:
        build("x", Example, config)
    assert str(error.value) == message


ANYTHING = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4)


@given(st.dictionaries(st.sampled_from(list(settings_of(Example))), ANYTHING))
def test_any_config_is_taken_within_its_rules_or_refused(config):
    try:
        built = build("x", Example, config)
    except NrlError as error:
        assert any(str(error).startswith(f"x: {name} must be") for name in config)
    else:
        assert type(built.step_count) is int
        assert 1 <= built.step_count <= 1000
        assert 0 < built.rate < 1


@given(st.from_regex(r"[a-z]+(_[a-z]{2,})*", fullmatch=True))
def test_names_convert_both_ways(name):
    assert snake(camel(name)) == name
