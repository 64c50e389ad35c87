"""The survey under what befalls a real collector: kills, a full disk, a reader, and a second writer."""

import random
import resource
import signal
import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from nodes.probe import values
from sensor_msgs.msg import PointCloud2

from benchmarks.harness import COMMAND
from benchmarks.replay import play, stamped
from landmark2vec_ros import api
from landmark2vec_ros.nodes.base import ERROR, OK
from landmark2vec_ros.nodes.driver import Driver
from landmark2vec_ros.sources import cloud, simulated
from landmark2vec_ros.sources.clock import as_stamp, seconds
from landmark2vec_ros.storage.survey_db import read_survey_db
from landmark2vec_ros.survey import Scan, Sensor

SENSORS = [Sensor("", "range")]
RANGES = simulated.parameters({SENSORS[0]: (0, 0, 0)})


def keep_sending(rig):
    """Publish 20 scans a second, and return the growing list of their stamps."""
    driver, stamps = Driver(rig.node, SENSORS), []

    def send():
        stamps.append(as_stamp(time.time()))
        driver.send_scan(Scan.of({f"L{number}": 1.0 + number for number in range(30)}, stamps[-1]))

    rig.node.create_timer(0.05, send)
    return stamps


def test_fifty_random_kills_lose_at_most_a_second_each_and_leave_a_survey_that_continues(rig, tmp_path):
    rng, sent, robots = random.Random(0), keep_sending(rig), range(5)
    clouds = [rig.listen(PointCloud2, f"/r{robot}/{cloud.TOPIC}") for robot in robots]
    kept = [set() for _ in robots]

    def kill_each_once():
        parameters = [RANGES | {"survey": tmp_path / f"{robot}.db", "simulator.topic": "/readings"} for robot in robots]
        running = [rig.start("collector", parameters[robot], "-r", f"__ns:=/r{robot}") for robot in robots]
        begun = time.time()
        rig.wait(lambda: all(heard and seconds(heard[-1].header.stamp) > begun for heard in clouds), "all five")
        listening = len(sent)
        rig.idle(1.1)
        for robot in rng.sample(robots, len(robots)):
            rig.idle(rng.uniform(0, 0.25))
            due = {stamp for stamp in sent[listening:] if stamp <= time.time() - 1.0}
            rig.stop(running[robot], signal.SIGKILL)
            stamps = set(read_survey_db(tmp_path / f"{robot}.db").scan_t)
            assert due | kept[robot] <= stamps
            assert len(stamps) > len(kept[robot])
            kept[robot] = stamps

    for _ in range(10):
        kill_each_once()


def test_a_full_disk_is_reported_while_publishing_goes_on_and_recording_catches_up(rig, tmp_path):
    collector = rig.start("collector", RANGES | {"survey": tmp_path / "s.db"})
    clouds = rig.listen(PointCloud2, cloud.TOPIC)
    keep_sending(rig)
    rig.wait(lambda: clouds, "a measurement")
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (4096, most))  # no file may grow past this
    full = rig.status("collector: survey", "free some disk space")
    assert full.level == ERROR
    count = len(clouds)
    rig.wait(lambda: len(clouds) > count + 10, "measurements despite the full disk")

    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (most, most))
    mended = rig.status("collector: survey", "recording")
    assert (mended.level, values(mended)["lost"]) == (OK, "0")
    assert rig.stop(collector) == 0
    assert {seconds(message.header.stamp) for message in clouds} <= set(read_survey_db(tmp_path / "s.db").scan_t)


def test_training_reads_a_survey_being_written_and_a_second_collector_is_refused(rig, drive, tmp_path):
    path, survey = tmp_path / "s.db", stamped(drive.survey)
    collector, driver = rig.start("collector", RANGES | {"survey": path}), Driver(rig.node, SENSORS)
    clouds = rig.listen(PointCloud2, cloud.TOPIC)
    rig.connect({"readings": 1, "odom": 1})
    play(rig, driver, survey, clouds)

    second = rig.start("collector", RANGES | {"survey": path}, "-r", "__ns:=/other")
    assert rig.stop(second, None) == 1
    assert str(path) in second.log
    assert "another" in second.log

    parked = iter(survey.scan_t[-1] + np.arange(1, 10_000) / 5)

    def stand_still():
        driver.send_odometry(t := next(parked), *survey.odometry[0].pose[-1])
        driver.send_scan(replace(survey[len(survey) - 1], stamp=t))

    rig.node.create_timer(0.1, stand_still)
    training = rig.finish([*COMMAND, "train", path, "-o", tmp_path / "map"])
    assert training.process.returncode == 0, training.log
    assert api.evaluate(tmp_path / "map", drive.site.landmarks).errors["rigid"].rms < 0.2
    assert rig.stop(collector) == 0
    assert len(read_survey_db(path)) >= len(clouds) > len(survey)
