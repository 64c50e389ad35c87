"""Long and wide tables of readings, and matrices, as people and spreadsheets save them."""

import csv
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros import InputError, Scan, Survey, read_survey, write_readings
from landmark2vec_ros.limits import MAX_ID_BYTES, MAX_SCAN_READINGS
from landmark2vec_ros.storage.csv_text import escape, unescape
from landmark2vec_ros.storage.tables import blocks

LONG = "t,scan,landmark,value\n1.5,0,a,-50.5\n1.5,0,b,-60.25\n2.5,1,a,-51.5\n2.5,1,c,-70\n"
WIDE = "t,a,b,c\n1.5,-50.5,-60.25,\n2.5,-51.5,,-70\n"
SCANS = [{"a": -50.5, "b": -60.25}, {"a": -51.5, "c": -70.0}]
SPELLINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": lambda text: text.replace("t,", "Time,", 1).replace("landmark,value", "BSSID,RSSI (dBm)"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n  \n"),
    "title": lambda text: "Survey of the hall, second floor,,\nExported,2024-03-05,,\n\n" + text,
    "row of units": lambda text: text.replace("\n", "\ns,-,-,dBm\n", 1),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "typographic minus": lambda text: text.replace("-", "−"),
    "notes": lambda text: text.replace("\n", ',"by the door, I think"\n').replace('"by the door, I think"', "why", 1),
}
IDS = st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=12).filter(lambda name: name != "-1")


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_survey(tmp_path / "table.csv", **options)

    return read_text


def scans_of(survey):
    return [dict(zip(scan.ids, scan.value.tolist(), strict=True)) for scan in survey]


@pytest.mark.parametrize("table", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(read, table, spelling):
    survey = read(SPELLINGS[spelling](table))
    assert (survey.signal, scans_of(survey), survey.scan_t.tolist()) == ("rss", SCANS, [1.5, 2.5])


def test_columns_may_be_aligned_with_spaces(read):
    assert scans_of(read("# " + LONG.replace(",", "   "))) == SCANS


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-03-14 10:00:01", "2024-03-14 10:00:03.5"),
        ("2024-03-14T11:00:01+01:00", "2024-03-14T10:00:03.5Z"),
        ("14.03.2024 10:00:01,0", "14.03.2024 10:00:03,5"),
        ("14/03/2024 10:00:01.0", "14/03/2024 10:00:03.5"),
        ("03/14/2024 10:00:01.0", "03/14/2024 10:00:03.5"),
        ("14 Mar 2024 10:00:01.0", "14 Mar 2024 10:00:03.5"),
        ("2024-03-14;10:00:01", "2024-03-14;10:00:03.5"),
    ],
)
def test_dates_become_seconds(read, first, second):
    header = "Date;Time" if ";" in first else "t"
    survey = read(f"{header};a;b\n{first};-50;-60\n{second};-51;-61\n")
    assert survey.scan_t == pytest.approx([1710410401, 1710410403.5], abs=1e-5, rel=0)


def test_times_of_day_run_on_past_midnight(read):
    assert read("time,a,b\n23:59:59,-50,-60\n00:00:01,-51,-61\n").scan_t.tolist() == [86399, 86401]


def test_units_in_the_header_are_converted(read):
    survey = read("t (ms),scan,landmark,range_mm,Bearing [deg]\n1500,0,a,2500,90\n")
    assert survey.signal == "range"
    assert (survey.t[0], survey.value[0], survey.bearing[0]) == pytest.approx((1.5, 2.5, np.pi / 2))
    assert scans_of(read("A (cm),B (cm)\n250,300\n")) == [{"A": 2.5, "B": 3.0}]


@pytest.mark.parametrize(
    ("signal", "values", "unit", "expected"),
    [("rss", (70, 40), "percent", (-65, -80)), ("range", (5230, 12100), "mm", (5.23, 12.1))],
)
@pytest.mark.parametrize("layout", ["a,b\n{},{}\n", "scan,landmark,value\n0,a,{}\n0,b,{}\n"])
def test_a_wrong_unit_is_named_and_a_stated_one_converted(read, layout, signal, values, unit, expected):
    with pytest.raises(InputError, match=f"--unit {unit}"):
        read(layout.format(*values), signal=signal)
    assert read(layout.format(*values), unit=unit).value == pytest.approx(expected)


def test_unheard_codes_are_not_readings_but_id_zero_is_a_landmark(read):
    rows = ["0,0,-50", "0,a,100", "0,b,0", "0,c,-200", "0,-1,-60", "0,d,nan", "0,e,inf", "1,a,100", "2,0,-55"]
    survey = read("\n".join(["scan,landmark,value", *rows]))
    assert scans_of(survey) == [{"0": -50}, {}, {"0": -55}]
    assert sum(survey.dropped.values()) == 7
    assert scans_of(read("a,b,c,d\n0,-1,65535,2.5\n", signal="range")) == [{"d": 2.5}]


def test_a_floor_value_that_fills_a_wide_table_is_unheard(read):
    rows = [f"{-40 - row},-110,{-110 if row % 2 else -90 + row}" for row in range(30)]
    survey = read("\n".join(["a,b,c", *rows]))
    assert (survey.ids, len(survey.value)) == (("a", "c"), 45)


def test_coordinates_and_other_metadata_are_never_landmarks(read):
    text = "AP1,pos_x,Y (m),LATITUDE,Floor,offset,room,AP2\n-50,-45.5,-30,-33.9,-1,-2.5,hall,-60\n"
    assert read(text).ids == ("AP1", "AP2")
    assert read(text, ignore_columns=["ap2"]).ids == ("AP1",)
    known = read(text, pose_columns=["POS_X", "y", "floor*3.5"]).known
    np.testing.assert_array_equal(known, [[-45.5, -30, -3.5, np.nan]])


def test_landmarks_with_names_like_metadata_are_kept(read):
    assert read("t,A,B,C,D,E,x,y\n1,1,2,3,4,5,6,7\n", signal="range").ids == tuple("ABCDE")
    assert read("AP (hall),AP (lab)\n-50,-60\n").ids == ("AP (hall)", "AP (lab)")
    assert read("a,b\n" + "-50,100\n" * 20 + "-50,-5\n").ids == ("a", "b")


def test_the_value_is_the_column_named_for_the_signal(read):
    text = "t,anchor,rssi,distance\n1,a,-80,2.5\n"
    assert [read(text, signal=signal).value[0] for signal in ("rss", "range")] == [-80, 2.5]
    assert read("distance,a,b\n12.5,-50,-60\n", ignore_columns=["distance"]).ids == ("a", "b")


def test_a_long_table_can_hold_its_own_poses(read):
    survey = read("scan,landmark,value,e,n\n0,a,-50,1,2\n1,a,-55,,\n0,b,-60,1,2\n", pose_columns=["e", "n"])
    np.testing.assert_array_equal(survey.known[:, :2], [[1, 2], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("100,-50\n-60,-70\n", ("0", "1")),
        ("17,4\n,-50\n-60,-70\n", ("17", "4")),
        (",0,1\n0,,-50\n1,-60,-70\n", ("0", "1")),
        ("Hall\n100,-50\n-60,-70\n", ("0", "1")),
        ("007,1e5\n,-50\n-60,-70\n", ("007", "1e5")),
    ],
)
def test_a_header_of_numbers_is_told_from_none(read, text, ids):
    assert scans_of(read(text)) == [{ids[1]: -50}, {ids[0]: -60, ids[1]: -70}]


def test_a_scan_that_heard_nothing_keeps_later_rows_at_their_numbers(read):
    assert scans_of(read("a,b\n-50,\n,\n,-60\n,\n")) == [{"a": -50}, {}, {"b": -60}]


def test_single_readings_are_gathered_into_windows(read):
    survey = read("t,scan,landmark,value\n0.9,,b,-60\n0.1,,a,-50\n1.2,,a,-51\nnan,,c,-70\n")
    assert (scans_of(survey), survey.scan_t.tolist()) == ([{"a": -50, "b": -60}, {"a": -51}], [0.9, 1.2])
    assert (survey.t.tolist(), survey.complete.any()) == ([0.1, 0.9, 1.2], False)
    assert survey.dropped == {"readings without a time": 1}


def test_readings_that_share_their_times_are_scans_already(read):
    rows = [f"{t},{name},-50" for t in (0.1, 0.2) for name in "abc"]
    assert read("\n".join(["t,landmark,value", *rows])).sizes.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "\n3.5,2,a,about -50\n", r"table.csv, line 7: 'about -50' in column value"),
        ('scan,landmark,value,note\n0,a,-50,"two\nlines"\n0,b,#DIV/0!,\n', "line 4: '#DIV/0!'"),
        (LONG + "3,5,2,a,-50\n", "line 6: the row has more cells"),
        (LONG + "3.5,2,a,-50\n" * 99 + "3,5,2,a,-50,5,1\n", "line 105: the row has more cells"),
        (LONG + "3.5,2,a\n", "line 6: the row has too few cells"),
        (WIDE + "3.5,-50\n", "line 4: the row has too few cells"),
        (LONG + '3.5,2,"a,-50\n', "line 6: a quote is never closed"),
        (LONG + "3.5,2,,-50\n", "line 6: the value has no landmark"),
        (LONG + "3.5,,a,-50\n", "line 6: only some rows have a scan"),
        (LONG + f"3.5,2,{'é' * 33},-50\n", f"line 6: .* {MAX_ID_BYTES} bytes"),
        (f"a,{'b' * 65}\n-50,-60\n", f"{MAX_ID_BYTES} bytes"),
        ("scan,landmark,value\n" + "0,a,-50\n" * (MAX_SCAN_READINGS + 1), f"limit is {MAX_SCAN_READINGS}"),
        (LONG + "500,0,a,-50\n", "uses scan 0 again"),
        ("t,a,b\n01/02/2024 10:00,-50,-60\n", "line 2: .* day or the month first"),
        ('t,a,b\n"1,234",-50,-60\n', "line 2: .* thousands mark"),
        ("t,a,b\n2024-03-14,-50,-60\n0024-03-14,-50,-60\n", "line 3: .* is not a time"),
        ("t,a,b\n1710410401000,-50,-60\n", r"line 2: .* t \(ms\)"),
        ("t,a,b\n45365.41669,-50,-60\n45365.41670,-50,-60\n", r"t \(days\)"),
        ("scan,landmark,value,bearing\n0,a,-50,135\n", r"line 2: .* bearing \(deg\)"),
        ("scan,landmark,value (furlongs)\n0,a,3\n", "cannot be in furlongs"),
        ("t,scan,landmark\n1,0,a\n", "no column value"),
        ("landmark,value\na,-50\n", "neither a column t nor a column scan"),
        ("1.5,0,a,-50\n2.5,1,a,-51\n", "line 1: .* no header"),
        ("a,a,b\n-50,-60,-70\n", "2 columns named a"),
        ("a,b\n5.5,6.5\n", "add --signal"),
        ("t,scan,landmark,value\n", "no rows"),
        ("", "is empty"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_wrong_signal_is_named(read):
    with pytest.raises(InputError, match="look like dBm"):
        read(LONG, signal="range")


@pytest.mark.parametrize(("content", "message"), [(LONG.encode("utf-16"), "UTF-8"), (b"PK\x03\x04rest", "as CSV")])
def test_a_file_that_is_no_utf8_table_is_refused(tmp_path, content, message):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_survey(tmp_path / "table.csv")


def test_ids_stay_text_and_never_become_formulas(tmp_path):
    ids = ["007", "7", "1e5", "NA", "nan", "True", "=1+1", "'=1+1", "@a", "+1", "-a", "<script>", 'a,"b"', "a;b"]
    write_readings(tmp_path / "ids.csv", Survey.from_scans("rss", [Scan.of(dict.fromkeys(ids, -50.0))]))
    with (tmp_path / "ids.csv").open(newline="") as file:
        assert not [row for row in csv.DictReader(file) if row["landmark"][0] in "=+-@"]
    assert list(read_survey(tmp_path / "ids.csv").ids) == ids


@given(st.text("'=+-@\ta1"))
def test_the_escape_is_undone_exactly(text):
    assert unescape(escape(text)) == text
    assert not escape(text).startswith(tuple("=+-@\t"))


@given(st.lists(st.dictionaries(IDS, st.integers(-9900, -2000), max_size=4), max_size=8), st.randoms(), st.booleans())
def test_written_readings_come_back_in_any_row_order_and_block_size(tmp_path_factory, vectors, random, shuffle):
    vectors = [{name: value / 100 for name, value in vector.items()} for vector in [{"a": -5000}, *vectors]]
    path = tmp_path_factory.mktemp("table") / "readings.csv"
    write_readings(path, Survey.from_scans("rss", [Scan.of(vector, t) for t, vector in enumerate(vectors)]))
    header, *rows = path.read_text("utf-8").splitlines(keepends=True)
    path.write_text("".join([header, *(random.sample(rows, len(rows)) if shuffle else rows)]), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CELLS", random.choice([15, 1000]))
        survey = read_survey(path, signal="rss")
    found = sorted(zip(map(int, survey.scan_names), survey.scan_t, scans_of(survey), strict=True))
    assert found == [(number, number, vector) for number, vector in enumerate(vectors)]


@given(st.sampled_from([LONG, WIDE]), st.lists(st.tuples(st.integers(0, 90), st.text(',;"\n .-1ae:/\0', max_size=3))))
def test_a_mangled_table_is_read_or_refused_in_one_line(tmp_path_factory, text, edits):
    for at, insert in edits:
        text = text[:at] + insert + text[at + 1 :]
    path = tmp_path_factory.mktemp("table") / "mangled.csv"
    path.write_text(text)
    try:
        survey, message = read_survey(path, signal="rss"), ""
    except InputError as error:
        survey, message = None, str(error)
    assert "mangled.csv" in message or ((survey.value < 0).all() and survey.starts[-1] == len(survey.value))
    assert "\n" not in message


def test_a_matrix_has_a_scan_in_each_row(tmp_path):
    np.save(tmp_path / "m.npy", np.array([[-50, np.nan], [np.nan, np.nan], [100, -60]], dtype=np.float32))
    assert scans_of(read_survey(tmp_path / "m.npy")) == [{"0": -50}, {}, {"1": -60}]


@pytest.mark.parametrize("array", [np.zeros(3), np.zeros((0, 3)), np.array([["a"]]), np.array([[{}]]), None])
def test_a_matrix_of_anything_else_or_cut_short_is_refused(tmp_path, array):
    path = tmp_path / "m.npy"
    np.save(path, np.full((50, 3), -50.0) if array is None else array)
    if array is None:
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"with numpy\.save"):
        read_survey(path)


def test_published_files_load_as_they_are(recordings):
    folder = recordings / "sod_cetc331"
    raw = read_survey(folder / "raw" / "Training_CETC331.csv", pose_columns=["ECoord", "NCoord"])
    converted = read_survey(folder / "scans.csv", poses=folder / "poses_truth.csv")
    assert scans_of(raw) == scans_of(converted)
    np.testing.assert_allclose(raw.known[:, :2], converted.known[:, :2])
    bare = read_survey(recordings / "uji_ble_geo_p12" / "raw" / "geo_rss.csv")
    assert (len(bare), len(bare.ids), scans_of(bare)[0]) == (2652, 22, {"13": -63})
