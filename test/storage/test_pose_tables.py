"""Anchors, known poses, odometry and fixes as tables, and several inputs as several drives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from landmark2vec_ros import Fixes, InputError, read_fixes, read_points, read_survey, write_fixes
from landmark2vec_ros.storage.fixes import NamedFixes
from landmark2vec_ros.storage.tables.odometry import read_motion

READINGS = "t,scan,landmark,value\n1,first,a,-50\n2,007,a,-51\n3,7,a,-52\n4,8.0,a,-53\n"
ODOMETRY = "t,x,y,yaw\n0,5,0,0\n2,6,0,0\n5,7,0,0\n"
NAN = np.nan


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text, "utf-8")
        return path

    return write


def test_anchors_come_from_a_spreadsheet(file):
    points = read_points(file("\ufeffAnchors;;;\n\n ID ;X (cm);Y;Z\n007;150;-2,5;3\n;;;\nNA;0;1\nlater;;;\nNA;0;1;\n"))
    assert points.ids == ("007", "NA")
    np.testing.assert_array_equal(points.positions, [[1.5, -2.5, 3], [0, 1, NAN]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,2\nb,3,\n", "line 3: the position lacks x or y"),
        ("a,1,2\nb,3,4\na,1,3\n", "line 4: 'a' has another position"),
        (",1,2\n", "line 2: the position has no landmark"),
        ("a,,\n", "no row with both"),
    ],
)
def test_a_bad_anchor_is_reported_with_its_line(file, rows, message):
    with pytest.raises(InputError, match=message):
        read_points(file("landmark,x,y\n" + rows))


def test_poses_by_scan_cover_any_subset(file):
    survey = read_survey(file(READINGS), poses=file("Scan,X,Y,Yaw (deg)\n8,3,4,90\n007,1,2,\nother,0,0,0\nfirst,,,\n"))
    np.testing.assert_allclose(survey.known, [[NAN] * 4, [1, 2, NAN, NAN], [NAN] * 4, [3, 4, NAN, np.pi / 2]])
    assert survey.dropped == {"known poses that fit no scan": 1}


def test_poses_at_some_scans_times_say_nothing_of_the_scans_between(file):
    readings = file("t,a,b\n1,-50,-60\n1.2,-51,-60\n1.4,-52,-60\n")
    survey = read_survey(readings, poses=file("t,x,y\n1.4,3,4\n1,1,2\n"))
    np.testing.assert_array_equal(survey.known[:, 0], [1, NAN, 3])


def test_a_path_is_interpolated_but_not_across_its_gaps(file):
    survey = read_survey(file(READINGS), poses=file("t,x,y,yaw\n0.5,0,0,3\n1.5,2,0,-3.1\n3.9,9,9,0\n"))
    np.testing.assert_allclose(survey.known[:, 0], [1, NAN, NAN, 9])
    assert survey.known[0, 3] == pytest.approx((3 - 3.1) / 2 + np.pi)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan,x,y\n99,1,2\n", "no row of .* fits a scan"),
        ("t,x,y\n1000,1,2\n", "no row of .* fits a scan"),
        ("scan,x,y\n7,1,2\n7,5,2\n", "two positions for scan 7"),
        ("x,y\n1,2\n", "neither a column scan nor a column t"),
        ("scan,x,y,yaw\n7,1,2,90\n8,5,2,-135\n", "yaw looks like degrees"),
    ],
)
def test_poses_that_cannot_be_right_are_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        read_survey(file(READINGS), poses=file(text))


def test_odometry_skips_bad_rows_and_bridges_a_restart(file):
    rows = ["0,10,5,1.5708", "0.2,10,5.2,1.5708", "0.1,10,5.1,1.5708", "0.3,nan,5,0", "0.4,0,0,0", "0.5,0.1,0,0"]
    motion = read_motion(file("\n".join(["t,x,y,yaw", *rows])))
    odometry, dropped = motion.odometry, motion.dropped
    assert odometry.t.tolist() == [0, 0.1, 0.2, 0.4, 0.5]
    np.testing.assert_allclose(odometry.pose[-1], [10, 5.3, 1.5708], atol=1e-4)
    assert list(dropped.values()) == [1, 1]


def test_yaw_in_degrees_is_told_from_radians_that_run_on(file):
    angle = np.linspace(0, 12, 2000)

    def circle(yaw):
        rows = zip(angle * 5, np.sin(angle) + 3, -np.cos(angle), yaw, strict=True)
        return file("t,x,y,yaw\n" + "".join(f"{t},{x},{y},{turn}\n" for t, x, y, turn in rows))

    assert read_motion(circle(angle)).odometry.pose[-1, 2] == pytest.approx(12 - 4 * np.pi)
    with pytest.raises(InputError, match="degrees"):
        read_motion(circle(np.degrees(angle) % 360))


def test_two_drives_pasted_into_one_odometry_table_are_refused(file):
    with pytest.raises(InputError, match="line 5: the time goes back"):
        read_motion(file(ODOMETRY + "0.5,1,1,0\n4,2,1,0\n"))


def test_with_odometry_each_distinct_time_is_a_scan(file):
    survey = read_survey(file("t,landmark,value\n1.2,a,-50\n1.1,b,-60\n1.2,c,-70\n"), odom=file(ODOMETRY))
    assert ([scan.ids for scan in survey], survey.scan_t.tolist()) == ([["b"], ["a", "c"]], [1.1, 1.2])


def test_scans_beyond_the_odometry_are_not_taken_to_stand_still(file):
    survey = read_survey(file("t,a,b\n60,-50,-60\n1,-51,-60\n-60,-52,-60\n"), odom=file(ODOMETRY))
    assert survey.scan_t.tolist() == [-60, 1, 60]
    assert [drive in survey.odometry for drive in survey.drive] == [False, True, False]


@pytest.mark.parametrize(
    ("readings", "message"), [("t,a,b\n900,-50,-60\n", "same clock"), ("a,b\n-50,-60\n", "no times")]
)
def test_odometry_needs_readings_on_its_clock(file, readings, message):
    with pytest.raises(InputError, match=message):
        read_survey(file(readings), odom=file(ODOMETRY))


def test_several_inputs_are_several_drives_with_their_own_tables(file):
    inputs = [file(READINGS), file("t,b,a\n1,-70,-60\n")]
    survey = read_survey(inputs, odom=[None, file(ODOMETRY)], poses=[file("scan,x,y\n7,1,2\n"), ""])
    assert (survey.ids, survey.drive.tolist(), list(survey.odometry)) == (("a", "b"), [0, 0, 0, 0, 1], [1])
    assert survey.has_position.tolist() == [False, False, True, False, False]
    with pytest.raises(InputError, match="once for each input"):
        read_survey(inputs, odom=file(ODOMETRY))


@pytest.fixture
def fixes():
    pose = np.array([[1.5, 2.5, 0, np.pi / 2], [NAN] * 4, [3, 4, 0, NAN]])
    covariance = np.eye(4) + 0.01 * np.add.outer(np.arange(4) ** 2, np.arange(4) ** 2)
    return Fixes(np.array([1.0, 2, 3]), pose, np.array([covariance] * 3), np.array(["tracking", "no_fix", "fix"]))


def test_fixes_have_a_row_for_each_scan_and_come_back(tmp_path, fixes):
    write_fixes(
        tmp_path / "fixes.csv", NamedFixes(**vars(fixes), scan_names=np.array(["007", "=1", "b"], dtype=object))
    )
    header, _, without, _ = (tmp_path / "fixes.csv").read_text().splitlines()
    assert header.startswith("t,scan,x,y,z,yaw,cov_xx,cov_xy,cov_yy,")
    assert without == "2.0,'=1" + "," * 15 + "no_fix,,,"
    back = read_fixes(tmp_path / "fixes.csv")
    assert (back.scan_names.tolist(), back.status.tolist()) == (["007", "=1", "b"], fixes.status.tolist())
    np.testing.assert_allclose(back.pose, fixes.pose)
    np.testing.assert_allclose(back.covariance[0], fixes.covariance[0])


def test_fixes_keep_their_tilt_and_a_table_without_those_columns_still_reads(tmp_path, fixes):
    tilted = replace(fixes, tilt=np.array([[0.1, -0.2], [np.nan, np.nan], [0.3, 0.0]]))
    write_fixes(path := tmp_path / "fixes.csv", tilted)
    np.testing.assert_array_equal(read_fixes(path).tilt, tilted.tilt)
    path.write_text("\n".join(line.rsplit(",", 3)[0] for line in path.read_text().splitlines()))
    assert (read_fixes(path).tilt, len(read_fixes(path))) == (None, 3)
    write_fixes(tmp_path / "fixes.tum", tilted)
    angles = Rotation.from_quat(np.loadtxt(tmp_path / "fixes.tum")[0, 4:]).as_euler("xyz")
    np.testing.assert_allclose(angles, [0.1, -0.2, fixes.pose[0, 3]])


def test_a_tum_file_has_a_line_for_each_fix(tmp_path, fixes):
    write_fixes(tmp_path / "fixes.tum", fixes)
    expected = [[1, 1.5, 2.5, 0, 0, 0, 0.5**0.5, 0.5**0.5], [3, 3, 4, 0, 0, 0, 0, 1]]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "fixes.tum"), expected)


def test_a_row_of_totals_is_no_landmark(file):
    assert read_points(file("landmark,x,y\na,1,2\ntotal_station,3,4\nTotal,4,6\n")).ids == ("a", "total_station")


@pytest.mark.parametrize("text", ["(50),(60),(70)\n(51),(61),(71)\n", "50-,60-,70-\n51-,61-,71-\n"])
def test_a_matrix_with_a_ledgers_negatives_is_told_how_to_write_them(file, text):
    with pytest.raises(InputError, match=r"50.' is not a plain number; write negative numbers like -50"):
        read_survey(file(text))


@pytest.mark.parametrize(
    ("poses", "sigma"),
    [
        ("scan,x,y,sigma\n007,1,0,0.2\n7,2,0,\nfirst,0,0,0\n", [0, 0.2, NAN, NAN]),
        ("t;x;y;Sigma (cm)\n2;1;0;20\n4;2;0;5,5\n", [NAN, 0.2, NAN, 0.055]),
        ("t,x,y,sigma_mm\n0.5,0,0,100\n1.5,1,0,300\n2.5,2,0,\n3.9,3,0,400\n", [0.2, NAN, NAN, 0.4]),
        ("scan,x,y\n007,1,0\n", [NAN] * 4),
    ],
    ids=["by scan", "by time", "interpolated or nearest", "not stated"],
)
def test_a_known_pose_brings_its_sigma(file, poses, sigma):
    np.testing.assert_allclose(read_survey(file(READINGS), poses=file(poses)).known_sigma, sigma)


def test_a_negative_sigma_is_refused_with_its_line(file):
    with pytest.raises(InputError, match="line 3: sigma is negative"):
        read_survey(file(READINGS), poses=file("t,x,y,sigma\n1,0,0,0.1\n2,1,0,-0.1\n"))
