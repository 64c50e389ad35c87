"""Made-up drives for several sensors, written apart from the package's own models so that each checks the other."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from landmark2vec_ros import Odometry, Points, Survey
from landmark2vec_ros.geometry import align
from landmark2vec_ros.survey import Sensor

STEP = 0.1  # s between true poses


@dataclass(frozen=True)
class Path:
    t: np.ndarray
    position: np.ndarray  # (T, 3)
    angles: np.ndarray  # (T, 3) roll, pitch and unwrapped yaw

    def at(self, t):
        return tuple(
            np.column_stack([np.interp(t, self.t, axis) for axis in part.T]) for part in (self.position, self.angles)
        )


def through(corners, speed=1.0, tilt=0.0):
    """A smooth path through points (N, 2 or 3), at a pace that varies, facing the way that it goes."""
    corners = np.pad(np.asarray(corners, float), ((0, 0), (0, 3 - len(corners[0]))))
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))
    t, curve = np.arange(0, along[-1] / speed - 2, STEP), CubicSpline(along, corners)
    driven = speed * (t + 1 - np.cos(t / 2))
    x, y, _ = curve(driven, 1).T
    angles = np.column_stack([tilt * np.sin(t / 1.3), tilt * np.cos(t / 1.9), np.unwrap(np.arctan2(y, x))])
    return Path(t, curve(driven), angles)


def roaming(rng, size, legs=14, **options):
    """A path through random points of a box."""
    return through(rng.uniform(0.1, 0.9, (legs, len(size))) * size, **options)


def laps(rng, width, depth, count=2.0, **options):
    """A path round a rectangle, which weaves a little."""
    corners = np.array([(0, 0), (width, 0), (width, depth), (0, depth), (0, 0)], float)
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))
    stops = np.arange(0, count * along[-1], 2.5) % along[-1]
    points = np.column_stack([np.interp(stops, along, axis) for axis in corners.T])
    return through(points + rng.normal(0, 0.15, points.shape), **options)


def wheels(rng, path, drift=0.002, late=0.0, spatial=False):
    """Odometry of a path, with a steady drift in rad/m, and stamps that are `late` by some seconds."""
    step, yaw = np.diff(path.position[:, 0] + 1j * path.position[:, 1]), path.angles[:, 2]
    noise = np.sqrt(np.abs(step)) * rng.standard_normal((3, len(step)))
    error = np.append(0, np.cumsum(drift * np.abs(step) + 0.005 * noise[0])) - yaw[0]
    place = np.append(0, np.cumsum((step + 0.01 * (noise[1] + 1j * noise[2])) * np.exp(1j * error[:-1])))
    height = np.column_stack([path.position[:, 2] - path.position[0, 2], path.angles[:, :2]]) if spatial else None
    return Odometry(path.t + late, np.column_stack([place.real, place.imag, yaw + error]), height)


def marks(prefix, positions):
    positions = np.pad(np.asarray(positions, float), ((0, 0), (0, 3 - len(positions[0]))))
    return Points(tuple(f"{prefix}{number}" for number in range(len(positions))), positions)


def sense(rng, path, points, sensor, *, rate=2.0, reach=np.inf, noise=0.05, offset=0.0, scale=1.0, view=0.0,
          mount=(0, 0, 0, 0, 0, 0), stated=True, imu=False):  # fmt: skip
    """One sensor's readings. With a `view` in rad, it is a camera that gives bearings on its own axes."""
    t = np.arange(rng.uniform(0.01, 0.2), path.t[-1], 1 / rate)
    position, angles = path.at(t)
    base = Rotation.from_euler("xyz", angles)
    axes = (base * Rotation.from_euler("xyz", mount[3:])).as_matrix()
    local = (points.positions - (position + base.apply(np.array(mount[:3], float)))[:, None]) @ axes
    distance, bearing = np.linalg.norm(local, axis=2), np.arctan2(local[..., 1], local[..., 0])
    scan, landmark = np.nonzero((distance < reach) & (distance > 0.3) & (np.abs(bearing) < (view / 2 or np.inf)))
    distance, error = distance[scan, landmark], offset + noise * rng.standard_normal(len(scan))
    value = {
        "range": np.maximum(scale * distance + error, 0.01),
        "rss": -40 - 25 * np.log10(distance) + error,
        "size": 100 / distance * 10 ** (error / 10),
    }[Sensor(*sensor).signal]
    given = np.tile(np.multiply(mount, float(stated)), (len(scan), 1))
    columns = {"scan_t": t, "mount": given[:, :3], "facing": given[:, 3:]}
    if view:
        columns["bearing"] = bearing[scan, landmark] + rng.normal(0, 0.01, len(scan))
    if imu:
        columns["attitude"] = angles[scan] + np.outer(1 + 0.002 * t[scan], [0, 0, 1])
    starts = np.searchsorted(scan, np.arange(len(t) + 1))
    return Survey.build([Sensor(*sensor)], points.ids, starts, landmark, value, **columns)


def together(*surveys, odometry=None):
    """The readings of several sensors as one drive."""
    joined = Survey.join(surveys)
    joined = joined.take(np.flatnonzero(joined.sizes)[np.argsort(joined.scan_t[joined.sizes > 0], kind="stable")])
    one = np.zeros(len(joined), dtype=int)
    return replace(joined, drive=one, input=one, odometry={0: odometry} if odometry else {})


def map_error(landmark_map, *truths, kind="rigid", axes=2):
    """The RMS error of each group of landmarks, once the first is aligned; and their RMS sigmas."""
    rows = [[landmark_map.index[name] for name in truth.ids if name in landmark_map.index] for truth in truths]
    true = [truth.positions[[name in landmark_map.index for name in truth.ids], :axes] for truth in truths]
    found = [landmark_map.positions[each, :axes] for each in rows]
    transform = align(found[0], true[0], kind, mirror=not landmark_map.handedness_known)
    errors = [np.sqrt(((transform(a) - b) ** 2).sum(axis=1).mean()) for a, b in zip(found, true, strict=True)]
    return errors, [np.sqrt((landmark_map.sigma[each] ** 2).mean()) for each in rows]
