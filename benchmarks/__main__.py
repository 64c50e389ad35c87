"""Run the named benchmarks, or all, and print a Markdown table for each."""

import argparse
import importlib
import os
import pkgutil
import platform
from pathlib import Path

from .harness import Unavailable

VERDICTS = {None: "", True: "met", False: "missed"}


def main() -> None:
    found = {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if not module.ispkg}
    names = sorted(found - {"__main__", "harness"})
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    chosen = parser.parse_args().names or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in chosen:
        print(f"\n### {name}\n\n| Work | Ours | Beside | Outcome | Target |\n|---|---|---|---|---|", flush=True)
        try:
            for row in importlib.import_module(f"benchmarks.{name}").run():
                print(f"| {row.work} | {row.ours} | {row.peer} | {row.outcome} | {VERDICTS[row.met]} |", flush=True)
        except Unavailable as reason:
            print(f"| skipped: {reason} | | | | |")


if __name__ == "__main__":
    main()
