"""The environment that keeps ROS processes on 127.0.0.1, so that made-up data can never reach a real robot."""

from __future__ import annotations

from pathlib import Path

from ..errors import InputError

PROFILE = Path(__file__).with_name("fastdds-loopback.xml")
DEMO_DOMAIN, *DOMAINS = range(215, 233)  # valid on Linux, and far from the low numbers that robots use
TO_UNSET = ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "ROS_SUPER_CLIENT", "ROS_LOCALHOST_ONLY", "ROS2_EASY_MODE")


def variables() -> dict[str, str]:
    """What to set, besides ROS_DOMAIN_ID."""
    if not PROFILE.is_file():
        raise InputError(f"{PROFILE} is missing, and without it ROS would reach the network; install the package again")
    return {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(PROFILE),
        "FASTDDS_DEFAULT_PROFILES_FILE": str(PROFILE),
    }
