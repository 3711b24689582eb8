"""Reading cells as days and times, however they are spelled."""

import re
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.formats.table import Mask, mask, unwrapped
from tags.imports.columns import clocks
from tags.imports.columns.cells import UNFIT, absent, matching, plain
from tags.imports.columns.clocks import DAY, MINUTE
from tags.imports.options import DateOrder
from tags.query.names import name_key
from tags.query.ranges import EPOCH

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(星期|周).\)?$")
_DAY, _MONTH = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?"
_UNAMBIGUOUS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4}) ?[-/.年년] ?(?P<m>\d\d?) ?[-/.月월] ?(?P<d>\d\d?) ?[.日号일]?",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_DAY}\.?[-/ ]?(?:of )?{_MONTH},?[-/ ]?(?P<y>\d{{4}}|\d\d)",
        rf"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<y>\d{{4}}|\d\d)",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]
_IN_SOME_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
YEARS_AHEAD = 10  # A year of two digits is the latest that is at most this far off.

_HOUR, _SIXTY = r"[01]?\d|2[0-3]", r"[0-5]\d"
CLOCK = (
    rf"(?P<before>[上下]午)? ?(?P<hour>{_HOUR}):(?P<minute>{_SIXTY})"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,3})\d*)?)? ?(?P<after>[ap]\.?m\.?)? ?"
    r"(?P<zone>z|(?:utc|gmt)?[+-](?:0?\d|1[0-4])(?::?[0-5]\d)?|utc|gmt)?$"
)
_TIMED = rf"^(?P<day>.+?)(?:t|,? +(?:at )?|日){CLOCK}"
_COMPACT = rf"^((?:19|20)\d{{6}})t?([01]\d|2[0-3])({_SIXTY})({_SIXTY})?(z|[+-]\d{{4}})?$"
# Seconds, and then three more digits each for milliseconds, microseconds and nanoseconds.
_UNIX = r"^(?P<seconds>[1-9]\d{8,9})(?P<finer>(?:\d{3}){0,3})(?:\.(?P<fraction>\d+))?$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(?P<fraction>\.\d+)?)?(?P<zone>[Z+-].*)?)?")
_OFFSET = re.compile(r"([+-])(\d\d??):?(\d\d)?$")
_HOURLY = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))([01]\d|2[0-3])$"
_CHINESE_TIME = r"(\d) ?[时時点](?: ?([0-5]?\d) ?分?(?: ?([0-5]?\d) ?秒)?)?$"
_VERSION = r"(\d\.\d+|\d+\.\d)\.\d\d"
# It is a name's last word that says what it is: "signup date", but not "signup bonus".
_DATE_NAME = re.compile(
    r"^(date|datum|fecha)\b|(\b(time|day|dob|ts|dt|ds|at|on|when|since|until|birth|birthday"
    r"|created|updated|modified|joined|sign ?up|registered|registration|expir(y|es|ed|ation)"
    r"|(last|first) ?(seen|login|active|visit)|seen|epoch|unix|yyyymmdd(hh)?"
    r"|(date|created?|updated?|event|start|end|login|log|reg|register|signup|add|pay|order|unix)time)"
    r"|(?<!\bup)(?<!candi)(?<!man)(?<!vali)date|datum|timestamp|日|日期|时间|时间戳)"
    r"( (utc|gmt|local|[mun]?s(ecs?)?|(milli|micro|nano)?(s|seconds)|key|\d+))* ?$"
)
_DURATION = re.compile(
    r"\b(total|avg|average|per|life|play|watch|screen|up|wait|load|response|elapsed|online)"
    r" (\w+ )?(time|day)\b|(在线|游戏|停留|观看|使用|累计)时间"
)
_UTC_NAME = re.compile(r"\b(utc|gmt)\b(?! ?\d)")  # But not "UTC+8".


def is_date_name(name: str) -> bool:
    words = _words(name).replace("sign up", "signup")
    return bool(_DATE_NAME.search(words)) and not _DURATION.search(words)


def says_utc(name: str) -> bool:
    return bool(_UTC_NAME.search(_words(name)))


def _words(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name))


class Readings(NamedTuple):
    """Cells as they are written."""

    days: dict[str, Integers]  # Ordinals, or UNFIT, in each `DateOrder`.
    clock: Integers  # Milliseconds from that day's midnight: in UTC where `zoned`, or else local.
    timed: Mask
    zoned: Mask
    blank: Mask


class Moments:
    """Some cells. `days` has their local days, as ordinals or UNFIT, in each `DateOrder`."""

    def __init__(self, cells: pa.Array, zone: ZoneInfo, read: Readings | None = None) -> None:
        self._cells, self._zone = cells, zone
        self._read = read or _standard(cells) or _spelled(plain(cells), datetime.now(zone).year)
        self.blank, self.timed = self._read.blank, self._read.timed

    @classmethod
    def if_standard(cls, cells: pa.Array, zone: ZoneInfo) -> Self | None:
        """ISO and Unix times are read so quickly that their repeats are not worth finding."""
        return cls(cells, zone, read) if (read := _standard(cells)) else None

    def in_utc(self) -> Self:
        """The same, where times that name no zone are in UTC. A bare day stays that day."""
        read = self._read._replace(zoned=self._read.zoned | self.timed)
        return type(self)(self._cells, self._zone, read)

    @cached_property
    def days(self) -> dict[str, Integers]:
        different = {id(written): written for written in self._read.days.values()}
        local = {key: self._local_days(written) for key, written in different.items()}
        return {way: local[id(written)] for way, written in self._read.days.items()}

    def _local_days(self, written: Integers) -> Integers:
        if not (moving := self._read.zoned & _is_near(written)).any():
            return written
        days = written.copy()
        days[moving] = clocks.to_local(self._counted(written)[moving], self._zone) // DAY + EPOCH
        return days

    def instants(self, way: str) -> Integers:
        """Milliseconds since 1970. They mean nothing for the cells that are no days."""
        return self._moved(way, ~self._read.zoned, clocks.to_utc)

    def local_times(self, way: str) -> Integers:
        """The same, as a local clock shows them."""
        return self._moved(way, self._read.zoned, clocks.to_local)

    def _moved(self, way: str, rows: Mask, move: clocks.Move) -> Integers:
        counted = self._counted(written := self._read.days[way])
        if (rows := rows & _is_near(written)).all():
            return move(counted, self._zone)
        counted[rows] = move(counted[rows], self._zone)
        return counted

    def _counted(self, written: Integers) -> Integers:
        return (np.maximum(written, 1) - EPOCH) * DAY + self._read.clock

    def unconvincing(self, name: str) -> Mask:
        """Those that may as well be amounts, phone numbers or versions, in a column so named."""
        if is_date_name(name):
            return np.zeros(len(self._cells), np.bool_)
        return matching(plain(self._cells), rf"^(\d+(\.\d+)?|{_VERSION})$")


def _is_near(days: Integers) -> Mask:
    """The calendar's two ends stand for "never", and have no day beside them to move to."""
    return (days > 3) & (days < date.max.toordinal() - 3)


def _standard(cells: pa.Array) -> Readings | None:
    """If all the filled ones are ISO times, or all Unix times, of the same sort as the first."""
    lengths = pc.binary_length(cells).to_numpy()
    if (blank := lengths == 0).all():
        return None
    first = cells[int(blank.argmin())].as_py()
    if blank.any():
        cells, lengths = pc.if_else(blank, first, cells), np.where(blank, len(first), lengths)
    if iso := _ISO.fullmatch(first):
        counted, timed, zoned = _from_iso(cells, iso, lengths), lengths > 10, bool(iso["zone"])
    else:
        counted, timed, zoned = _from_unix(cells, first, lengths), ~blank, True
    if counted is None:
        return None
    days = counted // DAY
    clock = counted - days * DAY
    days += EPOCH
    days[blank | (days < 1) | (days > date.max.toordinal())] = UNFIT
    ways = dict.fromkeys(DateOrder.values, days)
    return Readings(ways, clock, timed, np.full(len(cells), zoned), blank)


def _from_iso(cells: pa.Array, first: re.Match[str], lengths: Integers) -> Integers | None:
    unit, finer = ("ns", 10**6) if len(first["fraction"] or "") > 7 else ("us", 10**3)
    if ((lengths > 10) & (lengths < 16)).any():  # Arrow would take an hour alone.
        return None
    try:
        times = cells.cast(pa.timestamp(unit, "UTC" if first["zone"] else None))
    except pa.ArrowInvalid:
        return None
    return times.view(pa.int64()).to_numpy() // finer


def _from_unix(cells: pa.Array, first: str, lengths: Integers) -> Integers | None:
    if len(first) not in (10, 13, 16) or (lengths != len(first)).any():
        return None
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return None
    numbers = cells.cast(pa.int64()).to_numpy()
    counted = numbers * 1000 if len(first) == 10 else numbers // 10 ** (len(first) - 13)
    # From 1900000000 on, they may be hours of a day.
    return counted if counted.min() >= 10**12 and counted.max() < 19 * 10**11 else None


def _spelled(texts: pa.Array, this_year: int) -> Readings:
    blank, texts = absent(texts), _with_colons(texts)
    clock, zoned = np.zeros(len(texts), np.int64), matching(texts, _UNIX)
    if zoned.any():
        parts = pc.extract_regex(texts.filter(zoned), _UNIX)
        finer = pc.binary_join_element_wise(parts.field("finer"), parts.field("fraction"), "")
        clock[zoned] = _integers(parts.field("seconds")) * 1000 + _thousandths(finer)
        texts = pc.if_else(zoned, "1970-01-01", texts)
    if (timed := matching(texts, _TIMED)).any():
        parts = pc.extract_regex(texts.filter(timed), _TIMED)
        texts = pc.replace_with_mask(texts, timed, parts.field("day"))
        clock[timed], zoned[timed] = _clock(parts), mask(pc.not_equal(parts.field("zone"), ""))
    encoded = texts.dictionary_encode()
    written = [_ordinals(text[:60], this_year) for text in encoded.dictionary.to_pylist()]
    orders, codes = np.array(written, np.int64).reshape(-1, len(DateOrder)).T, encoded.indices
    alike = (orders == orders[0]).all()
    days = [order[codes.to_numpy()] for order in orders[: 1 if alike else None]]
    ways = {way: days[0 if alike else at] for at, way in enumerate(DateOrder.values)}
    return Readings(ways, clock, timed | zoned, zoned, blank)


def _with_colons(texts: pa.Array) -> pa.Array:
    """With 20240425103000, 2024042510 and 9时30分 as a day and a time are usually written."""
    padded = texts
    if matching(texts, _COMPACT).any():
        padded = pc.replace_substring_regex(padded, _COMPACT, r"\1 \2:\3:00\4\5")
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        padded = pc.replace_substring_regex(padded, _CHINESE_TIME, r"\1:00\2:00\3")
    if padded is not texts:
        tidy = pc.replace_substring_regex(padded, r":0*(\d\d)", r":\1")
        texts = pc.if_else(pc.equal(padded, texts), texts, tidy)
    # Few Unix times look like yyyymmddhh, so most of a column cannot by chance.
    if (hourly := matching(texts, _HOURLY).sum()) and 2 * hourly > matching(texts, _UNIX).sum():
        texts = pc.replace_substring_regex(texts, _HOURLY, r"\1 \2:00")
        return pc.if_else(matching(texts, _UNIX), "?", texts)
    return texts


def _clock(parts: pa.StructArray) -> Integers:
    hour, minute, second = (_integers(parts.field(each)) for each in ("hour", "minute", "second"))
    half = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    hour = np.where(mask(pc.equal(half, "")), hour, hour % 12 + 12 * matching(half, "p|下"))
    zones = parts.field("zone").dictionary_encode()
    ahead = np.array([_minutes_ahead(zone) for zone in zones.dictionary.to_pylist()])
    within = second * 1000 + _thousandths(parts.field("fraction"))
    minutes = hour * 60 + minute - ahead[zones.indices.to_numpy()]
    return minutes * MINUTE + np.minimum(within, MINUTE - 1)  # A leap second stays in its minute.


def _integers(digits: pa.Array) -> Integers:
    return pc.ascii_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()


def _thousandths(decimals: pa.Array) -> Integers:
    return _integers(pc.ascii_rpad(pc.utf8_slice_codeunits(decimals, 0, 3), 3, "0"))


def _minutes_ahead(zone: str) -> int:
    if not (found := _OFFSET.search(zone)):
        return 0
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0))


@lru_cache(maxsize=100_000)
def _ordinals(text: str, this_year: int) -> tuple[int, ...]:
    """The day that this lower-case text is in each `DateOrder`, or UNFIT."""
    text = _WEEKDAY.sub("", text)
    for pattern in _UNAMBIGUOUS:
        if found := pattern.fullmatch(text):
            return (_ordinal(found["y"], found["m"], found["d"], this_year),) * len(DateOrder)
    if not (found := _IN_SOME_ORDER.fullmatch(text)):
        return (UNFIT,) * len(DateOrder)
    first, between, second, third = found.groups()
    year_may_lead = len(first) == len(third) and between != "."
    return (
        _ordinal(third, second, first, this_year),
        _ordinal(third, first, second, this_year),
        _ordinal(first, second, third, this_year) if year_may_lead else UNFIT,
    )


def _ordinal(year: str, month: str, day: str, this_year: int) -> int:
    latest = this_year + YEARS_AHEAD
    full_year = int(year) if len(year) > 2 else latest - (latest - int(year)) % 100
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    try:
        return date(full_year, next(named, 0) or int(month), int(day)).toordinal()
    except ValueError:
        return UNFIT


def mostly_dates(cells: list[str], name: str, zone: ZoneInfo) -> bool:
    """Whether a sample of the column of this name could say when."""
    moments = Moments(unwrapped(pa.array(cells, pa.string())), zone)
    telling = ~moments.unconvincing(name)
    most = max(int(((days != UNFIT) & telling).sum()) for days in moments.days.values())
    return 2 * most > (~moments.blank).sum()
