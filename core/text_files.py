"""Users' files as text, whatever their encoding and compression. Every reader starts here."""

import bz2
import codecs
import contextlib
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import IO

import chardet

from rlsuite.core.errors import InputError

MAX_BYTES = 32_000_000

_BLOCK = 1 << 20
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
# Unicode and Windows's code pages. Rarer encodings would only win short files by mistake.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)),
    *("gb18030", "big5hkscs"),
)
# A table of numbers with a £ in it holds too little language to tell by.
_HEAD_START: dict[str | None, float] = {"Windows-1252": 0.015}


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not member.filename.startswith("__MACOSX/")
        and not member.filename.endswith(".DS_Store")
    ]
    if any(member.filename == "[Content_Types].xml" for member in members):
        raise InputError(f"{path}: this is an Office document. Save it as CSV or as plain text.")
    if len(members) != 1:
        raise InputError(f"{path}: the archive holds {len(members)} files. Give just one of them.")
    if members[0].flag_bits & 1:
        raise InputError(f"{path}: the archive needs a password. Unpack it first.")
    return members[0]


@contextlib.contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    try:
        with path.open("rb") as file:
            start = file.peek(6)
            if start.startswith(b"\x1f\x8b"):
                yield gzip.GzipFile(fileobj=file)
            elif start.startswith(b"BZh") and start[3:4].isdigit():
                yield bz2.BZ2File(file)
            elif start.startswith(b"\xfd7zXZ"):
                with lzma.open(file) as unpacked:
                    yield unpacked
            elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                with zipfile.ZipFile(file) as archive:
                    yield archive.open(_only_member(archive, path))
            else:
                yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    except (EOFError, NotImplementedError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked: {error}.") from None


def _blocks(path: Path, limit: int) -> Generator[bytes]:
    """The unpacked bytes. They are counted as they come, since neither a pipe nor a compressed
    file can be trusted to know its size."""
    size = 0
    with _unpacked(path) as file:
        while block := file.read(_BLOCK):
            size += len(block)
            if size > limit:
                raise InputError(f"{path}: larger than the limit of {limit // 10**6:,} MB.")
            yield block


def _encoding(data: bytes, path: Path) -> str:
    guesses = chardet.detect_all(
        data, ignore_threshold=True, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
    )
    best = max(guesses, key=lambda each: each["confidence"] + _HEAD_START.get(each["encoding"], 0))
    if best["encoding"] is None:
        raise InputError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    return codecs.lookup(best["encoding"]).name


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a file of at most `limit` bytes when unpacked, with `\\n` ending its lines."""
    data = b"".join(_blocks(path, limit))
    try:
        text = data.decode(_encoding(data, path))
    except UnicodeDecodeError:
        raise InputError(f"{path}: this text is damaged. Save it again as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(path: Path, limit: int) -> str:
    """Of a file too large to hold. Its first block that is not ASCII speaks for all of it."""
    with contextlib.closing(_blocks(path, limit)) as blocks:
        for block in blocks:
            if not block.isascii() or b"\0" in block:
                # Go on in pairs of bytes to the end of a character.
                following, end = next(blocks, b""), 0
                if not block[-1:].isascii():
                    end = 2
                    while not following[end - 1 : end].isascii():
                        end += 2
                return _encoding(block + following[:end], path)
    return "utf-8"


@contextlib.contextmanager
def as_utf8_file(path: Path, limit: int) -> Iterator[Path]:
    """For a reader that streams: `path` if it is plain UTF-8, or else a temporary copy that is."""
    encoding = _encoding_of(path, limit)
    with _unpacked(path) as file:
        is_plain = isinstance(file, BufferedReader)
    if is_plain and encoding in ("utf-8", "utf-8-sig"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="rlsuite-") as folder:
        copy = Path(folder, "text")
        with copy.open("w", encoding="utf-8", newline="") as text:
            text.writelines(codecs.iterdecode(_blocks(path, limit), encoding, "replace"))
        yield copy


def plain_suffix(path: Path) -> str:
    """The lower-case suffix that the file has when unpacked: `.csv` for `chats.CSV.gz`."""
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return Path(_only_member(archive, path).filename).suffix.lower()
    if path.suffix.lower() in _COMPRESSED_SUFFIXES:
        return Path(path.stem).suffix.lower()
    return path.suffix.lower()
