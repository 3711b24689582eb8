import json

import pytest
import redis
from django.core.management import CommandError

from connections import redis_source
from tags.history import entries
from tags.models import Change, Identifier
from tests import programs
from tests.helpers import bitsift, count, tag, who


def set_bits(client, key, *offsets):
    for offset in offsets:
        client.setbit(key, offset, 1)


def adopt(url, pattern, *flags):
    return json.loads(bitsift("adopt", pattern, "--redis", url, "--json", *flags))


def reasons(report):
    assert report["keys"] == report["taken"] + len(report["skipped"])
    return {skipped["key"]: skipped["why"] for skipped in report["skipped"]}


def test_tags_are_added_to_as_one_change_that_can_be_undone(url, theirs):
    tag("vip", 2)
    set_bits(theirs, "tag:vip", 1, 2**20, 70 * 2**20 + 3)
    set_bits(theirs, "tag:会员", 1)
    set_bits(theirs, "other", 4)
    report = adopt(url, "tag:{tag}")
    assert (report["keys"], report["taken"], report["users"], report["new_users"]) == (2, 2, 3, 3)
    assert (who("vip"), who("会员")) == (["1", "2", "1048576", "73400323"], ["1"])
    assert Change.objects.get(pk=report["change"]).action == "imported"
    bitsift("undo", report["change"])
    assert who("ALL") == who("vip") == ["2"]


def test_scattered_users_go_to_the_dictionary_once_for_all_keys(url, theirs):
    accounts = [str(number * 2**20 + 5) for number in range(1, 11)]
    set_bits(theirs, "tag:vip", *map(int, accounts[:6]))
    set_bits(theirs, "tag:paid", *map(int, accounts[4:]))
    assert adopt(url, "tag:{tag}", "--dry-run")["new_users"] == 10
    assert not Identifier.objects.exists()
    assert adopt(url, "tag:{tag}")["new_users"] == Identifier.objects.count() == 10
    assert who("vip AND paid") == accounts[4:6]
    bitsift("erase", accounts[0])
    again = adopt(url, "tag:{tag}")
    assert (again["new_users"], again["erased"]) == (0, 1)


@pytest.mark.parametrize(
    ("pattern", "key"),
    [
        ("sign:{yyyymmdd}", "sign:20240301"),
        ("sign:{YYYY-MM-DD}", "sign:2024-03-01"),
        ("sign:{yyyy}:{mm}:{dd}", "sign:2024:03:01"),
        ("sign_{yyyy-m-d}", "sign_2024-3-1"),
        ("sign:{dd.mm.yy}", "sign:01.03.24"),
        ("{{sign}}[*]{yyyy年m月d日}", "{sign}[*]2024年3月1日"),
    ],
)
def test_a_key_is_an_events_day(url, theirs, pattern, key):
    set_bits(theirs, key, 3, 8)
    adopt(url, pattern)
    assert who("did(sign, 2024-03-01)") == who("did(sign)") == ["3", "8"]


def test_a_key_is_a_users_year(url, theirs):
    set_bits(theirs, "login:7:2024", 0, 59, 365)
    set_bits(theirs, "login:a:b:2023", 59)
    set_bits(theirs, "login:8:2023", 1, 365)
    set_bits(theirs, "login:9:2023", 2**21)
    report = adopt(url, "login:{user}:{yyyy}", "--event", "visit")
    assert reasons(report) == dict.fromkeys(
        ["login:8:2023", "login:9:2023"], "It runs past bit 364, which is its last day."
    )
    for day in ("2024-01-01", "2024-02-29", "2024-12-31"):
        assert who(f"did(visit, {day})") == ["7"]
    assert who("did(visit, 2023-03-01)") == who("days(visit) = 1") == ["a:b"]
    assert who("days(visit) = 3") == ["7"]
    assert count("ALL") == 2


def test_a_key_is_a_users_month(url, theirs):
    for user in range(600):
        set_bits(theirs, f"sign:{user}:202402", user % 29)
    assert adopt(url, "sign:{user}:{yyyymm}")["taken"] == 600
    assert who("did(sign, 2024-02-29)") == [str(user) for user in range(28, 600, 29)]


def test_every_key_is_taken_or_has_a_reason(url, theirs):
    set_bits(theirs, "sign:20240301", 1)
    for key in ("sign:20240230", "sign:total", "sign:00010101", b"sign:\xff"):
        set_bits(theirs, key, 2)
    theirs.sadd("sign:20240302", 3)
    theirs.pfadd("sign:20240303", 4)
    theirs.set("sign:20240304", '{"users": 5}')
    why = reasons(adopt(url, "sign:{yyyymmdd}"))
    expected = {
        "sign:20240230": "no such date",
        "sign:total": "does not fit",
        "sign:00010101": "between 1900 and 2199",
        "sign:\\xff": "not UTF-8",
        "sign:20240302": "It is a set",
        "sign:20240303": "HyperLogLog",
        "sign:20240304": "JSON",
    }
    assert why.keys() == expected.keys()
    assert all(words in why[key] for key, words in expected.items())
    assert who("ALL") == ["1"]


def test_a_dry_run_reports_the_same_and_stores_nothing(url, theirs):
    set_bits(theirs, "login:ann:2024", 1, 2)
    theirs.sadd("login:bo:2024", 1)
    said = bitsift("adopt", "login:{user}:{yyyy}", "--redis", url, "--dry-run")
    assert "Keys: 2. Taken: 1. Skipped: 1." in said
    assert "Skipped “login:bo:2024”" in said
    dry = adopt(url, "login:{user}:{yyyy}", "--dry-run")
    assert not (Change.objects.exists() or Identifier.objects.exists())
    assert dry == adopt(url, "login:{user}:{yyyy}") | {"change": None}


def test_it_needs_only_to_read_and_records_no_password(theirs, account):
    set_bits(theirs, "tag:vip", 1, 2**21)
    adopt(account("~tag:*", "+scan", "+type", "+strlen", "+getrange"), "tag:{tag}")
    assert count("vip") == 2
    assert "tag:{tag} (127.0.0.1:" in entries.sentence(Change.objects.get())
    assert "s3cret" not in str(Change.objects.values().get())


def test_a_key_that_may_not_be_read_stops_everything(theirs, account):
    set_bits(theirs, "tag:a", 1)
    set_bits(theirs, "tag:b", 2)
    with pytest.raises(CommandError, match="permission"):
        adopt(account("~tag:a", "+@read"), "tag:{tag}")
    assert count("ALL") == 0


def test_a_key_that_goes_while_it_is_read_stops_everything(url, theirs, monkeypatch):
    set_bits(theirs, "tag:a", 1, 2**21)
    fetch = redis_source.bitmap
    monkeypatch.setattr(redis_source, "bitmap", lambda *given: theirs.flushall() and fetch(*given))
    with pytest.raises(CommandError, match="removed or shortened"):
        adopt(url, "tag:{tag}")
    assert count("ALL") == 0


@pytest.mark.parametrize(
    "template",
    [
        "redis://guest:s3cret-not@127.0.0.1:{port}",
        "redis://127.0.0.1:{port}?username=guest&password=s3cret-not",
        "redis://:s3cret@127.0.0.1:{closed}",
        "redis://guest:s3cret/x@127.0.0.1:{port}",
        "redis://guest:s3cret@127.0.0.1:{port}/first",
        "redis://guest:s3cret@127.0.0.1:{port}?colour=red",
        "guest:s3cret@127.0.0.1:{port}",
    ],
)
def test_a_url_that_fails_is_refused_without_its_password(url, account, template):
    account("~*", "+@read")
    wrong = template.format(port=url.rpartition(":")[2], closed=programs.free_port())
    with pytest.raises(CommandError, match=r"cannot be used|not a Redis URL") as refusal:
        adopt(wrong, "tag:{tag}")
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *(
            ([pattern], "does not say what its keys are")
            for pattern in ("tag:*", "{tag}{tag}", "a:{yyyy}", "a:{yyyymd}", "a:{name}", "a:{tag")
        ),
        (["tag:{tag}", "--event", "e"], "Leave out --event"),
        (["{yyyymmdd}"], "Add --event"),
        (["none:{tag}"], "No key at 127.0.0.1"),
        (["set:{tag}"], "It is a set"),
    ],
)
def test_refusals(url, theirs, arguments, words):
    theirs.sadd("set:a", 1)
    with pytest.raises(CommandError, match=words):
        adopt(url, *arguments)
    assert not Change.objects.exists()


def test_every_node_of_a_cluster_is_read_and_published_to(cluster_url):
    with redis.RedisCluster.from_url(cluster_url) as cluster:
        for number in range(10):
            set_bits(cluster, f"tag:t{number}", number, 2**21)
        assert adopt(cluster_url, "tag:{tag}")["taken"] == 10
        for key in "abcd":
            bitsift("publish", "ALL", key, "--redis", cluster_url)
            assert cluster.bitcount(key) == 11


def test_an_account_limited_to_its_keys_reads_every_node_or_none(cluster_url):
    def allow(*commands):
        rights = ("~tag:t?", "+scan", "+type", "+strlen", "+getrange", *commands)
        for node in cluster.get_primaries():
            node.redis_connection.execute_command("ACL SETUSER", "guest", "on", ">s3cret", *rights)

    url = cluster_url.replace("//", "//guest:s3cret@")
    with redis.RedisCluster.from_url(cluster_url) as cluster:
        for number in range(10):
            set_bits(cluster, f"tag:t{number}", number)
        allow()
        with pytest.raises(CommandError, match=r"no permissions.*CLUSTER SLOTS"):
            adopt(url, "tag:{tag}")
        assert count("ALL") == 0
        allow("+cluster|slots", "+command")
        assert adopt(url, "tag:{tag}")["taken"] == 10


@pytest.mark.parametrize(
    ("pattern", "user"), [("tag:{tag}", "1"), ("login:{user}:{yyyy}", "ann")], ids=["bit", "text"]
)
def test_an_erased_user_returns_only_when_asked_for(url, theirs, pattern, user):
    for key in ("tag:vip", "login:ann:2024", "login:bo:2024"):
        set_bits(theirs, key, 1, 2)
    adopt(url, pattern)
    bitsift("erase", user)
    assert adopt(url, pattern, "--dry-run")["erased"] == adopt(url, pattern)["erased"] == 1
    assert count("ALL") == 1 and not Identifier.objects.filter(text=user).exists()
    assert adopt(url, pattern, "--allow-erased")["erased"] == 0 and user in who("ALL")
