"""Parameter files."""

import pytest

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.sources.settings import CollectorSettings
from landmark2vec_ros.storage.config_file import read_parameters

SHARED = """\ufeff/**:
  ros__parameters: {use_sim_time: true, base_frame_id: base}
robot:
  collector:
    ros__parameters:
      window: 1e-1
      sources: [uwb]
      uwb: {topic: uwb, landmark: "007", value: range, where: [a > 1, b < 2]}
      uwb.frame: 10:20:30
/**/mapper:
  ros__parameters: {method: wcl}
"""


def test_a_node_gets_its_own_and_the_common_parameters_typed_as_ros_types_them(tmp_path):
    (path := tmp_path / "robot.yaml").write_text(SHARED, encoding="utf-8", newline="\r\n")
    assert read_parameters(path, "mapper") == {"use_sim_time": True, "base_frame_id": "base", "method": "wcl"}
    settings = CollectorSettings.from_parameters(read_parameters(path, "collector"))
    [source] = settings.sources
    assert (settings.window, settings.base_frame_id) == (0.1, "base")
    assert (source.landmark, source.frame, source.where) == ("007", "10:20:30", "a > 1 and b < 2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read the config"),
        ("", "has no ros__parameters"),
        ("signal: rss", "has no ros__parameters"),
        ("a:\n\tb: [", "not valid YAML .*line 2"),
        ("a: &loop {b: *loop}", "not valid YAML"),
        ("/a/collector: {ros__parameters: {}}\n/b/collector: {ros__parameters: {}}", "/a/collector and /b/collector"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(text, cause, tmp_path):
    if text is not None:
        (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(InputError, match=f"^[^\n]*{cause}[^\n]*$"):
        read_parameters(tmp_path / "robot.yaml", "collector")


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"uwb.topic": "uwb"}, r"add `sources: \[uwb\]`"),
        ({"sources": ["uwb"]}, "source uwb: setting topic is missing"),
        ({"sources": ["window"]}, "may not be called window"),
        ({"odom": "odom"}, "no setting 'odom'"),
        ({"pose_frame": "map", "pose_topic": "pose"}, "keep one"),
    ],
)
def test_wrong_parameters_are_named(parameters, cause):
    with pytest.raises(InputError, match=cause):
        CollectorSettings.from_parameters(parameters)


@pytest.mark.parametrize("name", ["trainner", "trianer", "Mapper", "maper", "colector"])
def test_a_misspelt_section_is_refused_by_name(name, tmp_path):
    (path := tmp_path / "robot.yaml").write_text(f"{SHARED}/**/{name}:\n  ros__parameters: {{seed: 1}}\n")
    with pytest.raises(InputError, match=f"/{name}, which would be ignored; did you mean"):
        read_parameters(path, "collector")


@pytest.mark.parametrize("name", ["amcl", "tracker", "controller", "wrapper", "mapper2", "my_collector", "simulation"])
def test_the_sections_of_other_nodes_are_passed_over(name, tmp_path):
    (path := tmp_path / "robot.yaml").write_text(f"{SHARED}{name}:\n  ros__parameters: {{seed: 1}}\n")
    assert "seed" not in read_parameters(path, "trainer")


def test_lists_are_read_as_a_launch_file_writes_them(tmp_path):
    (path := tmp_path / "launch_params").write_text(
        "/**:\n  ros__parameters:\n    sources: !!python/tuple\n    - uwb\n"
    )
    assert read_parameters(path, "collector") == {"sources": ["uwb"]}
