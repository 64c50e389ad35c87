"""Tables of several sensors, their mounts, and motion in 3-D."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from landmark2vec_ros import InputError, read_survey
from landmark2vec_ros.storage.tables.writers import write_readings
from landmark2vec_ros.survey import Sensor

MIXED = """t,landmark,value,bearing,Signal,sensor
0.0,A,4.5,,Range,uwb
0.0,A,-80,,RSS,uwb
0.2,T,2.0,0.3,range,camera
0.3,B,0,,range,uwb
0.6,W,-55,,rss,
"""
PLAIN = "t,landmark,range\n0,A,1\n0.5,A,2\n1,A,3\n"
ANGLES = np.array([[0.1, -0.2, 3.0], [0.3, 0.4, -3.0]])


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text)
        return path

    return write


def rows_of(survey):
    return [
        (survey.ids[landmark], value, *survey.sensors[sensor])
        for landmark, value, sensor in zip(survey.landmark, survey.value, survey.sensor, strict=True)
    ]


def test_each_row_has_its_sensor_and_windows_are_the_shortest(file, tmp_path):
    survey = read_survey(file(MIXED))
    expected = [
        ("A", 4.5, "uwb", "range"),
        ("A", -80, "uwb", "rss"),
        ("T", 2, "camera", "range"),
        ("W", -55, "", "rss"),
    ]
    assert rows_of(survey) == expected
    assert survey.sizes.tolist() == [3, 1]
    np.testing.assert_equal(survey.bearing, [np.nan, np.nan, 0.3, np.nan])
    write_readings(tmp_path / "again.csv", survey)
    assert rows_of(read_survey(tmp_path / "again.csv")) == expected


def test_a_chosen_signal_selects_rows_and_fills_empty_cells(file):
    survey = read_survey(file(MIXED + "0.7,C,6,,,uwb\n"), signal="range")
    assert [row[:2] for row in rows_of(survey)] == [("A", 4.5), ("T", 2), ("C", 6)]
    assert survey.dropped["rss readings, as range was chosen"] == 2
    with pytest.raises(InputError, match="where size is needed"):
        read_survey(file(MIXED), signal="size")


@pytest.mark.parametrize("scans", [("0", "", "", "1"), ("0", "0", "1", "1")])
def test_times_group_the_rows_where_the_sensors_share_no_scan_numbers(file, scans):
    rows = "0,W,-55,rss", "1,A,4,range", "2,A,5,range", "9,W,-56,rss"
    ordered = sorted(f"{row.split(',')[-1]},{row},{scan}" for row, scan in zip(rows, scans, strict=True))
    survey = read_survey(file("\n".join(["note,t,landmark,value,signal,scan", *ordered])))
    assert (survey.scan_t.tolist(), survey.value.tolist()) == ([0, 1, 2, 9], [-55, 4, 5, -56])
    assert any("times group the rows (scan)" in why for why in survey.dropped)


def test_the_maps_signal_is_only_a_default(file):
    assert len(read_survey(file(MIXED), map_signals=["range"]).value) == 4
    assert read_survey(file("t,landmark,value\n0,A,3\n"), map_signals=["rss", "size"]).signal == "size"
    assert read_survey(file("t,landmark,value\n0,A,-60\n"), map_signals=["range", "rss"]).signal == "rss"


def test_a_unit_is_that_of_the_signal_it_fits(file):
    assert read_survey(file(MIXED), unit="cm").value.tolist() == [0.045, -80, 0.02, -55]
    with pytest.raises(InputError, match="px is not a unit of"):
        read_survey(file(MIXED), unit="px")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MIXED + "1,A,3,,rnage,uwb\n", "line 7: 'rnage' is no signal"),
        (MIXED.replace("Range", "rss").replace("-80", "80").replace("-55", "55"), "not dBm"),
    ],
)
def test_values_are_checked_by_signal(file, text, message):
    with pytest.raises(InputError, match=message):
        read_survey(file(text))


@pytest.mark.parametrize(
    ("column", "cells"),
    [("signal", (70, 40, 55)), ("signal", ("good", "weak", "ok")), ("sensor", ("hall", "door", "desk"))],
)
def test_columns_that_mean_something_else_are_left_unread(file, column, cells):
    rows = "".join(f"{t},{name},-60,{cell}\n" for t in range(2) for name, cell in zip("abc", cells, strict=True))
    survey = read_survey(file(f"t,mac,rssi,{column}\n{rows}"))
    assert (survey.sensors, len(survey.value)) == ((Sensor("", "rss"),), 6)


def test_mounts_go_to_their_sensors_and_turn_their_bearings(file):
    mounts = file("sensor,x,y,z,yaw (deg)\nuwb,0.5,0,1,\ncamera,0,0.1,0,90\nlidar,0,0,0,0\n")
    survey = read_survey(file(MIXED), sensors=mounts)
    assert survey.mount.tolist() == [[0.5, 0, 1], [0.5, 0, 1], [0, 0.1, 0], [0, 0, 0]]
    assert survey.facing[:, 2].tolist() == [0, 0, np.pi / 2, 0]
    assert survey.dropped["mounts of sensors that the input lacks (lidar)"] == 1
    with pytest.raises(InputError, match="the input names none"):
        read_survey(file(PLAIN), sensors=mounts)
    assert read_survey(file(PLAIN), sensors=file("sensor,x,y\ntag,1,2\n")).mount.tolist() == [[1, 2, 0]] * 3


@pytest.mark.parametrize(
    "header",
    [
        "t x y z qx qy qz qw",
        "",
        "# timestamp tx ty tz qx qy qz qw",
        "# landmark2vec fixes: t x y z qx qy qz qw",
        "t x y z roll pitch yaw",
    ],
)
def test_odometry_keeps_its_height_and_tilt(file, header):
    turns = ANGLES if "roll" in header else Rotation.from_euler("xyz", ANGLES).as_quat()
    rows = np.column_stack([[0, 1], [1, 2], [3, 4], [5, 6], turns]).tolist()
    odom = file("\n".join([header, *(" ".join(map(str, row)) for row in rows)]))
    odometry = read_survey(file(PLAIN), odom=odom).odometry[0]
    np.testing.assert_allclose(odometry.pose, [[1, 3, 3], [2, 4, -3]])
    np.testing.assert_allclose(odometry.spatial, [[5, 0.1, -0.2], [6, 0.3, 0.4]])


def test_a_restart_is_bridged_in_height_and_level_odometry_is_planar(file):
    odom = file("t,x,y,z,yaw\n0,0.1,0,2.9,0\n0.1,0.1,0,3,0\n0.2,0,0,0,0\n0.3,0,0,0.1,0\n")
    np.testing.assert_allclose(read_survey(file(PLAIN), odom=odom).odometry[0].spatial[:, 0], [2.9, 3, 3, 3.1])
    assert read_survey(file(PLAIN), odom=file("t,x,y,z,yaw\n0,0,0,0.2,0\n1,1,0,,0\n")).odometry[0].spatial is None


def test_a_table_with_no_position_is_an_imu(file):
    rows = np.column_stack([[0, 1], Rotation.from_euler("xyz", ANGLES).as_quat()]).tolist()
    imu = file("t,qx,qy,qz,qw\n" + "\n".join(",".join(map(str, row)) for row in rows))
    survey = read_survey(file(PLAIN + "9,A,4\n"), odom=imu)
    assert not survey.odometry
    np.testing.assert_allclose(np.abs(survey.attitude), np.abs([ANGLES[0], [0.2, 0.1, np.pi], ANGLES[1], [np.nan] * 3]))


def test_positions_under_other_names_are_not_passed_over(file):
    with pytest.raises(InputError, match="has no column x"):
        read_survey(file(PLAIN), odom=file("t,pos_x,pos_y,qx,qy,qz,qw\n0,1,2,0,0,0,1\n1,2,2,0,0,0,1\n"))
