"""The command from end to end, on simulated drives."""

import csv
import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import landmark2vec_ros as l2v
from landmark2vec_ros.cli import terminal
from landmark2vec_ros.cli.main import main
from landmark2vec_ros.storage.survey_db import SurveyWriter

ROOT = Path(__file__).parents[2]
SITE = "--signal range --landmarks 6 --extent 15 --scans 200 --seed 2"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two simulated drives, `a.csv` and `b.csv`, and `map`, made from the first with its odometry."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(f"simulate -o a.csv {SITE}".split()) == 0
        assert main(f"simulate -o b.csv {SITE} --drive 1".split()) == 0
        assert main(["train", "a.csv", "--signal", "range", "--odom", "a_odom.csv", "-o", "map"]) == 0
    return folder


@pytest.fixture
def run(site, tmp_path, monkeypatch, capsys):
    """Runs a command line in a copy of the site, and gives its output, or its one line if `status` is not 0."""
    monkeypatch.chdir(shutil.copytree(site, tmp_path / "site"))

    def run_line(line, status=0):
        capsys.readouterr()
        found = main(line.split())
        output, errors = capsys.readouterr()
        assert (found, errors.count("\n")) == (status, int(status != 0)), errors
        return errors if status else output

    return run_line


def figure(pattern, text):
    return float(re.search(pattern + r" +(\d+\.\d+)", text)[1])


def test_train_states_the_error_of_the_scale(run):
    printed = figure("scale_sigma", run("train a.csv --signal range --odom a_odom.csv -o map"))
    assert printed == pytest.approx(100 * l2v.read_map("map").scale_sigma, abs=0.006)


def test_a_second_drive_is_tracked_on_the_map_of_the_first(run):
    assert "Located 200 of 200 scans" in run("localize map b.csv --odom b_odom.csv -o fixes.csv")
    output = run("evaluate map --truth a_truth.csv --fixes fixes.csv --poses b_poses.csv")
    assert re.findall(r"\n  (affine|similarity|rigid|none) ", output) == ["affine", "similarity", "rigid"]
    assert re.search(r"rigid .* the fair figure.*\n  stricter rows are left out", output)
    assert figure("rigid", output) < 0.2
    assert re.search(r"of which \d+ tracking: RMS.*\n +of which \d+ uncertain", output)
    assert figure("median", output) < 0.2
    assert "L0" in Path("map/evaluation.html").read_text()


def test_train_on_several_drives_says_what_it_read_and_learned(run):
    Path("b.csv").write_text(Path("b.csv").read_text() + "40.8,199,L0,0\n")
    output = run("train a.csv --odom a_odom.csv b.csv --odom b_odom.csv --signal range --anchors a_truth.csv -o map")
    assert re.search(r"of 6 landmarks in 400 scans, with 2 drives, odometry\n  set aside 1: codes", output)
    assert "Mapped 6 landmarks in 2-D, in the frame map" in output
    assert "L0" in Path("map/report.html").read_text()


def test_anchors_alone_make_a_map_with_a_row_of_fixes_for_each_scan(run):
    run("train --anchors a_truth.csv --signal range --noise 0.1 -o known")
    here = np.linalg.norm(l2v.read_points("a_truth.csv").positions - [5, 6, 0], axis=1)
    row = ",".join(map(str, here))
    Path("wide.csv").write_text(f"scan,L0,L1,L2,L3,L4,L5,other\n007,{row},\nfar,,,,,,,3\nagain,{row},\n")
    assert "not on the map, 1 of 7 ids: other" in run("localize known wide.csv -o fixes.csv")
    with Path("fixes.csv").open() as file:
        rows = [(row["scan"], row["x"] and round(float(row["x"]), 1)) for row in csv.DictReader(file)]
    assert rows == [("007", 5.0), ("far", ""), ("again", 5.0)]


def test_a_bag_a_database_and_a_table_of_one_drive_give_the_same_fixes(run):
    run(f"simulate -o bag {SITE} --drive 1")
    assert "/readings" in run("inspect bag")
    survey = l2v.read_survey("b.csv", signal="range")
    writer = SurveyWriter(Path("b.db"), "range")
    for scan in survey:
        writer.add(scan)
    writer.close()
    paths = []
    for name in ("b.csv", "bag", "b.db"):
        run(f"localize map {name} --method trilateration -o fixes.tum")
        paths.append(np.loadtxt("fixes.tum"))
    np.testing.assert_allclose(paths[1:], [paths[0]] * 2, atol=0.01)


def test_what_inspect_prints_for_a_simulated_bag_is_its_config(run):
    run(f"simulate -o bag {SITE}")
    Path("robot.yaml").write_text(run("inspect bag"))
    assert "in 200 scans, with odometry" in run("localize map bag --config robot.yaml -o fixes.csv")


def test_an_output_replaces_only_its_own_kind_or_nothing(run):
    Path("empty.csv").touch()
    for name in ("empty.csv", "empty.csv", "fixes.tum", "fixes.tum", "/dev/null"):
        run(f"localize map b.csv -o {name}")
    for _ in range(2):
        run("evaluate map --truth a_truth.csv")
    Path("true.tum").write_text("1 0 0 0 0 0 0 1\n")
    shutil.copy("map/report.html", "report.html")
    assert "not an earlier output" in run("localize map b.csv -o true.tum", 1)
    for name in ("report.html", "empty.csv"):
        assert "not an earlier output" in run(f"evaluate map --truth a_truth.csv -o {name}", 1)


def test_the_api_takes_paths_where_it_takes_values(run):
    survey = l2v.read_survey("b.csv", signal="range")
    fixes = l2v.localize("map", survey, "fixes.csv")
    errors = [
        l2v.evaluate_fixes(given, "b_poses.csv").errors.each
        for given in (fixes, "fixes.csv", l2v.read_fixes("fixes.csv"))
    ]
    np.testing.assert_allclose(errors[1:], [errors[0]] * 2)
    np.testing.assert_allclose(l2v.Localizer("map").update(survey[0]).pose, fixes.pose[0], atol=1e-6)
    with pytest.raises(l2v.InputError, match="x, y, z, yaw of each scan"):
        l2v.evaluate_fixes(fixes, np.zeros((200, 2)))


@pytest.mark.parametrize(
    ("table", "cause"),
    [("a,b,c\n3.5,4,5", "no id is on the map"), ("L0,L1,L2,L3,L4\n350.5,900,120,700,510", "add --unit cm")],
)
def test_locating_nothing_is_given_a_cause(run, table, cause):
    Path("odd.csv").write_text(table)
    assert re.search(f"Located 0 of 1 scan in.*no scan was located.*{cause}", run("localize map odd.csv -o f"), re.S)


def test_odometry_that_ends_early_is_not_called_another_drive(run):
    Path("short.csv").write_text("\n".join(Path("b_odom.csv").read_text().splitlines()[:101]))
    output = run("localize map b.csv --odom short.csv -o fixes.csv")
    assert re.search(r"200 scans, with odometry\n  9\d scans outside the odometry's time span", output)


def test_train_says_how_well_it_kept_an_earlier_frame(run):
    output = run("train b.csv --signal range --odom b_odom.csv --align-to map -o map")
    assert figure("6 landmarks in both, a median of", output) < 0.2


def test_inspect_describes_a_table_whose_signal_is_not_stated(run):
    assert re.search(r"--signal range.*200 scans", run("inspect a.csv"), re.DOTALL)


def test_options_override_the_config_which_overrides_the_defaults(run):
    sections = {
        "/**": "use_sim_time: true",
        "/**/collector": "signal: range",
        "/**/trainer": "method: multilateration, seed: 5, frame_id: hall",
        "/**/mapper": "method: wcl, tf_broadcast: false",
    }
    Path("robot.yaml").write_text(
        "".join(f"{name}:\n  ros__parameters: {{{text}}}\n" for name, text in sections.items())
    )
    run("train a.csv --poses a_poses.csv --config robot.yaml --seed 7 -o map")
    settings = l2v.read_map("map").settings
    assert (settings["method"], settings["seed"], settings["frame_id"]) == ("multilateration", 7, "hall")
    run("localize map b.csv --config robot.yaml -o configured.csv")
    run("localize map b.csv --method wcl -o stated.csv")
    assert Path("configured.csv").read_text() == Path("stated.csv").read_text()
    Path("robot.yaml").write_text("trainer:\n  ros__parameters: {sead: 5}\n")
    assert "no setting 'sead'" in run("train a.csv --config robot.yaml -o map", 1)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("train a.csv", 2, "-o"),
        ("train a.csv -o new --dim 4", 2, "--dim"),
        ("train a.csv -o new --what", 2, "does not take --what"),
        ("train a.csv -o new --tau 3", 1, "tau"),
        ("train -o new", 1, "nothing to train on"),
        ("train a.csv -o new", 1, "--signal"),
        ("train absent.csv -o new", 1, "absent.csv does not exist"),
        ("train a.csv -o new --signal range --odom absent.csv", 1, "absent.csv: No such file"),
        ("train map -o new", 1, "neither a bag"),
        ("train absent.csv -o .", 1, "holds files but no map"),
        ("train a.csv --signal range --anchors map/landmarks.csv -o map", 1, "destroy the input"),
        ("localize . b.csv -o new", 1, "not a map"),
        ("localize map b.csv -o ./b.csv", 1, "destroy the input"),
        ("localize map b.csv --odom b_odom.csv -o b_odom.csv", 1, "destroy the input"),
        ("localize map b.csv -o map/landmarks.csv", 1, "destroy the input"),
        ("localize map b.csv -o map", 1, "is a folder"),
        ("localize map b.csv -o a.csv", 1, "not an earlier output"),
        ("localize map b.csv -o a_poses.csv", 1, "not an earlier output"),
        ("evaluate map --truth a_truth.csv -o b.csv", 1, "not an earlier output"),
        ("evaluate map", 2, "--truth"),
        ("evaluate map --truth a_truth.csv -o a_truth.csv", 1, "destroy the input"),
        ("simulate -o a_odom.csv", 1, "exists already"),
        ("simulate -o map", 1, "exists already"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_no_file(run, line, status, message):
    before = {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}
    assert message in run(line, status)
    assert {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")} == before


def test_a_missing_dependency_names_the_interpreter_and_the_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert f"{sys.executable} -m pip install pandas" in run("inspect a.csv", 1)


def test_ctrl_c_gives_one_line_and_keeps_the_old_map(run, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("landmark2vec_ros.mapping.build.build_map", interrupt)
    assert "interrupted" in run("train a.csv --signal range -o map", 130)
    assert len(l2v.read_map("map").ids) == 6


def test_an_id_cannot_steer_the_terminal(run):
    Path("odd.csv").write_text("scan,landmark,value\n0,\x1b[2Jx,3.5\n")
    assert "\\x1b[2Jx" in run("localize map odd.csv -o fixes.csv")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(terminal, "DELAY", 0)
    monkeypatch.setattr(terminal, "REDRAW", 0)
    with terminal.progress_bar() as progress:
        progress("fitting", 0.5)
    assert ("fitting  50%" in screen.getvalue()) if is_terminal else not screen.getvalue()


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"\| +(\w+)", done.stderr))


def test_help_imports_nothing_heavy():
    assert not imported_by("-m", "landmark2vec_ros", "train", "--help") & {"numpy", "yaml", "tqdm"}


def test_loading_a_map_needs_only_what_the_nodes_have(site):
    imported = imported_by("-c", "import sys, landmark2vec_ros as l2v; l2v.read_map(sys.argv[1])", site / "map")
    assert "onnxruntime" in imported
    assert not imported & {"torch", "pandas", "onnx", "matplotlib", "rosbags", "tqdm"}
