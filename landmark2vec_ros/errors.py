"""The errors that users can mend. Each message is one line that names the cause and the remedy."""

import importlib
import sys
from types import ModuleType


class Landmark2VecError(Exception):
    """Base of every error that the command prints as a line instead of a traceback."""


class InputError(Landmark2VecError):
    """A file, message or setting is wrong, or past a limit."""


class DegenerateError(Landmark2VecError):
    """The input is well formed, but cannot determine what was asked for."""


class MissingDependencyError(Landmark2VecError):
    """An optional package is not installed in this interpreter."""


def missing_dependency(name: str, purpose: str = "") -> MissingDependencyError:
    """The error for a module that cannot be imported, with what needs it and the command that installs it."""
    package = {"yaml": "PyYAML"}.get(name, name.partition(".")[0])
    return MissingDependencyError(
        f"{package} is not installed for {sys.executable}{purpose and f', and {purpose} needs it'}; "
        f"install it with: {sys.executable} -m pip install {package}"
    )


def require(name: str, purpose: str = "") -> ModuleType:
    """Import an optional module, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise missing_dependency(error.name or name, purpose) from error
