"""Simulated drives with their true maps, for the tracker's tests."""

from dataclasses import replace

import numpy as np

from landmark2vec_ros.geometry import between, compose, wrap
from landmark2vec_ros.landmark_map import LandmarkMap, Layer
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.simulation.drive import WHEELS, dead_reckon

PLANAR = [0, 1, 3]
STUDENT_SCALE = 0.83  # of the Student-t distribution that best fits a standard normal one
CHI2_95 = 5.991


def drive(signal="range", scans=200, **settings):
    return simulate(SimulationSettings(signal=signal, scans=scans, **{"landmarks": 10} | settings))


def true_map(simulation, **changes):
    """What perfect training would give, except that the bias of the odometry is left out."""
    site, count = simulation.site, len(simulation.site.landmarks.ids)
    model = replace(
        site.model,
        noise=STUDENT_SCALE * site.model.noise,
        bearing_noise=STUDENT_SCALE * site.model.bearing_noise,
        correlation_length=1.0,
    )
    landmark_map = LandmarkMap(
        site.landmarks.ids,
        site.landmarks.positions,
        np.zeros(count),
        np.arange(count),
        (Layer.of(model),),
        scale_known=True,
        handedness_known=True,
        motion=replace(WHEELS, scale=1.0, drift=0.0),
    )
    return replace(landmark_map.with_layer(model=changes.pop("model", model)), **changes)


def observed(simulation, path=None, site=None):
    """The same drive and odometry, with readings taken anew on another path or at another site."""
    path = simulation.path if path is None else path
    survey, t = (site or simulation.site).observe(path, np.random.default_rng(1)), simulation.survey.scan_t
    survey = replace(survey, scan_t=t, t=np.repeat(t, survey.sizes), odometry=simulation.survey.odometry)
    return replace(simulation, path=path, survey=survey)


def on_wheels(simulation, wheels, rng):
    """The drive's survey, with the odometry that other wheels would have given."""
    odometry = dead_reckon(simulation.survey.scan_t, simulation.path[:, PLANAR], rng, wheels)
    return replace(simulation.survey, odometry={0: odometry})


def carried(simulation, elsewhere, scan):
    """The drive of a robot that is put down on another drive's path just before a scan, unknown to its wheels."""
    path = np.vstack([simulation.path[:scan], elsewhere.path[scan:]])
    felt = path[:, PLANAR]
    felt[scan:] = compose(felt[scan - 1], between(felt[scan], felt[scan:]))
    odometry = {0: dead_reckon(simulation.survey.scan_t, felt, np.random.default_rng(2))}
    return observed(replace(simulation, survey=replace(simulation.survey, odometry=odometry)), path)


def feed(localizer, survey, scans=None):
    """Fixes of a simulated survey's scans, each given right after the odometry of its time."""
    fixes = []
    for index in range(len(survey)) if scans is None else scans:
        localizer.add_odometry(survey.scan_t[index], *survey.odometry[0].pose[index])
        fixes.append(localizer.update(survey[index]))
    return fixes


def errors(fixes, path):
    return np.linalg.norm(fixes.pose[:, :2] - path[:, :2], axis=1)


def yaw_errors(fixes, path):
    return np.abs(wrap(fixes.pose[:, 3] - path[:, 3]))


def inside(fixes, path):
    """Whether each fix's 95 % ellipse holds the truth."""
    error = fixes.pose[:, :2] - path[:, :2]
    return np.einsum("ni,nij,nj->n", error, np.linalg.inv(fixes.covariance[:, :2, :2]), error) < CHI2_95
