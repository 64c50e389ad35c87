"""The map and the robot, drawn as RViz markers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ..arrays import Floats
from ..kinds import kinds_of
from ..landmark_map import LandmarkMap
from ..localization.fix import LOST, UNCERTAIN, Fix

BLUE, GREEN, ORANGE, RED, WHITE = (0.3, 0.6, 1.0), (0.2, 0.9, 0.4), (1.0, 0.6, 0.1), (1.0, 0.2, 0.2), (1.0, 1.0, 1.0)
KINDS = (BLUE, (0.8, 0.45, 1.0), (1.0, 0.9, 0.3), (0.3, 0.9, 0.9), (0.7, 0.7, 0.7))
ELLIPSE_RADIUS = 2.448  # standard deviations that hold 95 % in two dimensions
ANGLES = np.linspace(0, 2 * np.pi, 25)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), np.zeros_like(ANGLES)])


class Painter:
    """Draws one map in one frame, at a size that suits its extent. Markers carry no stamp, so they never expire."""

    def __init__(self, landmark_map: LandmarkMap, frame_id: str) -> None:
        self._map, self._frame_id = landmark_map, frame_id
        extent = float(np.ptp(landmark_map.positions, axis=0).max()) or 1.0
        self._size = extent / max(50, 8 * len(landmark_map.ids) ** 0.5)

    def landmarks(self) -> MarkerArray:
        """Each landmark in its kind's colour, with its id and a ring of radius sigma, after an order to delete all."""
        ids, positions = self._map.ids, self._map.positions
        dots = self._marker("landmarks", Marker.SPHERE_LIST, BLUE, self._size, positions)
        kinds = kinds_of(self._map)
        colours = {row: colour for rows, colour in zip(kinds.values(), KINDS, strict=False) for row in rows.tolist()}
        suspect = self._map.quality.suspect
        dots.colors = [_colour(ORANGE if name in suspect else colours[row]) for row, name in enumerate(ids)]
        bounded = np.isfinite(self._map.sigma)
        rings = positions[bounded, None] + self._map.sigma[bounded, None, None] * CIRCLE
        segments = np.stack([rings[:, :-1], rings[:, 1:]], axis=2).reshape(-1, 3)
        clear = Marker(action=Marker.DELETEALL, header=dots.header)
        markers = [clear, dots, self._marker("uncertainty", Marker.LINE_LIST, BLUE, self._size / 8, segments)]
        for row, point in enumerate(_points(positions + self._size * np.array([0, 1.3, 1]))):
            label = self._marker("ids", Marker.TEXT_VIEW_FACING, WHITE, 1.2 * self._size, np.empty((0, 3)))
            label.id, label.text, label.pose.position = row, ids[row], point
            markers.append(label)
        corner = positions.min(axis=0)
        for line, (kind, colour) in enumerate(zip(kinds if len(kinds) > 1 else (), KINDS, strict=False)):
            legend = self._marker("kinds", Marker.TEXT_VIEW_FACING, colour, 1.5 * self._size, np.empty((0, 3)))
            [legend.pose.position] = _points(corner - self._size * np.array([[0, 3 + 2 * line, 0]]))
            legend.id, legend.text = line, kind
            markers.append(legend)
        return MarkerArray(markers=markers)

    def robot(self, fix: Fix | None, heard: Sequence[str], path: Floats) -> MarkerArray:
        """The landmarks just heard, the recent path (N, 3), and the pose with its 95 % ellipse."""
        positions = self._map.positions[[self._map.index[name] for name in heard if name in self._map.index]]
        here: Floats
        here = ellipse = heading = np.empty((0, 3))
        colour = {LOST: RED, UNCERTAIN: ORANGE}.get(fix.status, GREEN) if fix else GREEN
        if fix is not None:
            here, yaw = fix.pose[None, :3], fix.pose[3]
            ellipse = here + ELLIPSE_RADIUS * CIRCLE @ np.linalg.cholesky(fix.covariance[:3, :3]).T * (1, 1, 0)
            if np.isfinite(yaw):
                heading = here + 3 * self._size * np.array([[0, 0, 0], [np.cos(yaw), np.sin(yaw), 0]])
        arrow = self._marker("heading", Marker.ARROW, colour, self._size / 3, heading)
        arrow.scale.y = arrow.scale.z = self._size
        markers = [
            self._marker("heard", Marker.SPHERE_LIST, GREEN, 1.8 * self._size, positions, alpha=0.5),
            self._marker("path", Marker.LINE_STRIP, WHITE, self._size / 6, path, alpha=0.6),
            self._marker("position", Marker.SPHERE_LIST, colour, 0.7 * self._size, here),
            self._marker("ellipse", Marker.LINE_STRIP, colour, self._size / 6, ellipse),
            arrow,
        ]
        for marker in markers:
            if len(marker.points) < (1 if marker.type == Marker.SPHERE_LIST else 2):
                marker.action = Marker.DELETE
        return MarkerArray(markers=markers)

    def _marker(
        self, name: str, kind: int, colour: Sequence[float], size: float, points: Floats, alpha: float = 1.0
    ) -> Marker:
        marker = Marker(ns=name, type=kind, color=_colour(colour, alpha), points=_points(points), frame_locked=True)
        marker.header.frame_id = self._frame_id
        if kind in (Marker.LINE_LIST, Marker.LINE_STRIP):
            marker.scale = Vector3(x=size)
        else:
            marker.scale = Vector3(z=size) if kind == Marker.TEXT_VIEW_FACING else Vector3(x=size, y=size, z=size)
        return marker


def _points(points: Floats) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]


def _colour(rgb: Sequence[float], alpha: float = 1.0) -> ColorRGBA:
    return ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=alpha)
