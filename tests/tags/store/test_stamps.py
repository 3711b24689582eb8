"""What a process remembers is never stale. Each test asks, changes something, and asks again."""

import gc
import weakref
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from itertools import count as numbers
from unittest.mock import Mock

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.roles import Actor
from core.database import execute, reading
from dashboard import backups
from tags.catalogue import suppression, tagging, targets
from tags.erasure import requests
from tags.history import undo
from tags.models import Choice, Chunk, Installation, Segment, Tag
from tags.query import tree
from tags.query.program import Source
from tags.segments import audiences, saved
from tags.segments.asked import parse_checked
from tags.store import blobs, chunk_lists, programs, upkeep
from tags.store.catalogue import BadQuery, parse
from tags.store.lock import writing
from tests.helpers import ADMIN, count, give, tag
from tests.tags.measures import measure
from tests.tags.store.test_concurrency import in_threads

pytestmark = pytest.mark.usefixtures("store")


def matches(text):
    """Whether user 1 does. It is asked in each way, and twice, so that all is remembered."""
    query = parse(text) if isinstance(text, str) else text
    answers = set()
    for _again in range(2):
        answers.add(audiences.check(query, ["1"])[0])
        answers.add(audiences.check(query, ["1", "nobody"])[0])
        answers.add(audiences.count(tree.both(query, tree.HasTag("one"))) == 1)
    [answer] = answers
    return answer


@pytest.fixture(autouse=True)
def one(store):
    tag("one", 1)


def happened(api, at):
    api.ok("POST", "/events/login", {"events": [{"user": 1, "at": at}]})


def test_members_come_and_go_and_an_undo_takes_them_back():
    tag("vip", 2)
    assert not matches("vip")
    added = tag("vip", 1)
    assert matches("vip")
    undo.undo(ADMIN, added.change)
    assert not matches("vip") and count("vip") == 1
    tagging.edit_members(ADMIN, "vip", remove=["2"])
    assert count("vip") == 0
    tag("vip", 1)
    assert matches("vip")


def test_names_are_swapped_grouped_and_deleted():
    tag("a", 1)
    tag("b", 2)
    assert matches("a")
    for old, new in (("a", "c"), ("b", "a")):
        targets.describe(ADMIN, Tag.objects.get(key=old), new, "kinds", "")
    assert not matches("a") and matches("only(c)")
    Tag.objects.filter(key="one").update(group="kinds")
    assert not matches("only(c)")
    targets.delete(ADMIN, Tag.objects.get(key="a"))
    with pytest.raises(BadQuery):
        matches("a")


def test_segments_are_made_redefined_renamed_and_deleted():
    assert audiences.segments_of("1") == []
    inner = saved.put(ADMIN, "Inner", "one")
    outer = saved.put(ADMIN, "Outer", "segment(Inner)")
    assert matches("segment(Outer)") and audiences.segments_of("1") == ["Inner", "Outer"]
    saved.save(ADMIN, "INNER", "one", pk=inner.pk)
    assert audiences.segments_of("1") == ["INNER", "Outer"]
    saved.delete(ADMIN, outer)
    assert audiences.segments_of("1") == ["INNER"] and matches("segment(Inner)")
    saved.put(ADMIN, "Inner", "NOT one")
    assert not matches("segment(Inner)") and audiences.segments_of("1") == []


def test_a_new_choice_plane_or_day_counts(api):
    give(1, city="Lyon", spend=1)
    happened(api, "2024-03-01T12:00:00Z")
    queries = ["city = Paris", "spend > 1000", "spend < 0", "days(login) >= 2"]
    assert list(map(matches, queries)) == [False] * 4
    give(1, city="Paris")
    assert matches("city = Paris") and not matches("spend > 1000")
    give(1, spend=4096)
    assert matches("spend > 1000") and not matches("spend < 0")
    give(1, spend=-1)
    assert matches("spend < 0") and not matches("days(login) >= 2")
    happened(api, "2024-03-02T12:00:00Z")
    assert matches("days(login) >= 2")


def test_a_negated_value_is_checked_again_once_it_is_gone():
    give(1, city="Lyon")
    with pytest.raises(BadQuery):
        parse_checked(Actor.at_shell(), "city != Paris")
    give(2, city="Paris")
    assert matches(parse_checked(Actor.at_shell(), "city != Paris"))
    Choice.objects.filter(key="paris").delete()
    with pytest.raises(BadQuery):
        parse_checked(Actor.at_shell(), "city != Paris")


def test_a_tag_starts_and_stops_suppressing():
    tag("optout", 1)
    for suppressing in (False, True, False):
        suppression.mark(ADMIN, Tag.objects.get(key="optout"), suppressing)
        assert matches(tree.Suppressed()) == suppressing


def test_an_erasure_counts_and_leaves_no_query_in_memory():
    tag("vip", 1, "ann")
    give(1, referrer="bob")
    asked = tree.HasValue("referrer", ("ann",))
    assert not matches(asked) and audiences.check(parse("vip"), ["ann"]) == [True]
    remembered = weakref.ref(asked)
    del asked
    requests.erase(ADMIN, ["ann"])
    assert audiences.check(parse("vip"), ["ann"]) == [False] and count("vip") == 1
    gc.collect()
    assert remembered() is None


def test_midnight_and_another_time_zone(settings, monkeypatch):
    settings.BITSIFT_TIME_ZONE = ""
    Installation.objects.update(time_zone="UTC")
    measure("due", "date", {1: "2024-03-02"})
    saved.put(ADMIN, "Due", "due = today")
    for day, hour, zone, due in (
        (1, 23, "UTC", False),
        (2, 0, "UTC", True),
        (2, 0, "America/Lima", False),
    ):
        now = datetime(2024, 3, day, hour, tzinfo=UTC)
        monkeypatch.setattr(timezone, "now", lambda now=now: now)
        Installation.objects.update(time_zone=zone)
        assert matches("due = today") == bool(audiences.segments_of("1")) == due


def test_a_restore_counts(emptying, tmp_path):
    saved.put(ADMIN, "Saved", "one")
    backups.back_up(ADMIN, tmp_path / "backup")
    saved.put(ADMIN, "Saved", "NOT one")
    tag("one", 2)
    assert not matches("segment(Saved)") and count("one") == 2
    with transaction.atomic():
        for statement in emptying:
            execute(statement)
        Installation.objects.create(pk=1)
    backups.restore(ADMIN, tmp_path / "backup")
    assert matches("segment(Saved)") and count("one") == 1


def test_starting_empty_counts():
    saved.put(ADMIN, "Saved", "one")
    assert matches("segment(Saved)") and audiences.segments_of("1") == ["Saved"]
    upkeep.empty()
    assert count("ALL") == 0 and audiences.segments_of("1") == []
    with pytest.raises(BadQuery):
        matches("segment(Saved)")
    tag("one", 2)
    assert audiences.check(parse("one"), ["1"]) == [False] and count("one") == 1


def test_plain_sql_counts_too():
    tag("a", 1)
    tag("b", 2)
    saved.put(ADMIN, "Saved", "a")
    a, b = Tag.objects.filter(key__in="ab").order_by("key")
    assert matches("segment(Saved)")
    Segment.objects.update(query="b")
    assert not matches("segment(Saved)")
    Chunk.objects.filter(target=b.pk).delete()
    assert count("b") == 0
    execute("UPDATE tags_chunk SET target = %s WHERE target = %s", [b.pk, a.pk])
    assert matches("b") and not matches("a")
    Segment.objects.all().delete()
    with pytest.raises(BadQuery):
        matches("segment(Saved)")


def test_a_write_reads_its_own_changes_and_its_rollback_leaves_none():
    tag("vip", 2)
    saved.put(ADMIN, "Saved", "vip")
    assert not matches("segment(Saved)")
    with suppress(ZeroDivisionError), writing():
        tag("vip", 1)
        assert matches("segment(Saved)")
        saved.put(ADMIN, "Saved", "NOT vip")
        assert not matches("segment(Saved)")
        raise ZeroDivisionError
    assert not matches("segment(Saved)") and count("segment(Saved)") == 1
    tag("vip", 1)
    assert matches("segment(Saved)")


def test_an_earlier_moment_and_a_later_one_do_not_mix():
    give(1, city="Lyon")
    saved.put(ADMIN, "Saved", "city = Paris")

    def overtake():
        give(1, city="Paris")
        tag("late", 1)
        return matches("segment(Saved) AND late") and matches("segment(Saved)")

    with reading():
        assert count("ALL") == 1
        assert in_threads(overtake) == [True]
        assert not matches("segment(Saved)")
        with pytest.raises(BadQuery):
            matches("late")
    assert matches("segment(Saved)")


@pytest.mark.parametrize("redefining", [False, True])
@pytest.mark.parametrize("reader", ["count", "check", "segments"])
def test_a_read_is_one_moment_whichever_statement_a_write_precedes(reader, redefining):
    """Each write moves user 1 to the other tag, and sweeps the bytes that the read needs."""
    tag("a", 1, 2)
    tag("b", 3)
    saved.put(ADMIN, "Saved", "a" if redefining else "a XOR b")
    read, right = {
        "count": (lambda: count("segment(Saved) AND one"), 1),
        "check": (lambda: audiences.check(parse("segment(Saved)"), ["1"]), [True]),
        "segments": (lambda: audiences.segments_of("1"), ["Saved"]),
    }[reader]
    order = ["a", "b"]

    def move():
        with writing():
            tagging.edit_members(ADMIN, order[0], remove=["1"])
            order.reverse()
            tag(order[0], 1)
            if redefining:
                saved.put(ADMIN, "Saved", order[0])
        blobs.forget_cached()

    for outdated in (False, True):
        for overtaken in numbers():
            statements = numbers()

            def overtake(run, *statement, statements=statements, overtaken=overtaken):
                if next(statements) == overtaken:
                    in_threads(move)
                return run(*statement)

            read()
            move() if outdated else blobs.forget_cached()
            with connection.execute_wrapper(overtake):
                assert read() == right
            if next(statements) <= overtaken:
                break


def test_a_repeated_read_is_one_statement_and_ordinary_writes_compile_nothing(api):
    give(1, city="Lyon")
    happened(api, "2024-03-01T12:00:00Z")
    saved.put(ADMIN, "Saved", "one AND city IN (Lyon, Nice) AND did(login)")
    query = parse("segment(Saved)")
    assert audiences.count(query) == 1  # First, since only a read finds a program outdated.
    program = programs.run([query], lambda program, state: program)
    tag("one", 3)
    with CaptureQueriesContext(connection) as statements:
        assert audiences.count_each([query]) == audiences.Counts([1], 2)
    assert sum("tags_blob" not in statement["sql"] for statement in statements) == 1
    tag("one", 2)
    give(2, city="Paris")
    happened(api, "2024-03-01T13:00:00Z")
    assert audiences.count(query) == 1
    assert programs.run([query], lambda program, state: program) is program


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(programs, "MOST_BYTES", 20_000)
    give(1, spend=5)
    made = [
        weakref.ref(programs.run([parse(f"spend > {least}")], lambda program, state: program))
        for least in range(50)
    ]
    assert 0 < sum(program() is not None for program in made) < 15


def test_other_sources_and_stamps_need_no_other_statement():
    """SQLite keeps a thousand for each thread, and one that spells them out is large."""
    sent = []

    def note(run, sql, *rest):
        sent.append(sql)
        return run(sql, *rest)

    kinds = []
    for name in "abc":
        tag(name, 1)
        with connection.execute_wrapper(note):
            assert matches(name)
        kinds.append({sql for sql in sent if "tags_catalogue_stamp" in sql})
    assert kinds[0] == kinds[-1] != set()


def test_only_changed_sources_are_read_again():
    tag("two", 2)
    sources = [Source(each.pk) for each in Tag.objects.order_by("key")]
    one, two = chunk_lists.current(sources, None)
    tag("two", 3)
    same, other = chunk_lists.current(sources, None)
    assert same is one and (two.size, other.size) == (1, 2)


def test_one_user_is_looked_up_in_few_chunks_at_a_time(monkeypatch):
    """All the chunks of all segments may be more than the cache holds."""
    for number in range(5):
        tag(f"t{number}", 1 + number % 2, 10 + number)
        saved.put(ADMIN, f"S{number}", f"t{number}")
    monkeypatch.setattr(blobs, "CHUNKS_PER_LOAD", 2)
    monkeypatch.setattr(blobs, "by_digest", loading := Mock(wraps=blobs.by_digest))
    assert audiences.segments_of("1") == ["S0", "S2", "S4"]
    assert max(len(call.args[0]) for call in loading.call_args_list) == 2


def test_every_trigger_outlives_the_migrations():
    """SQLite drops a table's triggers when a migration rebuilds it, so that one must make them."""
    wanted = import_module("tags.migrations.0015_stamps").TRIGGERS
    wanted = wanted | import_module("tags.migrations.0018_private_choices").TRIGGERS
    sql = {
        "sqlite": "SELECT name, tbl_name FROM sqlite_master WHERE type = 'trigger'",
        "postgresql": "SELECT trigger_name, event_object_table FROM information_schema.triggers",
    }[connection.vendor]
    assert set(execute(sql)) >= {(name, f"tags_{table}") for name, (table, *_) in wanted.items()}
