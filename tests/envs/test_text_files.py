import bz2
import gzip
import lzma
import zipfile

import pytest

from rlsuite.core.errors import InputError
from rlsuite.core.text_files import plain_suffix, read_text

CODE_PAGES = [
    ("cp1252", "café"),
    ("cp1252", "click,price\n" + "1,£7.70\n" * 200),
    ("cp1252", "click,Cost (¥)\n" + "1,770\n" * 200),
    ("cp1252", "user,text\n1,Très bien à vous\n" * 5),
    ("cp1252", "Prix (€);clic\n1\xa0250,5;0\n"),
    ("cp1252", "A: Où est la gare ?\nB: Très près d'ici.\n"),
    ("cp1252", "user: It’s “fine” – really\nbot: OK…\n"),
    ("cp1252", "# Größe der Karte\nS..G\n"),
    ("cp1252", "¿Cómo estás? Mañana sí.\n"),
    ("cp1252", "Hej, hur mår du? Jag är trött.\n"),
    ("cp1250", "Příliš žluťoučký kůň úpěl\n"),
    ("cp1250", "A: Cześć, jak się masz?\nB: Dziękuję, dobrze.\n"),
    ("cp1250", "A: Dobrý den, jak se máte?\nB: Děkuji, dobře.\n"),
    ("cp1252", "Perché è così? Città\n"),
    ("cp1251", "A: Привет, как дела?\nB: Хорошо, спасибо.\n"),
    ("cp1251", "click,price,pctr,city\n0,5,0.1,Москва\n"),
    ("cp932", "A: こんにちは、元気ですか\nB: はい、元気です\n"),
]
UNLIKE_LANGUAGE = ["", "é", "S.#\n#.G", "█▓▒░→←\n##", "# coding: latin-1\né", "+AGE- 😀", "\x1b[1m"]
PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def write(folder, data, name="file.txt"):
    (folder / name).write_bytes(data)
    return folder / name


def write_zip(folder, members):
    with zipfile.ZipFile(folder / "file.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return folder / "file.zip"


@pytest.mark.parametrize(("encoding", "text"), CODE_PAGES)
def test_short_files_in_windows_code_pages(tmp_path, encoding, text):
    assert read_text(write(tmp_path, text.encode(encoding))) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_anything_else(tmp_path, encoding):
    for text in UNLIKE_LANGUAGE + [text for _, text in CODE_PAGES]:
        assert read_text(write(tmp_path, text.encode(encoding))) == text


def test_any_line_ending_is_a_newline(tmp_path):
    assert read_text(write(tmp_path, b"a\r\nb\rc\n")) == "a\nb\nc\n"


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_reads_as_its_plain_form(tmp_path, suffix):
    path = write(tmp_path, PACKERS[suffix]("Grüße\n".encode("utf-16")), f"chats.CSV{suffix}")
    assert read_text(path) == "Grüße\n"
    assert plain_suffix(path) == ".csv"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_text(path)


def test_a_zip_of_one_file_reads_as_that_file(tmp_path):
    path = write_zip(tmp_path, {"a/": "", "a/b.yaml": "x: 1", "__MACOSX/a/._b.yaml": "\0"})
    assert read_text(path) == "x: 1"
    assert plain_suffix(path) == ".yaml"
    with pytest.raises(InputError, match="holds 2 files"):
        read_text(write_zip(tmp_path, {"a": "1", "b": "2"}))
    with pytest.raises(InputError, match="Save it as CSV"):
        read_text(write_zip(tmp_path, {"[Content_Types].xml": "", "xl/workbook.xml": ""}))


def test_the_limit_is_on_the_unpacked_size(tmp_path):
    data = b"a" * 2_000_000
    packed = write(tmp_path, gzip.compress(data), "file.gz")
    for path in (write(tmp_path, data), packed, write_zip(tmp_path, {"a": data})):
        with pytest.raises(InputError, match="limit of 1 MB"):
            read_text(path, limit=1_000_000)


def test_what_is_not_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a text file"):
        read_text(write(tmp_path, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"))
    with pytest.raises(InputError, match="No such file"):
        read_text(tmp_path / "missing")
