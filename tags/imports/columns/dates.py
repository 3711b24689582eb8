"""Columns of dates, date-times and Unix times, cut into days: an attribute's, or a log's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from heapq import merge
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.attribute_types.date import DATE
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Bits, Integers
from tags.bitmaps.planes import Numbers
from tags.events.occurrences import last_day
from tags.formats.source import Problem
from tags.formats.table import Batch, Mask, mask, unwrapped
from tags.imports import remedies
from tags.imports.columns.attributes import VotingColumn
from tags.imports.columns.base import Fault, Heading, ImportContext, Owners, Written, rows_holding
from tags.imports.columns.cells import (
    BLANK,
    UNFIT,
    Names,
    absent,
    grouped,
    matching,
    pairs,
    plain,
    without_nulls,
)
from tags.imports.options import DateOrder
from tags.query.names import name_key
from tags.query.ranges import EPOCH
from tags.store.drafts import Draft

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
_GLANCE = 200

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
_DAY_BITS = 20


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
        seconds[unix] = pc.replace_substring_regex(texts.filter(unix), _UNIX, r"\1").cast("int64")
        texts = pc.if_else(unix, "1970-01-01", texts)
        texts = pc.if_else(
            matching(texts, _LOCAL_ISO), pc.utf8_slice_codeunits(texts, 0, 10), texts
        )
        if (timed := matching(texts, _TIMED)).any():
            parts = pc.extract_regex(texts.filter(timed), _TIMED)
            texts = pc.replace_with_mask(texts, timed, parts.field("day"))
            seconds[timed] = _utc_seconds(parts)
        encoded, year = texts.dictionary_encode(), datetime.now(zone).year
        written = [_ordinals(text[:60], year) for text in encoded.dictionary.to_pylist()]
        orders = np.array(written, np.int64).reshape(-1, len(DateOrder)).T
        codes = encoded.indices.to_numpy()
        alike = (orders == orders[0]).all()
        local = [_local(order[codes], seconds, zone) for order in orders[: 1 if alike else None]]
        self.days = {way: local[0 if alike else at] for at, way in enumerate(DateOrder.values)}

    def unconvincing(self, name: str) -> Mask:
        """Those that may as well be amounts, phone numbers or versions, in a column so named."""
        return matching(self._texts, rf"^(\d+(\.\d+)?|{_VERSION})$") & (not is_date_name(name))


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


class DateColumn(VotingColumn):
    kind = holds = DATE.name
    option, ways, typed_way = "date_order", DateOrder.values, DateOrder.YMD.value
    possible = True

    def see(self, batch: Batch) -> None:
        cells = batch.cells(self.index)
        if self.guessed and self._plainly_not(cells.distinct[:_GLANCE]):
            self.possible = False
            return
        moments = Moments(cells.distinct, self.context.zone)
        self.weigh(batch, cells, moments.days, moments.blank, moments.unconvincing(self.name))

    def _plainly_not(self, some: pa.Array) -> bool:
        """Reading many different cells as dates is slow, so a column with none is left early."""
        if self.tally.fitting or len(some) < _GLANCE:
            return False
        moments = Moments(some, self.context.zone)
        convincing = ~moments.unconvincing(self.name)
        return all((days[convincing] == UNFIT).all() for days in moments.days.values())

    def settle(self, decimal_marks: Sequence[str]) -> str:
        if doubt := self.vote.doubt():
            days = Moments(pa.array([doubt[1]]), self.context.zone).days
            readings = sorted({int(days[way][0]) for way in self.vote.leaders} - {UNFIT})
            cause = _(
                "On %(place)s: Nothing in the column %(name)s shows which day %(value)s is:"
                " %(days)s."
            )
            details = {"place": doubt[0], "name": quoted(self.name), "value": quoted(doubt[1])}
            details["days"] = _(" or ").join(map(self.shown, readings))
            raise Problem(cause % details, remedies.DATE_ORDER)
        self.misfit = _("In the column %(name)s, %(value)s is not a date.")
        way = ""
        if self.options.date_order or any(self.vote.against.values()):
            way = str(DateOrder(self.vote.leaders[0]).label)
            self.misfit += " " + _("The column is read as “%s”.") % way
        if any(map(SERIAL.fullmatch, self.heading.sample)):
            self.misfit += " " + _("In the spreadsheet, format the column as dates.")
        return way

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        moments = Moments(cells.distinct, self.context.zone)
        self.fields = [moments.days[self.vote.leaders[0]][cells.codes]]
        self.filled = ~moments.blank[cells.codes]
        return self.misfits(batch, self.filled & (self.fields[0] == UNFIT))

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        draft.measure(self.into, self.holds, positions, Numbers.scaled(fields[0] - EPOCH))

    def shown(self, *fields: int) -> str:
        return date.fromordinal(fields[0]).isoformat()


class Log(DateColumn):
    """Who did what, and when. Reads the date column, and the event column if there is one."""

    guessed = False

    def __init__(self, heading: Heading, event_column: int | None, context: ImportContext) -> None:
        super().__init__(heading, context)
        self._event_column = event_column
        self._events = Names(self.options.event_column)
        self._last_day = last_day()

    def check(self, batch: Batch) -> Iterable[Fault]:
        super().check(batch)
        days = self.fields[0]
        outside = (days != UNFIT) & ((days < periods.FIRST_DAY) | (days > periods.LAST_DAY))
        far = _("The day %s is not between 1900 and 2199. Check its year.")
        ahead = _("The day %s is more than two days in the future. Check the clock or the year.")
        faults = merge(
            self.misfits(batch, days == UNFIT),
            self._wrong_days(batch, outside, far),
            self._wrong_days(batch, days > self._last_day, ahead),
            self._check_events(batch),
            key=lambda fault: fault.row,
        )
        return (fault._replace(column="") for fault in faults)

    def _wrong_days(self, batch: Batch, rows: Mask, reason: str) -> Iterator[Fault]:
        for row in np.flatnonzero(rows).tolist():
            yield Fault(row, reason % quoted(batch.text(self.index, row)))

    def _check_events(self, batch: Batch) -> Iterable[Fault]:
        if self._event_column is None:
            self._labels = self._events.labels([self.options.event or ""])[0].repeat(len(batch))
            return ()
        cells = batch.cells(self._event_column)
        labels, reasons = self._events.labels(without_nulls(cells.distinct).to_pylist())
        self._labels = labels[cells.codes]
        blanks = np.flatnonzero(labels == BLANK).tolist()
        unnamed = _("The column %s names no event.") % quoted(self.options.event_column)
        return rows_holding(cells.codes, dict.fromkeys(blanks, unnamed) | reasons)

    def take(self, owners: Owners) -> None:
        what = self._labels << _DAY_BITS | self.fields[0]
        self.ledger.add(owners.positions[owners.order], what[owners.order])

    def write(self, draft: Draft) -> Written:
        days: set[int] = set()
        for positions, what in self.ledger.ranges():
            distinct, labels = np.unique(what, return_inverse=True)
            for label, users in grouped(pairs(labels, positions)).items():
                event, day = divmod(int(distinct[label]), 1 << _DAY_BITS)
                draft.happened(self._events.spellings[event], day, _compact(users))
                days.add(day)
            self.context.progress(1)
        if not days:
            return Written()
        span = {"first": self.shown(min(days)), "last": self.shown(max(days))}
        span["zone"] = self.context.zone.key
        return Written(days=_("%(first)s to %(last)s, in %(zone)s") % span)


def _compact(users: Bitmap) -> Bitmap:
    """A log has many days, and few users on each."""
    return Bitmap(
        (number, Bits(bits.as_roaring()) if len(bits) < SPAN // 32 else bits)
        for number, bits in users.chunks.items()
    )


def mostly_dates(cells: list[str], name: str, zone: ZoneInfo) -> bool:
    """Whether a sample of the column of this name could say when."""
    moments = Moments(unwrapped(pa.array(cells, pa.string())), zone)
    telling = ~moments.unconvincing(name)
    most = max(int(((days != UNFIT) & telling).sum()) for days in moments.days.values())
    return 2 * most > (~moments.blank).sum()
