"""A new signal is one file, and nothing outside `models/` knows a signal by its name."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import landmark2vec_ros
from landmark2vec_ros.models import SIGNALS

PACKAGE = Path(landmark2vec_ros.__file__).parent
ECHO = '''
"""The time that ultrasound takes to a beacon and back."""

import numpy as np

from ..signal import Signal, Unit

SPEED = 0.1715  # m of distance for each ms


class Echo(Signal):
    name, code, unit, level_unit = "echo", 200, "msec", "m"
    metric, fades = True, False
    term_names = ("delay", "rate")
    typical, site_spread, gain_spread, simulated_noise = (0.0, 1.0, 0.05), (0.2, 0.02), 0.01, 0.05
    column_names, other_units = ("echo",), {"usec": Unit(0.001)}

    def level(self, value):
        return SPEED * value

    def value(self, level):
        return level / SPEED

    def falloff(self, distance):
        return distance

    distance = falloff

    def falloff_gradient(self, distance):
        return np.ones_like(distance)

    def strength(self, value):
        return 1 / value
'''
SESSION = """
from pathlib import Path
from landmark2vec_ros.cli.main import main

site = "--signal echo --landmarks 6 --extent 15 --scans 200 --seed 2"
assert main(f"simulate -o bag {site}".split()) == main(f"simulate -o b.csv {site} --drive 1".split()) == 0
Path("b.csv").write_text(Path("b.csv").read_text().replace("value", "Echo (msec)"))
for line in (
    "inspect b.csv",
    "train bag -o map",
    "localize map b.csv --odom b_odom.csv -o fixes.csv",
    "evaluate map --truth bag_truth.csv --fixes fixes.csv --poses b_poses.csv",
):
    assert main(line.split()) == 0
"""


def test_one_new_file_gives_a_signal_to_simulate_train_and_localize_with(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name)
    (copy / "models" / "signals" / "echo.py").write_text(ECHO)
    done = subprocess.run([sys.executable, "-c", SESSION], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Located 200 of 200 scans" in done.stdout
    assert float(re.search(r"rigid +(\S+)", done.stdout)[1]) < 0.1
    assert float(re.search(r"position error: .* median (\S+),", done.stdout)[1]) < 0.15


def test_signals_have_codes_of_their_own_and_keep_the_released_ones():
    assert len({signal.code for signal in SIGNALS.values()}) == len(SIGNALS)
    assert [SIGNALS[name].code for name in ("rss", "range", "size")] == [0, 1, 2]


def test_no_code_compares_with_or_looks_up_the_name_of_a_signal():
    found = [
        f"{path.name}:{part.lineno}"
        for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("models/**/*.py"))
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare | ast.Subscript | ast.Dict | ast.MatchValue | ast.Tuple | ast.List | ast.Set)
        for part in ast.iter_child_nodes(node)
        if isinstance(part, ast.Constant) and part.value in SIGNALS
    ]
    assert not found
