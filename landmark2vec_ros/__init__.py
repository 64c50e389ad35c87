"""Map radio and visual landmarks without a survey, and localize a robot against them.

Each name is imported when it is first used, so that the command and the nodes start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Localizer, evaluate, evaluate_fixes, inspect, localize, simulate, train
    from .errors import DegenerateError, InputError, Landmark2VecError, MissingDependencyError
    from .evaluation import Evaluation, FixEvaluation
    from .landmark_map import LandmarkMap, Points
    from .localization.fix import Fix, Fixes
    from .settings import LocalizeSettings, SimulationSettings, TrainSettings
    from .simulation import Simulation
    from .storage.fixes import read_fixes, write_fixes
    from .storage.inputs import read_survey
    from .storage.map_folder import read_map, write_map
    from .storage.tables.points import read_points
    from .storage.tables.writers import write_points, write_readings
    from .storage.trajectory import write_trajectory
    from .survey import Odometry, Scan, Sensor, Survey
    from .trajectory import Trajectory

_MODULES = {
    "api": ("Localizer", "evaluate", "evaluate_fixes", "inspect", "localize", "simulate", "train"),
    "errors": ("DegenerateError", "InputError", "Landmark2VecError", "MissingDependencyError"),
    "evaluation": ("Evaluation", "FixEvaluation"),
    "landmark_map": ("LandmarkMap", "Points"),
    "localization.fix": ("Fix", "Fixes"),
    "settings": ("LocalizeSettings", "SimulationSettings", "TrainSettings"),
    "simulation": ("Simulation",),
    "storage.fixes": ("read_fixes", "write_fixes"),
    "storage.inputs": ("read_survey",),
    "storage.map_folder": ("read_map", "write_map"),
    "storage.tables.points": ("read_points",),
    "storage.tables.writers": ("write_points", "write_readings"),
    "storage.trajectory": ("write_trajectory",),
    "survey": ("Odometry", "Scan", "Sensor", "Survey"),
    "trajectory": ("Trajectory",),
}

__all__ = [
    "DegenerateError", "Evaluation", "Fix", "FixEvaluation", "Fixes", "InputError", "Landmark2VecError", "LandmarkMap",
    "LocalizeSettings", "Localizer", "MissingDependencyError", "Odometry", "Points", "Scan", "Sensor", "Simulation",
    "SimulationSettings", "Survey", "TrainSettings", "Trajectory", "evaluate", "evaluate_fixes", "inspect", "localize",
    "read_fixes", "read_map", "read_points", "read_survey", "simulate", "train", "write_fixes", "write_map",
    "write_points", "write_readings", "write_trajectory",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
