import dataclasses

import openpyxl
import pytest

from core.errors import Refusal
from tags.exports import columns, create, files
from tags.formats import writable
from tags.models import Export, Tag
from tags.store import upkeep
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, run_jobs, tag, who
from tests.tags.measures import measure

NUMBERS = ["0", "100", "-0.25", "0.000000001", "-999999999999999999.999999999", "10.1"]
DATES = ["0001-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"]


@pytest.fixture
def roles(store):
    tag("player", 1, 2)
    tag("leader", 2)
    tag("certified", 2, 3)
    Tag.objects.update(group="Roles")
    tag("other", 4)


def lines(export):
    return files.path_of(export).read_text("utf-8-sig").splitlines()


def test_numbers_and_dates_lose_no_digit(store):
    measure("n", "number", dict(enumerate(NUMBERS)))
    measure("d", "date", dict(enumerate(DATES)))
    tag("far", 2**21)
    wanted = [columns.named("n"), columns.named("d")]
    as_job = dataclasses.replace(writable()["csv"], cells_at_once=0)
    text, book = (
        create.start(ADMIN, parse("ALL"), f, wanted) for f in (as_job, writable()["xlsx"])
    )
    measure("n", "number", {0: "7"})
    run_jobs()
    expected = [*zip("012345", NUMBERS, [*DATES, None], strict=True), (str(2**21), None, None)]
    assert lines(text)[1:] == [",".join(cell or "" for cell in row) for row in expected]
    with files.path_of(book).open("rb") as file:
        assert list(openpyxl.load_workbook(file).active.values)[1:] == expected


@pytest.mark.parametrize(
    ("spec", "masks"), [("roles=mask", "1740"), ("roles=mask:certified, player", "2310")]
)
def test_a_group_as_a_mask(roles, tmp_path, spec, masks):
    bitsift("export", "ALL", "--column", spec, "--output", tmp_path / "out.csv")
    rows = [f"{user},{mask}" for user, mask in enumerate(masks, 1)]
    assert (tmp_path / "out.csv").read_text().splitlines() == ["user_id,Roles", *rows]


def test_a_mask_reads_back(roles, tmp_path):
    bitsift("export", "ALL", "--column", "roles=mask", "--output", tmp_path / "out.csv")
    upkeep.empty()
    bitsift("import", tmp_path / "out.csv", "--column", "Roles=mask:player,leader,certified")
    assert [who(name) for name in ("player", "leader", "only(certified)")] == [
        ["1", "2"],
        ["2"],
        ["3"],
    ]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("rules=mask", "no tag group “rules”"),
        ("roles=mask:player,other", "“other” does not belong"),
        ("roles=mask:player,PLAYER", "each once"),
        ("roles=mask:playr", "no tag “playr”"),
    ],
)
def test_a_mask_that_cannot_be_written(roles, spec, reason):
    with pytest.raises(Refusal, match=reason):
        columns.named(spec)


def test_the_page_offers_masks_with_their_bits(roles, admin):
    assert "mask: 1 player, 2 leader, 4 certified" in admin.get("/exports/new/?q=ALL").text
    admin.post("/exports/new/?q=leader", {"format": "csv", "column": ["mask:Roles"]})
    assert lines(Export.objects.get()) == ["user_id,Roles", "2,7"]
