"""The survey database."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from landmark2vec_ros import read_survey
from landmark2vec_ros.errors import InputError
from landmark2vec_ros.sources.events import NewDrive, OdometrySample
from landmark2vec_ros.storage.survey_db import SurveyWriter, read_survey_db
from landmark2vec_ros.survey import Scan, Sensor

SAMPLE = Path(__file__).parent / "samples" / "survey_v1.db"
PRELUDE = """
import os, resource, signal, sys, time
from landmark2vec_ros.limits import MAX_UNSAVED_READINGS
from landmark2vec_ros.storage.survey_db import SurveyWriter
from landmark2vec_ros.survey import Scan

def wait(done):
    while not done():
        time.sleep(0.01)

def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

def scan(t):
    return Scan.of({str(number): 1.0 for number in range(1000)}, t)
"""
finite = st.floats(-9, 9)
readings = st.tuples(
    st.text(max_size=4), finite, st.just(0.0) | finite, st.just(np.nan) | finite, st.just(0.0) | finite
)


def write(path, events, signal="range"):
    with closing(SurveyWriter(path, signal)) as writer:
        for event in events:
            writer.add(event)


def in_a_process(script, path):
    command = [sys.executable, "-c", PRELUDE + script, str(path)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=Path(__file__).parents[2])


def test_the_stored_sample_of_format_1_reads_and_can_be_continued(tmp_path):
    path = shutil.copyfile(SAMPLE, tmp_path / "survey.db")
    write(path, [Scan.of({"007": 5.0}, 0.5)])
    survey = read_survey_db(path)
    assert (survey.signal, survey.ids, survey.known_frame) == ("range", ("007", "é"), "slam")
    assert (survey.value.tolist(), survey.t.tolist()) == ([2, 3, 4, 5], [1.5, 1.5, 0.75, 0.5])
    assert (survey.drive.tolist(), survey.complete.tolist()) == ([0, 1, 2], [True, False, True])
    assert (survey[1].bearing.tolist(), survey[1].mount.tolist()) == ([-0.5], [[0.1, 0.2, 0.3]])
    assert (survey.known[0].tolist(), survey.has_position.sum()) == ([10, 20, 0, 1], 1)
    assert survey.odometry[0].pose.tolist() == [[0, 0, 0], [1, 0, 0.5]]


@settings(max_examples=15)
@given(st.lists(st.lists(readings, max_size=3), max_size=5))
def test_scans_come_back_exactly(tmp_path_factory, rows):
    scans = []
    for stamp, row in enumerate(rows):
        value, delay, bearing, offset = np.array([reading[1:] for reading in row]).reshape(-1, 4).T
        ids, sensor = [reading[0] for reading in row], np.outer(offset, [1, 2, 3])
        scans.append(Scan(float(stamp), ids, value, stamp - np.abs(delay), bearing, sensor, stamp % 2 == 0))
    write(path := tmp_path_factory.mktemp("survey") / "odd ?#% name.db", scans)
    for again, scan in zip(read_survey_db(path), scans, strict=True):
        assert (again.stamp, again.ids, again.complete) == (scan.stamp, scan.ids, scan.complete)
        for column in ("value", "t", "bearing", "mount"):
            np.testing.assert_array_equal(getattr(again, column), getattr(scan, column))


def test_each_start_and_clock_jump_is_a_drive_and_a_closed_survey_is_one_file(tmp_path):
    lap = [OdometrySample(1, 0, 0, 0), Scan.of({"a": 1.0}, 1.0), OdometrySample(2, 1, 0, 0)]
    write(tmp_path / "survey.db", [*lap, NewDrive("the clock jumped"), *lap])
    write(tmp_path / "survey.db", lap)
    survey = read_survey_db(tmp_path / "survey.db")
    assert survey.drive.tolist() == list(survey.odometry) == [0, 1, 2]
    assert [file.name for file in tmp_path.iterdir()] == ["survey.db"]


def test_it_is_readable_while_written_and_refuses_a_second_writer(tmp_path):
    with closing(SurveyWriter(path := tmp_path / "survey.db", "range")) as writer:
        assert len(read_survey_db(path)) == 0
        assert "another collector is writing" in in_a_process("SurveyWriter(sys.argv[1], 'range')", path).stderr
        writer.add(Scan.of({"a": 1.0}, 1.0))
        while not writer.scans:
            time.sleep(0.01)
        assert len(read_survey_db(path)) == 1


def test_a_killed_writer_leaves_what_it_had_a_second_earlier(tmp_path):
    script = """
writer = SurveyWriter(sys.argv[1], "range")
writer.add(scan(1.0))
for _ in range(100):
    time.sleep(0.01)
    writer.add(scan(2.0))
os.kill(os.getpid(), signal.SIGKILL)
"""
    path = tmp_path / "survey.db"
    assert in_a_process(script, path).returncode == -signal.SIGKILL
    assert read_survey_db(path).scan_t[0] == 1
    write(path, [Scan.of({"a": 1.0}, 0.0)])
    assert read_survey_db(path).drive[-1] == 1


def test_a_full_disk_is_reported_and_recording_resumes_with_a_bounded_backlog(tmp_path):
    script = """
limit_files(0)
writer = SurveyWriter(sys.argv[1], "range")
print(writer.problem)
writer.add(scan(1.0))
limit_files(resource.RLIM_INFINITY)
wait(lambda: writer.scans and not writer.problem)
limit_files(0)
for _ in range(MAX_UNSAVED_READINGS // 1000 + 1):
    writer.add(scan(2.0))
wait(lambda: writer.lost)
print(writer.problem)
limit_files(resource.RLIM_INFINITY)
writer.add(scan(3.0))
writer.close()
print(writer.lost + writer.scans - MAX_UNSAVED_READINGS // 1000)
"""
    at_start, later, accounted = in_a_process(script, path := tmp_path / "survey.db").stdout.splitlines()
    assert "free some disk space" in at_start
    assert "free some disk space" in later
    survey = read_survey_db(path)
    assert (survey.scan_t[[0, -1]].tolist(), survey.drive[[0, -1]].tolist(), accounted) == ([1, 3], [0, 1], "3")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 3", "format 3, newer"),
        ("PRAGMA application_id = 0", "not a survey"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_and_left_as_it_is(change, cause, tmp_path):
    path = shutil.copyfile(SAMPLE, tmp_path / "survey.db")
    if change:
        with closing(sqlite3.connect(path)) as db:
            db.execute(change)
    else:
        path.write_text("t,landmark,value\n" * 20)
    before = path.read_bytes()
    for use in (read_survey_db, lambda path: SurveyWriter(path, "range")):
        with pytest.raises(InputError, match=cause):
            use(path)
    assert path.read_bytes() == before


def test_the_stored_sample_of_format_2_reads():
    survey = read_survey_db(SAMPLE.with_name("survey_v2.db"))
    assert survey[0].sensors == [Sensor("uwb", "range"), Sensor("uwb", "rss"), Sensor("camera", "range")]
    assert (survey[1].sensors, survey.value.tolist()) == ([Sensor("wifi", "rss")], [2, -80, 3, -60])
    np.testing.assert_equal(survey.facing[:, 1], [0, 0, 0.5, 0])
    np.testing.assert_equal(survey.attitude[:, 2], [1, 1, 1, np.nan])
    assert survey.odometry[0].spatial.tolist() == [[0, 0, 0], [0.25, 0.1, -0.2]]


def test_a_survey_of_format_1_is_continued_by_its_sensor_and_by_others(tmp_path):
    path, sensors = shutil.copyfile(SAMPLE, tmp_path / "survey.db"), [Sensor("uwb", "range"), Sensor("", "rss")]
    scans = [replace(Scan.of({"007": 5.0}, 1.0), sensors=sensors[:1]), Scan.of({"ap": -50.0}, 2.0)]
    write(path, [OdometrySample(1, 0, 0, 0), *scans, OdometrySample(2, 0, 0, 0, 0.4)], "rss")
    survey = read_survey(path)
    assert [survey.sensors[sensor] for sensor in survey.sensor] == [sensors[0]] * 4 + sensors[1:]
    assert (survey.odometry[0].spatial, survey.odometry[2].spatial[1, 0]) == (None, 0.4)


@pytest.mark.parametrize("statement", ["ALTER TABLE odometry ADD roll", "PRAGMA user_version = 2", "COMMIT"])
def test_a_writer_killed_while_it_migrates_leaves_format_1_whole(tmp_path, statement):
    script = f"""
import sqlite3
def connect(*arguments, plain=sqlite3.connect, **options):
    db = plain(*arguments, **options)
    db.set_trace_callback(lambda text: text.startswith({statement!r}) and os.kill(os.getpid(), signal.SIGKILL))
    return db
sqlite3.connect = connect
SurveyWriter(sys.argv[1], "range")
"""
    path = shutil.copyfile(SAMPLE, tmp_path / "survey.db")
    assert in_a_process(script, path).returncode == -signal.SIGKILL
    assert read_survey_db(path).value.tolist() == [2, 3, 4]
    write(path, [Scan.of({"007": 5.0}, 0.5)])
    assert read_survey_db(path).value.tolist() == [2, 3, 4, 5]


def test_a_survey_cut_short_is_refused(tmp_path):
    (path := tmp_path / "survey.db").write_bytes(SAMPLE.read_bytes()[:1500])
    with pytest.raises(InputError, match="damaged"):
        read_survey_db(path)
