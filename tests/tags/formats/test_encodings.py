import sys

import pytest

from tests.helpers import who


@pytest.mark.parametrize("plain_rows", [0, 60_000])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "Москва Казань Самара"),
        ("koi8-r", "Москва Казань"),
        ("cp932", "東京 大阪 名古屋 髙崎①"),
        ("cp949", "서울 부산 대구"),
        ("cp1250", "Łódź Kraków Wrocław"),
        ("cp1250", "Příbram Plzeň Brno"),
        ("big5", "台北 高雄 台中"),
        ("gbk", "男 女"),
        ("gbk", "高 中 低"),
        ("gb18030", "北京 上海 𠮷田"),
        ("cp1252", "Liège Málaga Tromsø Logroño"),
        ("cp1252", "£-plan Genève"),
        ("utf-16", "北京 上海"),
        ("utf-16-be", "北京 Zürich"),
        ("utf-32", "北京 Zürich"),
    ],
)
def test_the_letters_are_read_right(load, encoding, words, plain_rows):
    rows = "".join(f"{n},{word}\n" for n, word in enumerate(words.split()))
    load(("id,city\n" + "1000,Month-to-month\n" * plain_rows + rows).encode(encoding))
    for n, word in enumerate(words.split()):
        assert who(f'city = "{word}"') == [str(n)]


@pytest.mark.parametrize(
    ("zone", "encoding", "word"),
    [
        ("Asia/Shanghai", "gbk", "金卡"),
        ("Asia/Shanghai", "cp1252", "Zürich"),
        ("Asia/Shanghai", "cp1251", "Москва Казань Самара Новосибирск"),
        ("Asia/Seoul", "cp949", "남"),
        ("Europe/Moscow", "cp1251", "нет"),
        ("Europe/Warsaw", "cp1250", "Gdańsk"),
        ("Europe/Paris", "cp1250", "Łódź Wrocław"),
    ],
)
def test_the_time_zone_settles_only_a_word_or_two(load, settings, zone, encoding, word):
    settings.BITSIFT_TIME_ZONE = zone
    load(f"id,city\n1,{word}\n".encode(encoding))
    assert who(f'city = "{word}"') == ["1"]


def test_a_stray_byte_does_not_garble_a_utf8_file(refused):
    assert "line 4" in refused("id,city\n1,北京\n2,Zürich\n".encode() + b"3,Gen\xe8ve\n")


def test_yes_and_no_alone_in_gbk(load):
    load("id,vip\n1,是\n2,否\n".encode("gbk"))
    assert who("vip") == ["1"]


def test_pounds_alone_in_a_western_file(load):
    load("id,spend\n1,£5\n2,£7.50\n".encode("cp1252"))
    assert who("spend = 7.5") == ["2"]


def test_without_the_detector_the_encoding_is_asked_for(load, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardetng_py", None)
    assert "--encoding" in refused("id,city\n1,Zürich\n".encode("cp1252"))
    load("id,city\n1,Zürich\n")
    assert who("city = Zürich") == ["1"]
