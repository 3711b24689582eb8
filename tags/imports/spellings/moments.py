"""Dates, date-times and Unix times, cut into the days of a time zone."""

import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.imports.options import DateOrder
from tags.imports.rows import Mask, mask
from tags.imports.spellings import days
from tags.imports.spellings.ways import UNFIT, absent, matching, plain
from tags.query.names import name_key
from tags.query.ranges import EPOCH

_DAY_SECONDS, _QUARTER = 86_400, 900
_HOUR, _SIXTY = r"[01]?\d|2[0-3]", r"[0-5]\d"
_SECONDS = r"(?::(?:[0-5]\d|60)(?:[.,]\d+)?)?"
_LOCAL_ISO = rf"^\d{{4}}-\d\d-\d\d[t ](?:{_HOUR}):{_SIXTY}{_SECONDS}$"
_TIMED = (
    rf"^(?P<day>.+?)(?:t|,? +(?:at )?|日)(?P<before>[上下]午)? ?(?P<hour>{_HOUR})"
    rf":(?P<minute>{_SIXTY}){_SECONDS} ?(?P<after>[ap]\.?m\.?)? ?"
    r"(?P<zone>z|(?:utc|gmt)?[+-](?:0?\d|1[0-4])(?::?[0-5]\d)?|utc|gmt)?$"
)
_COMPACT = rf"^((?:19|20)\d{{6}})t?([01]\d|2[0-3])({_SIXTY})(?:{_SIXTY})?(z|[+-]\d{{4}})?$"
# Seconds, and then three more digits each for milliseconds, microseconds and nanoseconds.
_UNIX = r"^([1-9]\d{8,9})(?:\d{3}){0,3}(?:\.\d+)?$"
SERIAL = re.compile(r"[2-5]\d{4}([.,]\d+)?")  # How a spreadsheet counts the days of our time.
_OFFSET = re.compile(r"([+-])(\d\d??):?(\d\d)?$")
_HOURLY = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))(?:[01]\d|2[0-3])$"
_CHINESE_TIME = r"(\d) ?[时時点](?: ?[0-5]?\d ?分?(?: ?[0-5]?\d ?秒)?)?$"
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


def is_date_name(name: str) -> bool:
    words = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)).replace("sign up", "signup")
    return bool(_DATE_NAME.search(words)) and not _DURATION.search(words)


class Moments:
    """Some distinct cells. `days` has their ordinals, or UNFIT, in each `DateOrder`."""

    def __init__(self, cells: pa.Array, zone: ZoneInfo) -> None:
        self._texts = texts = plain(cells)
        self.blank = absent(texts)
        if matching(texts, _COMPACT).any():
            texts = pc.replace_substring_regex(texts, _COMPACT, r"\1 \2:\3\4")
        if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
            texts = pc.replace_substring_regex(texts, _CHINESE_TIME, r"\1:00")
        unix = matching(texts, _UNIX)
        # Few Unix times look like yyyymmddhh, so most of a column cannot by chance.
        if unix.any() and 2 * matching(texts, _HOURLY).sum() > unix.sum():
            texts, unix = pc.replace_substring_regex(texts, _HOURLY, r"\1"), np.zeros_like(unix)
        seconds = np.full(len(texts), UNFIT)  # From the day's midnight in UTC, where it is known.
        seconds[unix] = _unix_seconds(texts.filter(unix))
        texts = pc.if_else(unix, "1970-01-01", texts)
        texts = pc.if_else(
            matching(texts, _LOCAL_ISO), pc.utf8_slice_codeunits(texts, 0, 10), texts
        )
        if (timed := matching(texts, _TIMED)).any():
            parts = pc.extract_regex(texts.filter(timed), _TIMED)
            texts = pc.replace_with_mask(texts, timed, parts.field("day"))
            seconds[timed] = _utc_seconds(parts)
        encoded, year = texts.dictionary_encode(), datetime.now(zone).year
        written = [days.ordinals(text[:60], year) for text in encoded.dictionary.to_pylist()]
        orders = np.array(written, np.int64).reshape(-1, len(DateOrder)).T
        codes = encoded.indices.to_numpy()
        alike = (orders == orders[0]).all()
        local = [_local(order[codes], seconds, zone) for order in orders[: 1 if alike else None]]
        self.days = {way: local[0 if alike else at] for at, way in enumerate(DateOrder.values)}

    def like_numbers(self) -> Mask:
        """Those that may as well be amounts, phone numbers or versions."""
        return matching(self._texts, rf"^(\d+(\.\d+)?|{_VERSION})$")


def _unix_seconds(texts: pa.Array) -> Integers:
    return pc.cast(pc.replace_substring_regex(texts, _UNIX, r"\1"), pa.int64()).to_numpy()


def _utc_seconds(parts: pa.StructArray) -> Integers:
    hour, minute = (pc.cast(parts.field(f), pa.int64()).to_numpy() for f in ("hour", "minute"))
    half = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "")
    hour = np.where(mask(pc.equal(half, "")), hour, hour % 12 + 12 * matching(half, "p|下"))
    zones = parts.field("zone").dictionary_encode()
    ahead = np.array([_minutes_ahead(zone) for zone in zones.dictionary.to_pylist()])
    seconds = (hour * 60 + minute - ahead[zones.indices.to_numpy()]) * 60
    return np.where(mask(pc.equal(parts.field("zone"), "")), UNFIT, seconds)


def _minutes_ahead(zone: str) -> int:
    if not (found := _OFFSET.search(zone)):
        return 0
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0))


def _local(written: Integers, seconds: Integers, zone: ZoneInfo) -> Integers:
    """A time without an offset is local already. The zone is asked once for each quarter hour."""
    # The calendar's two ends stand for "never", and have no day beside them to move to.
    moving = (seconds != UNFIT) & (written > 3) & (written < date.max.toordinal() - 3)
    instants = (written[moving] - EPOCH) * _DAY_SECONDS + seconds[moving]
    quarters, which = np.unique(instants // _QUARTER, return_inverse=True)
    epoch = datetime.fromtimestamp(0, UTC)
    starts = (epoch + timedelta(seconds=quarter * _QUARTER) for quarter in quarters.tolist())
    local = np.array([start.astimezone(zone).toordinal() for start in starts], np.int64)
    written[moving] = local[which]
    return written
