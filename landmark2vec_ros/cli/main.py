"""The `landmark2vec` command: parse, run, and turn what goes wrong into one line and a status."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from ..errors import Landmark2VecError, missing_dependency
from .parser import UsageError, parse
from .terminal import one_line

FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, and return its exit status."""
    try:
        arguments = parse(argv)
        from . import commands  # only now, so that --help needs no numpy

        getattr(commands, arguments.command)(arguments)
    except UsageError as error:
        return _fail(str(error), MISUSED)
    except Landmark2VecError as error:
        return _fail(str(error))
    except ModuleNotFoundError as error:
        if (error.name or "landmark2vec_ros").startswith("landmark2vec_ros"):
            raise
        return _fail(str(missing_dependency(str(error.name))))
    except BrokenPipeError:  # as under `head`; the rest of the output has nowhere to go
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}; check the path, its permissions and the free space")
    except MemoryError:
        return _fail("out of memory; use fewer scans, or a machine with more")
    except KeyboardInterrupt:
        return _fail("interrupted; run it again to start afresh", INTERRUPTED)
    return 0


def _fail(message: str, status: int = FAILED) -> int:
    print(f"landmark2vec: {one_line(message)}", file=sys.stderr)
    return status
