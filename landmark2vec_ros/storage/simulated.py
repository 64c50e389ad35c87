"""A simulated drive on disk: its readings as a table or a bag, and its truth in tables beside them."""

from __future__ import annotations

from pathlib import Path

from ..errors import InputError
from ..simulation import Simulation
from .outputs import RECORDINGS, check_writable
from .tables.writers import write_mounts, write_odometry, write_points, write_poses, write_readings


def simulation_files(output: str | Path, *, mixed: bool = False) -> dict[str, Path]:
    """The files for `NAME.csv` or for the bag `NAME`, under the options that take them."""
    path = Path(output).absolute()
    beside = {"--truth": "truth.csv", "--poses": "poses.csv"} | ({"--odom": "odom.csv"} if _is_table(path) else {})
    if mixed and _is_table(path):
        beside["--sensors"] = "sensors.csv"
    return {"INPUT": Path(output)} | {
        option: Path(output).parent / f"{path.stem}_{ending}" for option, ending in beside.items()
    }


def check_simulation_output(output: str | Path, *, mixed: bool = False) -> None:
    """Refuse to put made-up data in the place of anything but an earlier simulated table."""
    files = simulation_files(output)
    if files["INPUT"].suffix.lower() in RECORDINGS:
        raise InputError(f"{output} would be a folder with a bag in it; give -o a name with no ending, or with .csv")
    check_writable(files["INPUT"].parent)
    taken = [file for file in simulation_files(output, mixed=mixed).values() if file.exists()]
    if taken and not (_is_table(files["INPUT"]) and set(files.values()) <= set(taken)):
        raise InputError(f"{taken[0]} exists already; remove it, or give -o another name")


def write_simulation(output: str | Path, simulation: Simulation) -> None:
    """Write the files of `simulation_files`."""
    survey = simulation.survey
    files = simulation_files(output, mixed=len(survey.sensors) > 1)
    if "--sensors" in files:
        write_mounts(files["--sensors"], survey)
    if "--odom" in files:
        write_readings(output, survey)
        write_odometry(files["--odom"], survey.odometry[0])
    else:
        from .bag_writer import write_bag

        write_bag(Path(output), survey)
    write_points(files["--truth"], simulation.site.landmarks)
    write_poses(files["--poses"], survey, simulation.path)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv"
