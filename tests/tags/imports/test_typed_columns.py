"""What a typed table says of a column is not guessed again."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tags.formats.table import Table
from tags.imports import importing
from tags.imports.options import Options
from tags.models import Attribute, Tag
from tags.users import records
from tests.helpers import ADMIN, give, who


def load(name, values, **options):
    """Import the values as those of users 0, 1 and so on, and return what each then has."""
    batch = pa.record_batch({"user_id": range(len(values)), name: values})
    table = Table.from_arrow(batch.schema, lambda: [batch])
    with importing.applying(table, Options(**options), ADMIN, name="typed"):
        pass
    held = (records.profile(str(user)).attributes for user in range(len(values)))
    return [attributes[0][1] if attributes else None for attributes in held]


@pytest.mark.parametrize(
    ("name", "values", "holds", "shown"),
    [
        ("orders", [0, 1, None], "number", ["0", "1", None]),
        ("signup_date", [20240301, 20240302], "number", ["20240301", "20240302"]),
        ("created", [45000, 45001], "number", ["45000", "45001"]),
        ("price", [Decimal("1.234"), Decimal("-5.000")], "number", ["1.234", "-5"]),
        ("score", [1.234, 1e-7, float("nan")], "number", ["1.234", "0.0000001", None]),
        ("n", [date(2024, 3, 1), None], "date", ["2024-03-01", None]),
        ("n", pa.nulls(1, pa.int32()), "number", [None]),
        ("code", ["12", "007", "NULL"], "choice", ["12", "007", "NULL"]),
        ("answer", pa.array(["yes", "no"]).dictionary_encode(), "choice", ["yes", "no"]),
    ],
)
def test_a_column_keeps_its_type(store, name, values, holds, shown):
    assert load(name, values, decimal="comma", date_order="dmy") == shown
    assert Attribute.objects.get().holds == holds


def test_booleans_are_a_tag(store):
    load("vip", [True, False, None])
    assert (Tag.objects.get().name, who("vip")) == ("vip", ["0"])


def test_an_instant_falls_on_the_installations_day(store, settings):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    assert load("seen", [datetime(2024, 3, 1, 20, tzinfo=UTC)]) == ["2024-03-02"]


def test_a_chosen_or_existing_kind_comes_first(store):
    give(0, level="gold")
    assert load("level", [1, 2]) == ["1", "2"]
    load("zip", [75001], columns={"zip": "choice"})
    assert {attribute.holds for attribute in Attribute.objects.all()} == {"choice"}


def test_text_with_too_many_values_for_a_choice_is_text(store):
    batch = pa.record_batch({"user_id": range(1500), "note": [f"n{at}" for at in range(1500)]})
    table = Table.from_arrow(batch.schema, lambda: [batch])
    with importing.applying(table, Options(), ADMIN, name="typed"):
        assert Attribute.objects.get().holds == "text"
