"""The settings of the mapper and the WiFi node. The collector's and the simulator's are shared with the commands."""

from __future__ import annotations

from dataclasses import dataclass

from ..settings import LocalizeSettings, Settings, setting
from ..sources.settings import MotionSettings


@dataclass(frozen=True)
class MapperSettings(LocalizeSettings, MotionSettings):
    """Which map to localize on, and what to tell navigation."""

    landmark_map: str = setting("", "map folder made by `landmark2vec train`; set it and call ~/reload to change maps")
    global_frame_id: str = setting("", "frame of the markers, the pose and the transform (default: the map's own)")
    tf_broadcast: bool = setting(False, "whether to publish global_frame_id → odom_frame_id on /tf")
    transform_tolerance: float = setting(1.0, "how far ahead that transform is dated, s", low=0.0, high=3600.0)


@dataclass(frozen=True)
class WifiSettings(Settings):
    """How to scan for access points."""

    interface: str = setting("", "wireless interface (default: the first one)")
    period: float = setting(3.0, "time from the start of one scan to the next, if it has ended by then, s", low=0.1)
    cached: bool = setting(False, "whether only to read the kernel's last results, which needs no privilege")
    command: str = setting("iw", "how to run iw, such as `sudo -n iw`")
