"""A study's folder and its database. docs/tuning.md describes both."""

import hashlib
import json
import logging
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import optuna
import sqlalchemy

from rlsuite.core.documents import Document, read_mapping
from rlsuite.core.errors import InputError
from rlsuite.training.store.run_folder import locked
from rlsuite.training.store.storage import partial_of, write_text

FORMAT_VERSION = 1

_EMBEDDED = "study.db"
_WRITER_SECONDS = 3600
"""How long to wait for another program that is writing to an SQLite file."""


def _parsed(address: str) -> sqlalchemy.URL:
    """No message repeats `address`, in which a mistyped password could be anywhere."""
    try:
        url = sqlalchemy.make_url(re.sub("^postgres(ql)?:", "postgresql+psycopg:", address))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError("--storage: expected postgresql://USER:PASSWORD@HOST/DATABASE.") from None
    if address.count("@") > 1 or "@" in f"{url.host}{url.database}":
        raise InputError("--storage: write each @ in a name or password as %40.")
    if url.get_backend_name() not in ("postgresql", "sqlite"):
        raise InputError("--storage: expected an address that begins postgresql:// or sqlite:///.")
    return url


def _public(url: sqlalchemy.URL) -> str:
    """Without the password, or the query that could hold one."""
    parts = url.username, None, url.host, url.port, url.database
    return str(sqlalchemy.URL.create(url.get_backend_name(), *parts))


@contextmanager
def _without_secrets(url: sqlalchemy.URL) -> Iterator[None]:
    try:
        yield
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(
            error.__cause__ if error.__cause__ else error, "orig", error.__cause__ or error
        )
        text = " ".join(str(cause).split())
        for secret in filter(None, [url.password, *url.normalized_query.get("password", ())]):
            text = text.replace(secret, "***")
        raise InputError(f"{_public(url)}: {text}") from None


def _hold(engine: sqlalchemy.Engine, name: str, stack: ExitStack) -> None:
    """Keep other machines from running this study. The lock goes when its connection does."""
    if engine.dialect.name == "postgresql":
        connection = stack.enter_context(engine.connect())
        connection.execution_options(isolation_level="AUTOCOMMIT").detach()
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
        if not connection.scalar(sqlalchemy.select(sqlalchemy.func.pg_try_advisory_lock(key))):
            raise InputError(f"Another process is running the study {name!r} on this storage.")


def _write_past_readers(file: str) -> None:
    """In SQLite's write-ahead mode no reader blocks a write. The file keeps the mode."""
    has_warned = False
    with closing(sqlite3.connect(file, timeout=1)) as database:
        while True:  # in Python, so that Ctrl-C can end the wait
            try:
                database.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    return  # a disk that has no such mode: writes wait for readers instead
            if not has_warned:
                logging.getLogger("rlsuite").warning("Waiting for a program that holds %s.", file)
                has_warned = True
            time.sleep(0.1)


def _connect(url: sqlalchemy.URL) -> optuna.storages.RDBStorage:
    engine: dict[str, object] = {"pool_pre_ping": True}
    is_sqlite = url.get_backend_name() == "sqlite"
    if is_sqlite:
        engine["connect_args"] = {"timeout": _WRITER_SECONDS}
    try:
        storage = optuna.storages.RDBStorage(url.render_as_string(hide_password=False), engine)
    except ImportError:
        raise InputError("--storage needs its driver: pip install '.[postgres]'.") from None
    if is_sqlite and url.database:
        _write_past_readers(url.database)
    return storage


def _write_manifest(folder: Path, name: str, place: str) -> None:
    manifest = {"format_version": FORMAT_VERSION, "name": name, "storage": place}
    write_text(folder / "study.json", json.dumps(manifest, indent=2))


def _read_manifest(folder: Path) -> Document | None:
    file = folder / "study.json"
    if not file.is_file():
        if any(each.name not in (".lock", partial_of(file).name) for each in folder.iterdir()):
            raise InputError(f"{folder}: holds something other than a study. Choose another --out.")
        return None
    manifest = read_mapping(file)
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{file}: damaged, or its format needs a newer rlsuite.")
    return manifest


class Store:
    """`name` is the study's in `storage`. `address` can be shown."""

    def __init__(self, storage: optuna.storages.RDBStorage, name: str, address: str) -> None:
        self.storage, self.name, self.address = storage, name, address


@contextmanager
def open_store(folder: Path, address: str | None) -> Iterator[Store]:
    """For this process alone. A database error inside comes out with no password in it."""
    embedded = sqlalchemy.URL.create("sqlite", database=str((folder / _EMBEDDED).absolute()))
    url = _parsed(address) if address else embedded
    folder.mkdir(parents=True, exist_ok=True)
    _read_manifest(folder)  # before the lock's file is put among a stranger's
    with locked(folder, "study"), _without_secrets(url), ExitStack() as stack:
        place, manifest = _public(url) if address else _EMBEDDED, _read_manifest(folder)
        if manifest and manifest.get("storage") != place:
            raise InputError(
                f"{folder}: this study is kept in {manifest.get('storage')}, not in {place}. "
                "Give the same --storage, or begin another study with --out."
            )
        name = str(manifest.get("name")) if manifest else folder.resolve().name
        if not manifest and not address:
            # First, or a stop could leave a database in a folder that is not known as a study's.
            _write_manifest(folder, name, place)
        storage = _connect(url)
        stack.callback(storage.engine.dispose)
        _hold(storage.engine, name, stack)
        if not manifest and address:
            _write_manifest(folder, name, place)  # only now, so that a mistyped one can be mended
        yield Store(storage, name, _public(url))
