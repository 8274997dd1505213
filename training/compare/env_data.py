"""The files and folders that an env reads, known by their contents and not by their place."""

import functools
import hashlib
import itertools
import os
import sys
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from rlsuite.training.store.run_folder import sha256

_MOST_IN_A_FOLDER = 200_000
_MOST_OPENED = 1000
_CODE_SUFFIXES = (".py", ".pyc", ".ipynb")


class _Stamp(NamedTuple):
    file: Path
    size: int
    modified: int


def file_called(digest: str) -> str:
    return f"a file with hash {digest[:12]}"


def changed_files(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """From two results of `EnvData.hashes`. A file that is no longer read has not changed."""
    return [name for name, contents in before.items() if now.get(name, contents) != contents]


def _files_in(folder: Path) -> Iterator[Path]:
    """Without what tools leave there, such as `.git` and `.DS_Store`."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(each for each in folders if not each.startswith((".", "__pycache__")))
        yield from (Path(parent, each) for each in sorted(names) if not each.startswith("."))


def _stamps(place: Path) -> list[_Stamp]:
    """Of a file, or of the files in a folder. They change when anything there is written."""
    stamps = []
    with suppress(OSError, ValueError):  # most texts are no path, and some cannot be one
        files = _files_in(place) if place.is_dir() else [place]
        for file in itertools.islice(files, _MOST_IN_A_FOLDER + 1):
            if file.is_file():
                status = file.stat()
                stamps.append(_Stamp(file, status.st_size, status.st_mtime_ns))
    return stamps if len(stamps) <= _MOST_IN_A_FOLDER else []


@functools.lru_cache(maxsize=4096)
def _hash(stamp: _Stamp) -> str:
    return sha256(stamp.file)


def _place(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111, which raises on "~text"


class EnvData:
    """What is written while a run goes on, such as an env's log, is not counted as its data."""

    def __init__(self) -> None:
        self._named: dict[Path, list[_Stamp]] = {}
        self._opened: dict[Path, list[_Stamp]] = {}
        self._sources: Collection[str] = ()

    def note_named(self, text: str) -> None:
        """`text` is an argument, which may be a path."""
        place = _place(text)
        if Path(text).name not in ("", "..") and place not in self._named:
            self._named[place] = _stamps(place)

    def note_opened(self, file: Path) -> None:
        is_code = file.suffix in _CODE_SUFFIXES or "__pycache__" in file.parts
        if not is_code and file not in self._opened and len(self._opened) < _MOST_OPENED:
            is_folder = os.path.isdir(file)  # noqa: PTH112, which may raise inside the env's `open`
            self._opened[file] = [] if is_folder else _stamps(file)

    def watch(self, sources: Collection[Path]) -> None:
        """From now on, note each file that the code in `sources` opens."""
        self._sources = set(map(str, sources))
        _watchers().add(self)

    def is_written(self, text: str) -> bool:
        place = _place(text)
        return place in self._named and self._named[place] != _stamps(place)

    def contents(self, text: str) -> str | None:
        """What the argument `text` names, in words, if it names data."""
        place = _place(text)
        stamps = self._named.get(place)
        if not stamps or self.is_written(text):
            return None
        with suppress(OSError):
            if not place.is_dir():
                return file_called(_hash(stamps[0]))
            lines = (f"{each.file.relative_to(place).as_posix()} {_hash(each)}" for each in stamps)
            digest = hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()
            return f"a folder with hash {digest[:12]}"
        return None

    def hashes(self) -> dict[str, str]:
        """What is in each file or folder that the env reads, by its own name."""
        found = {place.name: self.contents(str(place)) for place in sorted(self._named)}
        opened = {name: file_called(digest) for name, digest in self.other_files().items()}
        return opened | {name: contents for name, contents in found.items() if contents}

    def other_files(self) -> dict[str, str]:
        """The hashes of the data files that no argument names, by each file's own name."""
        named = {
            each.file.resolve()
            for place, stamps in self._named.items()
            if stamps == _stamps(place)
            for each in stamps
        }
        hashes: dict[str, set[str]] = {}
        for file, stamps in list(self._opened.items()):
            if not stamps or file.with_name("run.json").exists():  # a script may read its runs
                continue
            # The system's own files, as under /proc, have no size.
            if stamps[0].size and stamps == _stamps(file) and file.resolve() not in named:
                with suppress(OSError):
                    digest = _hash(stamps[0])[:12]
                    hashes.setdefault(file.name, set()).add(digest)
        return {name: " and ".join(sorted(hashes[name])) for name in sorted(hashes)}

    def is_opening(self, frame: FrameType | None) -> bool:
        """Whether the env's code is behind this call, and neither rlsuite nor an import."""
        while frame is not None:
            if frame.f_code.co_filename in self._sources:
                return True
            if str(frame.f_globals.get("__name__")).startswith(("rlsuite.", "importlib.")):
                return False
            frame = frame.f_back
        return False


@functools.cache
def _watchers() -> weakref.WeakSet[EnvData]:
    """An audit hook cannot be removed, so one serves every run of this process."""
    watchers = weakref.WeakSet[EnvData]()

    def hook(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and isinstance(path := arguments[0], str | os.PathLike):
            for watcher in list(watchers):
                if watcher.is_opening(sys._getframe().f_back):
                    watcher.note_opened(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(hook)
    return watchers
