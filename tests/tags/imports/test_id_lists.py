import gzip
import random
from collections import Counter

import pytest
import xlsxwriter
from django.core.management import CommandError
from pyroaring import BitMap64

from tags.imports import id_lists
from tags.imports.scanning import Scan
from tags.models import Change, Identifier
from tests.helpers import bitsift, count


@pytest.fixture
def file(store, tmp_path):
    def file(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return file


def listed(*arguments):
    return bitsift("ids", *arguments).splitlines()


def in_order(text):
    plain = text.isdecimal() and str(int(text)) == text and int(text) < 2**32
    return (0, int(text)) if plain else (1, text)


@pytest.mark.parametrize("seed", range(2))
def test_the_answers_are_a_counters(file, monkeypatch, seed):
    monkeypatch.setattr(id_lists, "BLOCK", 1000)
    monkeypatch.setattr(id_lists, "FOLD_AT", 2500)
    dice = random.Random(seed)
    odd = ["007", "0x7", "-7", "ann", "Ann", "é", "4294967295", "4294967296", "0", "00"]
    lists = [[str(dice.randrange(top)) for _ in range(3000)] for top in (9000, 9000, 2**22, 2**32)]
    for rows in lists[1:]:
        for text in dice.sample(odd, 4):
            rows.insert(dice.randrange(1000, 3000), text)
    paths = [file(f"{at}.txt", "\n".join(rows)) for at, rows in enumerate(lists)]
    times = Counter(text for rows in lists for text in rows)
    for flags, wanted in {(): bool, ("--once",): (1).__eq__, ("--repeated",): (1).__lt__}.items():
        expected = sorted((text for text in times if wanted(times[text])), key=in_order)
        assert listed(*paths, *flags) == expected
        assert listed(*paths, *flags, "--count") == [str(len(expected))]
    assert not (count("ALL") or Identifier.objects.exists() or Change.objects.exists())


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.txt", "7\r\n10\r\n7\r\n", []),
        ("a.txt", "7\r10\r7\r", []),
        ("a.txt", "\ufeff7\n10\n7\n", []),
        ("a.txt", "\n7\n\n 10 \n7", []),
        ("a.txt", "user_id\n7\n10\n7\n".encode("utf-16"), []),
        ("a.txt.gz", gzip.compress(b"7\n10\n7\n", mtime=0), []),
        ("a.csv", "March report\n\nuser_id\n7\n10\n7\n", []),
        ("a.csv", "user_id\r7\n10\n7\n", []),
        ("a.csv", 'user_id\n"7"\n10\n7\n', []),
        ("a.csv", "city;id\nOslo;7\nOslo;10\n;\nRome;7\n", []),
        ("a.csv", "a,é\n1,7\n2,10\n3,7\n".encode("cp850"), ["--id-column=é", "--encoding=cp850"]),
    ],
)
def test_files_are_read_as_an_import_reads_them(file, name, content, flags):
    path = file(name, content)
    assert listed(path, *flags) == ["7", "10"]
    assert listed(path, *flags, "--repeated") == ["7"]


def test_a_workbook_and_bitmaps_are_read(file, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["user_id", 2, "ann", 9, "ann"])
    words = file("b.json", '{"0": "6"}')
    assert listed(tmp_path / "a.xlsx", words) == ["1", "2", "9", "ann"]
    assert listed(tmp_path / "a.xlsx", words, "--repeated") == ["2", "ann"]


def test_roaring_files_are_read(file):
    paths = [file(f"{n}.bin", BitMap64([n, 5, 2**40]).serialize()) for n in (1, 2)]
    assert listed(*paths, "--format", "roaring64", "--repeated") == ["5", str(2**40)]
    assert not Identifier.objects.exists()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_plain_digits_take_the_short_way(file, monkeypatch, end):
    monkeypatch.delattr(Scan, "accepted")
    assert listed(file("a.csv", end.join(["user_id", "30", "0", "4", ""]))) == ["0", "4", "30"]


def test_a_bad_row_is_named_with_its_file_and_line(file, monkeypatch):
    monkeypatch.setattr(id_lists, "BLOCK", 10)
    with pytest.raises(CommandError, match=r"In “.*”: On line 202.*7\.3E\+18"):
        listed(file("a.txt", "1\n"), file("b.csv", "id\n" + "12\n" * 200 + "7.3E+18\n"))


def test_once_and_repeated_exclude_each_other(file):
    with pytest.raises(CommandError, match="not allowed with"):
        listed(file("a.txt", "1\n"), "--once", "--repeated")


def test_only_its_own_flags_are_advised(file):
    with pytest.raises(CommandError) as caught:
        listed(file("a.csv", "id\n7.3E+18\n"))
    assert "--" not in str(caught.value).partition("On line")[2]
    with pytest.raises(CommandError, match="--id-column"):
        listed(file("a.csv", "a,b\n1,2\n"))
