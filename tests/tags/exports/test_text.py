"""Text columns and their hashes in an export's file, its record and the audit log."""

import csv
import dataclasses
import hashlib
import io

import openpyxl
import pyarrow as pa
import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from accounts import audit
from core.errors import Refusal
from tags.catalogue import conversions, targets
from tags.exports import cells, columns, create, files, merging, rows
from tags.exports.pinned_audience import PinnedAudience
from tags.formats import csv_lines, writable
from tags.models import Attribute, Export, Tag
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, give, run_jobs, tag
from tests.tags.exports.pages import again, lines
from tests.tags.exports.texts import write

AWKWARD = ['Ann "Al" Li', "1 High St\nLeeds", "a,b;c", "=1+1", "'=1", "+86 (138) 0013-8000", "007"]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def start(query, *specs, format="csv", **changed):
    chosen = dataclasses.replace(writable()[format], **changed)
    return create.start(ADMIN, parse(query), chosen, [*map(columns.named, specs)])


def table(export):
    with files.opened(export) as file:
        return list(csv.reader(io.StringIO(file.read().decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("small", [False, True])
def test_each_user_gets_their_own_text_whatever_their_id(store, monkeypatch, small):
    if small:
        monkeypatch.setattr(cells, "CELLS_PER_BATCH", 20)
        monkeypatch.setattr(merging, "RUN_BYTES", 500)
    integers = sorted({*range(4090, 4100), *range(0, 30_000, 997), *range(7, 2**32, 2**25 + 1)})
    everyone = [*map(str, integers), "ann", "007", str(2**40)]
    shuffled = sorted(everyone, key=sha256)
    tag("vip", *shuffled[::2])
    tag("other", *shuffled)
    emails = {user: f"{user}@example.com" for user in shuffled[::3]}
    names = {user: f"李 {user}" for user in shuffled[10:]}
    write("email", emails)
    write("name", names)
    for query, users in [("ALL", everyone), ("vip", shuffled[::2])]:
        _header, *found = table(start(query, "email", "other", "name"))
        expected = [[user, emails.get(user, ""), "yes", names.get(user, "")] for user in users]
        assert sorted(found) == sorted(expected)
        numbers = [int(user) for user, *_ in found if user in everyone[:-3]]
        assert numbers == sorted(numbers)


def test_a_job_writes_the_text_of_the_moment_it_was_asked(store):
    write("email", {1: "old@example.com", 2: "bo@example.com"})
    export = start("ALL", "email", "sha256(email)", cells_at_once=0)
    write("email", {1: "new@example.com", 5000: "cy@example.com"})
    run_jobs()
    export.refresh_from_db()
    assert table(export)[1:] == [
        ["1", "old@example.com", sha256("old@example.com")],
        ["2", "bo@example.com", sha256("bo@example.com")],
    ]


@pytest.mark.parametrize("step", [1, 2**18 + 1])
def test_long_text_comes_in_small_batches(store, monkeypatch, step):
    """Their size in bytes is bounded, and not only their rows."""
    monkeypatch.setattr(cells, "TEXT_PER_BATCH", 1 << 20)
    write("note", {user * step: f"{user:01000}" for user in range(13_000)})
    audience = PinnedAudience.pin(parse("ALL"), [columns.named("note")])
    batches = list(rows.everyone(audience))
    assert max(texts.nbytes for _ids, texts in batches) < 9 << 20
    found = [text for _ids, texts in batches for text in texts.to_pylist()]
    assert found == [f"{user:01000}" for user in range(13_000)]


@pytest.mark.parametrize("spec", ["sha256(email)", "SHA256( Email )", 'sha256("email")'])
def test_a_hash_is_of_the_trimmed_and_lowered_value(store, spec):
    write("email", {1: " Ann@Example.COM\t", 3: "ÉVA@example.com"})
    tag("vip", 2)
    assert table(start("ALL", spec)) == [
        ["user_id", "sha256(email)"],
        ["1", sha256("ann@example.com")],
        ["2", ""],
        ["3", sha256("éva@example.com")],
    ]


def test_only_an_attribute_is_hashed_and_a_namesake_never_stands_in(store):
    tag("vip", 1)
    with pytest.raises(Refusal, match="no attribute “vip”"):
        columns.named("sha256(vip)")
    write("sha256(email)", {1: "stale"})
    assert lines(start("ALL", "sha256(email)"))[1] == "1,stale"
    write("email", {1: "a@example.com"})
    assert lines(start("ALL", "sha256(email)"))[1] == f"1,{sha256('a@example.com')}"


def test_a_hash_is_taken_again_after_a_rename_and_a_conversion(admin):
    give(1, code="12")
    export = start("ALL", "sha256(code)")
    targets.describe(ADMIN, Attribute.objects.get(), "member", "", "")
    conversions.convert(ADMIN, Attribute.objects.get(), conversions.Wish("number"))
    assert again(admin, export) == ["user_id,sha256(member)", f"1,{sha256('12')}"]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("+86 (138) 0013-8000.", "+86 (138) 0013-8000."),
        ("-1.5", "-1.5"),
        ("+1+cmd", "'+1+cmd"),
        ("++1", "'++1"),
        ("+1 555 ext. 2", "'+1 555 ext. 2"),
        ("-1-1", "'-1-1"),
        ("@SUM(1)", "'@SUM(1)"),
        ("'+1", "''+1"),
        (" =1", "' =1"),
        ("\t=1", '"\'\t=1"'),
        ("+1\n=2", '"\'+1\n=2"'),
        ("'tis", "'tis"),
    ],
)
def test_a_phone_number_is_not_guarded_and_a_formula_is(text, cell):
    column = pa.array(["skipped", None, text, "x", None], pa.string())[1:]
    assert csv_lines.of_rows([column]).to_pybytes().decode() == f"\n{cell}\nx\n\n"


@given(st.lists(st.tuples(*[st.none() | st.text('a李,";\n\r ')] * 2), min_size=1))
def test_lines_read_back_as_their_cells(given):
    written = csv_lines.of_rows([pa.array(each, pa.string()) for each in zip(*given, strict=True)])
    found = csv.reader(io.StringIO(written.to_pybytes().decode(), newline=""))
    assert list(found) == [[cell or "" for cell in row] for row in given]


def test_a_workbook_holds_text_as_text(store):
    write("note", dict(enumerate(AWKWARD)))
    with files.opened(start("ALL", "note", format="xlsx")) as file:
        found = openpyxl.load_workbook(file).active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in found] == [(text, "s") for text in AWKWARD]


@pytest.mark.parametrize("format", [name for name, f in writable().items() if f.has_columns])
def test_an_export_imports_again_as_the_same_text(store, tmp_path, format):
    texts = [*AWKWARD, "-1-1", "a\tb", "_x000D_", "李" * 1000]
    write("note", dict(enumerate(texts)))
    tag("vip", 99)
    before, path = table(start("ALL", "note")), tmp_path / f"users.{format}"
    bitsift("export", "ALL", "--column", "note", "--output", path)
    write("note", dict.fromkeys([*range(len(texts)), 99], "other"))
    bitsift("import", path)
    assert table(start("ALL", "note"))[:-1] == before[:-1]


def test_the_command_says_how_many_exported_users_have_no_value(store, tmp_path):
    write("email", {1: "a@example.com"})
    write("name", {1: "Ann", 2: "Bo", 3: "Cy"})
    tag("out", 4)
    Tag.objects.update(suppress=True)
    said, flags = io.StringIO(), [f"--column={c}" for c in ("name", "sha256(email)", "out")]
    call_command("export", "ALL", *flags, output=tmp_path / "out.csv", stderr=said)
    notes = [line for line in said.getvalue().splitlines() if "no value" in line]
    assert notes == ["Users with no value in “sha256(email)”: 2."]


def test_the_record_and_the_log_name_the_text_that_left(store):
    write("email", {1: "a@example.com"})
    write("phone", {1: "+1 555 0100"})
    give(1, city="Rome")
    plain, export = start("ALL", "city"), start("ALL", "city", "email", "sha256(phone)")
    assert Export.objects.get(pk=export.pk).text_columns == ["email", "sha256(phone)"]
    assert [audit.sentence(entry) for entry in audit.entries(kind="exports")] == [
        f"Took export {export.pk} as csv, with the text of “email”, “sha256(phone)”",
        f"Took export {plain.pk} as csv",
    ]
    assert audit.entries("phone").count() == 1
