"""The survey database: SQLite, appended to by one collector, and readable at any moment."""

from __future__ import annotations

import fcntl
import json
import os
import sqlite3
import threading
from collections import deque
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from ..errors import InputError
from ..limits import MAX_UNSAVED_READINGS
from ..models import SIGNALS
from ..sources.events import Event, KnownPose, NewDrive, OdometrySample
from ..survey import Scan, Sensor, Survey
from .survey_builder import SurveyBuilder, pack_columns

APPLICATION_ID = 0x4C325653  # "L2VS"
COMMIT_PERIOD = 0.25  # s
FORMAT_1 = (
    "CREATE TABLE survey (signal TEXT NOT NULL)",
    "CREATE TABLE scans (drive INTEGER NOT NULL, stamp REAL, complete INTEGER NOT NULL, ids TEXT NOT NULL,"
    " value BLOB NOT NULL, t BLOB, bearing BLOB, sensor BLOB)",
    "CREATE TABLE odometry (drive INTEGER NOT NULL, t REAL, x REAL, y REAL, yaw REAL)",
    "CREATE TABLE poses (drive INTEGER NOT NULL, t REAL, x REAL, y REAL, z REAL, yaw REAL, frame TEXT)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
FORMAT_2 = (  # rewrites no row
    "ALTER TABLE scans ADD facing BLOB",
    "ALTER TABLE scans ADD attitude BLOB",
    "ALTER TABLE scans ADD sensors TEXT",  # JSON: [name, signal] of each reading, or one for all; NULL for the survey's
    *(f"ALTER TABLE odometry ADD {name} REAL DEFAULT 0" for name in ("z", "roll", "pitch")),
)
FORMATS = (FORMAT_1, FORMAT_2)  # the statements that make each from the one before
TABLES = ("scans", "odometry", "poses")


class SurveyWriter:
    """Appends a new drive to a survey. A thread of its own commits, so the caller never waits for the disk.

    `signal` is that of scans that name no sensors.
    """

    def __init__(self, path: Path | str, signal: str) -> None:
        self.path, self._signal = Path(path).expanduser(), signal
        self.scans = 0  # committed by this writer
        self.lost = 0  # scans given up because the disk stayed full
        self.problem = ""  # why nothing can be committed at present
        self._queue: deque[Event] = deque()
        self._unsaved: list[Event] = []
        self._drive: int | None = None  # None until the file is ready
        self._lock = _lock(self.path)
        self._db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        try:
            self._commit()
        except InputError:
            self._release()
            raise
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="survey", daemon=True)
        self._thread.start()

    def add(self, event: Event) -> None:
        self._queue.append(event)

    def close(self) -> None:
        """Commit what is left, and leave the survey as a single file."""
        if self._closing.is_set():
            return
        self._closing.set()
        self._thread.join()
        with suppress(sqlite3.Error):  # a reader keeps the log open, which does no harm
            self._db.execute("PRAGMA busy_timeout = 0")
            self._db.execute("PRAGMA journal_mode = DELETE")
        self._release()

    def _release(self) -> None:
        self._db.close()
        os.close(self._lock)

    def _run(self) -> None:
        last = False
        while not last:
            last = self._closing.wait(COMMIT_PERIOD)
            try:
                self._commit()
            except InputError as error:
                self.problem = str(error)
            self._shed(0 if last else MAX_UNSAVED_READINGS)

    def _commit(self) -> None:
        self._unsaved += [self._queue.popleft() for _ in range(len(self._queue))]
        try:
            if self._drive is None:
                self._drive = self._prepare()
            if self._unsaved:
                self._drive = self._insert(self._drive)
                self.scans += sum(isinstance(event, Scan) for event in self._unsaved)
            self._unsaved, self.problem = [], ""
        except sqlite3.OperationalError as error:
            self.problem = f"cannot write {self.path}: {error}; free some disk space, and recording resumes"
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} is not a usable survey ({error}); record to another file") from None

    def _prepare(self) -> int:
        """Bring the tables to the newest format, in one transaction, and return the number of the next drive."""
        db = self._db
        version = _version(db, self.path) if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] else 0
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "wal_autocheckpoint = 1"):
            db.execute(f"PRAGMA {pragma}")
        if version < len(FORMATS):
            with db:
                for statement in ("BEGIN", *chain(*FORMATS[version:]), f"PRAGMA user_version = {len(FORMATS)}"):
                    db.execute(statement)
                if not version:
                    db.execute("INSERT INTO survey VALUES (?)", [self._signal])
        last = (db.execute(f"SELECT drive FROM {table} ORDER BY rowid DESC LIMIT 1").fetchone() for table in TABLES)
        return 1 + max((row[0] for row in last if row), default=-1)

    def _insert(self, drive: int) -> int:
        """Commit the unsaved events, and return the drive that they end in."""
        scans, odometry, poses = [], [], []
        for event in self._unsaved:
            if isinstance(event, Scan):
                ids = json.dumps(list(event.ids), separators=(",", ":"))
                sensors = json.dumps(event.distinct_sensors() or [("", self._signal)], separators=(",", ":"))
                scans.append((drive, event.stamp, bool(event.complete), ids, *pack_columns(event), sensors))
            elif isinstance(event, OdometrySample):
                odometry.append((drive, *event))
            elif isinstance(event, KnownPose):
                poses.append((drive, *event))
            else:
                drive += 1
        with self._db as db:
            db.execute("BEGIN")
            db.executemany("INSERT INTO scans VALUES (?,?,?,?,?,?,?,?,?,?,?)", scans)
            db.executemany("INSERT INTO odometry VALUES (?,?,?,?,?,?,?,?)", odometry)
            db.executemany("INSERT INTO poses VALUES (?,?,?,?,?,?,?)", poses)
        return drive

    def _shed(self, limit: int) -> None:
        """Give up a backlog that has grown too large. What follows the gap is a new drive."""
        if sum(len(event.ids) + 1 if isinstance(event, Scan) else 1 for event in self._unsaved) > limit:
            self.lost += sum(isinstance(event, Scan) for event in self._unsaved)
            self._unsaved = [NewDrive("the disk was full")]


def read_survey_db(path: Path | str) -> Survey:
    """Everything committed so far, as of one moment."""
    path = Path(path)
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)) as db:
            db.execute("BEGIN")
            return _read(db, _version(db, path))
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise InputError(f"cannot read the survey {path} ({error}); if it is damaged, try sqlite3's .recover") from None


def _read(db: sqlite3.Connection, version: int) -> Survey:
    builder = SurveyBuilder(db.execute("SELECT signal FROM survey").fetchone()[0])
    last_text, ids, query = "[]", [], f"SELECT *{', NULL, NULL, NULL' * (version == 1)} FROM scans"
    for builder.drive, stamp, complete, text, *columns, named in db.execute(query):
        if text != last_text:
            last_text, ids = text, json.loads(text)
        sensors = _sensors(named or "[]")
        if len(columns[0]) != 8 * len(ids) or len(sensors) not in (0, 1, len(ids)):
            raise ValueError("a scan's columns differ in length")
        builder.add_scan(float("nan") if stamp is None else stamp, complete, ids, sensors, columns)
    for builder.drive, *sample in db.execute("SELECT * FROM odometry"):
        builder.add(OdometrySample(*sample))
    for builder.drive, *pose in db.execute("SELECT * FROM poses"):
        builder.add(KnownPose(*pose))
    return builder.build({})


@lru_cache(maxsize=64)
def _sensors(text: str) -> list[Sensor]:
    sensors = [Sensor(*each) for each in json.loads(text)]
    if unknown := {sensor.signal for sensor in sensors} - SIGNALS.keys():
        raise InputError(f"the survey holds {unknown.pop()} readings, which this version does not know; upgrade it")
    return sensors


def _version(db: sqlite3.Connection, path: Path) -> int:
    """The survey's format, once it is certain that this version can use the file."""
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path} is not a survey that the collector wrote; name another file")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > len(FORMATS):
        raise InputError(f"{path} has survey format {version}, newer than {len(FORMATS)}; upgrade landmark2vec_ros")
    return version


def _lock(path: Path) -> int:
    """A descriptor that holds the writer's lock, which the kernel frees however the process ends."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise InputError(f"cannot open the survey {path}: {error.strerror}; name a file that can be written") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(f"another collector is writing {path}; stop it, or record to another file") from None
    return descriptor
