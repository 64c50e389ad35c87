"""Settings check themselves, and each is an option of its command."""

from dataclasses import fields

import pytest

from landmark2vec_ros import InputError, LocalizeSettings, SimulationSettings, TrainSettings
from landmark2vec_ros.cli.parser import parse


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dim": 4}, "use one of 2, 3"),
        ({"n": 1}, "at least 2"),
        ({"tau": 1.5}, "at most 1"),
        ({"seed": "7"}, "type int"),
        ({"seed": 1.5}, "type int"),
        ({"sead": 7}, "no setting 'sead'; the settings are method, dim"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        TrainSettings.from_mapping(values)


def test_a_whole_number_serves_as_a_float():
    assert repr(TrainSettings(gain=-40).gain) == "-40.0"


@pytest.mark.parametrize(
    ("kind", "command"),
    [(TrainSettings, "train"), (LocalizeSettings, "localize map input"), (SimulationSettings, "simulate")],
)
def test_each_setting_is_an_option_that_is_absent_unless_given(kind, command):
    line = [*command.split(), "-o", "output"]
    for spec in fields(kind):
        option = f"--{spec.name.replace('_', '-')}" + ("" if isinstance(spec.default, bool) else f"={spec.default}")
        assert type(getattr(parse([*line, option]), spec.name)) is type(spec.default)
        assert spec.name not in parse(line)
