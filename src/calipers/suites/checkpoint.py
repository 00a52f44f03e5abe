"""A run's finished episodes, in SQLite, so that it can resume after any kind of stop."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from calipers.errors import InputError
from calipers.suites.answers import Answer
from calipers.suites.error_bars import ErrorBars
from calipers.suites.views import are_alike
from calipers.suites.workers import EpisodePrediction
from calipers.typing import PathLike

FORMAT_VERSION = 1
_COMMIT_SECONDS = 0.25
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE run (identity TEXT NOT NULL);
    CREATE TABLE episodes (
        position INTEGER PRIMARY KEY,
        episode_crc INTEGER NOT NULL,  -- of the episode, to tell one suite from another
        mean BLOB NOT NULL,            -- little-endian float64, one for each query
        std BLOB,
        prediction_crc INTEGER NOT NULL
    );
    PRAGMA user_version = {FORMAT_VERSION};
"""

# A checkpoint from a release that knew only normal predictions gets this table when it is opened.
_ERROR_BARS = """
    CREATE TABLE IF NOT EXISTS error_bars (
        position INTEGER PRIMARY KEY,
        form TEXT NOT NULL,
        numbers BLOB NOT NULL          -- little-endian float64, query by query
    )
"""


class Checkpoint:
    def __init__(
        self, path: PathLike, database: sqlite3.Connection, identity: Mapping[str, Any]
    ) -> None:
        self.path = path
        self.database = database
        self.lock = threading.Lock()
        # It is held until the run ends, so that a second run cannot write between the first's.
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if not version and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO run VALUES (?)", [json.dumps(identity)])
            database.commit()
        elif version != FORMAT_VERSION:
            raise InputError(
                f"{path} is not a checkpoint of this calipers: its format is {version}."
            )
        if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages do not fit together")
        try:
            stored = dict(json.loads(database.execute("SELECT identity FROM run").fetchone()[0]))
        except (TypeError, ValueError):
            raise sqlite3.DatabaseError("it does not say which run it holds") from None
        for key, value in identity.items():
            is_same_view = key == "view" and are_alike(stored.get(key, ""), value)
            if stored.get(key) != value and not is_same_view:
                raise self.of_another_run(f"its {key} is {stored.get(key)!r}, not {value!r}")
        database.execute(_ERROR_BARS)
        rows = database.execute("SELECT * FROM episodes LEFT JOIN error_bars USING (position)")
        self.finished = {row[0]: row[1:] for row in rows}

    def of_another_run(self, difference: str) -> InputError:
        return InputError(
            f"the checkpoint {self.path} belongs to another run: {difference}. "
            "Give this run a checkpoint of its own."
        )

    def recall(self, answer: Answer) -> EpisodePrediction | None:
        if answer.position not in self.finished:
            return None
        episode_crc, mean, std, prediction_crc, form, numbers = self.finished.pop(answer.position)
        if episode_crc != answer.checksum:
            raise self.of_another_run(f"its suite has another {answer.title}")
        if prediction_crc != _checksum(mean, std, form, numbers):
            raise _damaged(self.path, f"the prediction for {answer.title} has changed")
        means = np.frombuffer(mean, "<f8")
        stds = None if std is None else np.frombuffer(std, "<f8")
        bars = form and ErrorBars(form, np.frombuffer(numbers, "<f8").reshape(len(means), -1))
        return EpisodePrediction(means, stds, bars)

    def record(self, answer: Answer, outcome: EpisodePrediction) -> None:
        form, numbers = outcome.bars or (None, None)
        mean, std, bars = (
            None if x is None else x.astype("<f8").tobytes() for x in (*outcome[:2], numbers)
        )
        row = answer.position, answer.checksum, mean, std, _checksum(mean, std, form, bars)
        with self.lock, _blamed(self.path):
            self.database.execute("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?)", row)
            if form:
                self.database.execute(
                    "INSERT OR REPLACE INTO error_bars VALUES (?, ?, ?)",
                    (answer.position, form, bars),
                )

    @contextmanager
    def committing(self) -> Iterator[None]:
        """From a thread of its own, so that a slow episode does not hold back those before it."""
        stopped = threading.Event()

        def commit_until_stopped() -> None:
            while not stopped.wait(_COMMIT_SECONDS):
                with self.lock, suppress(sqlite3.Error):  # The last commit reports it.
                    self.database.commit()

        thread = threading.Thread(target=commit_until_stopped, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
            with _blamed(self.path):
                self.database.commit()


def _checksum(*parts: bytes | str | None) -> int:
    return zlib.crc32(b"".join(x.encode() if isinstance(x, str) else x or b"" for x in parts))


@contextmanager
def opened(path: PathLike | None, identity: Mapping[str, Any]) -> Iterator[Checkpoint | None]:
    """Open or start a checkpoint. However the block ends, what was recorded is kept."""
    if path is None:
        yield None
        return
    if not (folder := Path(path).absolute().parent).is_dir():
        raise InputError(f"cannot keep the checkpoint {path}: the folder {folder} does not exist.")
    with ExitStack() as stack:
        with _blamed(path):
            database = sqlite3.connect(path, timeout=0.2, check_same_thread=False)
            checkpoint = Checkpoint(path, stack.enter_context(closing(database)), identity)
        with checkpoint.committing():
            yield checkpoint


@contextmanager
def _blamed(path: PathLike) -> Iterator[None]:
    """Only around the checkpoint's own work, as a user's suite may use SQLite too."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"the checkpoint {path} is in use by another run.") from None
        raise InputError(f"the checkpoint {path} cannot be used: {error}.") from error
    except sqlite3.Error as error:
        raise _damaged(path, error) from error


def _damaged(path: PathLike, cause: object) -> InputError:
    return InputError(f"the checkpoint {path} is damaged: {cause}. Move it away to start afresh.")
