import pytest
import redis
from django.core.management import CommandError

from accounts.roles import Actor
from connections.publish import publish
from core.errors import Forbidden
from tags.models import Export, Hold, Installation
from tags.store.catalogue import parse
from tests.helpers import bitsift, tag
from tests.tags.scattered import TEXTS, mixed


def test_the_key_is_replaced_by_one_command(url, theirs):
    tag("t", 1, 9, 3 * 2**20)
    theirs.set("push", b"\xff" * 2**20, ex=100)
    theirs.config_resetstat()
    bitsift("publish", "t", "push", "--redis", url)
    assert theirs.info("commandstats")["cmdstat_set"]["calls"] == 1
    assert [theirs.getbit("push", n) for n in (0, 1, 9, 3 * 2**20)] == [0, 1, 1, 1]
    assert (theirs.bitcount("push"), theirs.ttl("push"), theirs.keys()) == (3, -1, [b"push"])


def test_the_bit_is_the_id_of_a_user_in_the_dictionary_too(url, theirs):
    numbers = mixed(below=2**26)[: -len(TEXTS)]
    tag("texts", *TEXTS)
    bitsift("publish", "NOT texts", "push", "--redis", url)
    assert all(theirs.getbit("push", number) for number in numbers)
    assert theirs.bitcount("push") == len(numbers)


def test_an_empty_audience_clears_every_bit(url, theirs):
    tag("t", 1)
    theirs.setbit("push", 1, 1)
    bitsift("publish", "NOT t", "push", "--redis", url)
    assert theirs.get("push") == b""


def test_it_is_recorded_as_an_export_without_the_password(account):
    tag("t", 1, 2)
    bitsift("publish", "t", "push", "--redis", account("~push", "+type", "+set"))
    export = Export.objects.get()
    assert (export.query, export.format, export.count) == ("t", "redis-bitmap", 2)
    assert export.state == Export.State.DONE
    assert export.title.startswith("push (127.0.0.1:")
    assert "s3cret" not in str(Export.objects.values().get())
    assert not Hold.objects.exists()


@pytest.mark.parametrize(
    ("query", "key", "rights", "words"),
    [
        ("named", "push", "+@all", "“ann”"),
        ("nonsense", "push", "+@all", "no tag"),
        ("t", "queue", "+@all", "holds a list"),
        ("t", "", "+@all", "key is empty"),
        ("t", "bitsift:{own}:x", "+@all", "its own data"),
        ("t", "push", "+@read", "permission"),
    ],
)
def test_a_refusal_changes_and_records_nothing(theirs, account, query, key, rights, words):
    tag("t", 1)
    tag("named", "ann")
    theirs.set("push", b"old")
    theirs.rpush("queue", b"job")
    key = key.format(own=Installation.get().key)
    with pytest.raises(CommandError, match=words):
        bitsift("publish", query, key, "--redis", account("~*", rights))
    assert (theirs.get("push"), theirs.llen("queue"), theirs.dbsize()) == (b"old", 1, 2)
    assert not (Export.objects.exists() or Hold.objects.exists())


def test_it_takes_the_right_to_export(url, theirs):
    with pytest.raises(Forbidden):
        publish(Actor("o", "operator", "page"), parse("ALL"), url, "push")
    assert not theirs.exists("push")


def test_a_lost_connection_is_not_listed_as_delivered(url, theirs, monkeypatch):
    def lost(*arguments):
        raise redis.ConnectionError("Connection closed by server.")

    tag("t", 1)
    monkeypatch.setattr(redis.Redis, "set", lost)
    with pytest.raises(CommandError):
        bitsift("publish", "t", "push", "--redis", url)
    assert Export.objects.get().state == Export.State.FAILED
