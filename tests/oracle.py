"""What Bitsift should answer, worked out with plain sets and none of its machinery.

A new kind of condition needs its data here, a way to write it, and a case in `who`.
"""

import math
import operator
import unicodedata
from calendar import isleap
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from tags.query import functions, tree
from tags.query.functions.anniversaries import Anniversary
from tags.query.functions.measures import InWindow, Measure
from tags.query.functions.rankings import Top
from tags.query.functions.sequences import InSequence

_JOINS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def fold(text):
    return unicodedata.normalize("NFKC", text).casefold()


def key(name):
    return fold(name).strip()


def has_part(value, word, part):
    if word == "starts":
        return value.startswith(fold(part).lstrip())
    return value.endswith(fold(part).rstrip()) if word == "ends" else fold(part) in value


def is_plain(user_id):
    """Whether the ID is an integer below 2^32, written the one usual way."""
    digits = user_id.isascii() and user_id.isdigit()
    return digits and str(int(user_id)) == user_id and int(user_id) < 2**32


def passes(test, value, ends):
    """`ends` gives the least and the greatest thing that a value's text stands for."""
    low, high = ends(test.values[0])[0], ends(test.values[-1])[1]
    inside = low <= value <= high
    outcomes = {"<": value < low, "<=": value <= high, ">": value > high, ">=": value >= low}
    return (outcomes | {"=": inside, "BETWEEN": inside, "!=": not inside})[test.comparison]


def number_ends(text):
    return Decimal(text), Decimal(text)


def longest_streak(days):
    def run_from(day):
        return next(n for n in range(len(days) + 1) if day + timedelta(n) not in days)

    return max(map(run_from, days), default=0)


class Occurrence(NamedTuple):
    at: datetime  # In UTC.
    day: date
    timed: bool
    properties: dict  # By key, a `Decimal` or the key of a text.


def matches(query, properties):
    """Whether one occurrence passes a filter."""
    match query:
        case None | tree.Everyone():
            return True
        case tree.Not(inner):
            return not matches(inner, properties)
        case tree.Group(joiner, parts):
            return reduce(_JOINS[joiner], (matches(part, properties) for part in parts))
    value = properties.get(key(query.name))
    match query:
        case tree.IsSet(_, inverted):
            return (value is not None) != inverted
        case tree.HasValue(_, texts, inverted):
            return (value in map(Decimal if isinstance(value, Decimal) else key, texts)) != inverted
        case tree.InRange(_, test):
            return value is not None and passes(test, value, number_ends)
    return value is not None and has_part(value, query.word, query.needle)


def measured(measure, occurrences):
    """None where there is no value."""
    days = {each.day for each in occurrences}
    if measure.word in ("times", "days", "streak"):
        counts = {"times": len(occurrences), "days": len(days), "streak": longest_streak(days)}
        return counts[measure.word]
    of = key(measure.of.name)
    held = [each.properties[of] for each in occurrences if of in each.properties]
    if measure.word == "distinct":
        return len(set(held))
    total = sum(map(Fraction, held))
    if measure.word == "sum" or not held:
        return total if measure.word == "sum" else None
    return Fraction({"avg": total / len(held), "min": min(held), "max": max(held)}[measure.word])


def length_of(duration):
    return timedelta(**{f"{duration.unit}s": duration.count})


def completes(chain, steps, deadline):
    """`chain` has each occurrence so far with its event, and `steps` those to choose from."""
    if not steps:
        return True
    (event, candidates), *rest = steps
    return any(
        completes([*chain, (event, b)], rest, deadline)
        for b in candidates
        if b.at <= deadline
        and all(
            a.at < b.at or (earlier != event and a.day == b.day and not (a.timed and b.timed))
            for earlier, a in chain
        )
    )


class Oracle:
    def __init__(self):
        self.users = set()
        self.tags = {}  # Key to users.
        self.attributes = {}  # Key to each user's value.
        self.segments = {}  # Key to tree.
        self.groups = {}  # A tag's key to its group.
        self.events = {}  # Key to each user's days that are known without an occurrence.
        self.occurrences = {}  # An event's key to each `Occurrence` with its user, by its own key.
        self.ordered = {}  # A number or date attribute's key to how its values are written.
        self.today = date.today()
        self.now, self.zone = datetime.now(UTC), UTC  # Keep `today` in step with these.

    def tag(self, name, add=(), remove=()):
        """Returns how many users really gained the tag, and how many lost it."""
        old = self.tags.get(key(name), set())
        new = self.tags[key(name)] = old - set(remove) | set(add)
        self.users |= set(add)
        return len(new - old), len(old - new)

    def replace_tag(self, name, users):
        return self.tag(name, add=users, remove=self.users)

    def give(self, name, users, value):
        """None clears the attribute."""
        values = self.attributes.setdefault(key(name), {})
        self.users |= set(users)
        for user in users:
            if value is None:
                values.pop(user, None)
            else:
                values[user] = key(value) if isinstance(value, str) else value

    def happened(self, name, users, day):
        """Returns for each user whether it was their first that day."""
        self.users |= set(users)
        first, done = [], self.events.setdefault(key(name), {})
        for user in users:
            first.append(day not in done.setdefault(user, set()))
            done[user].add(day)
        return first

    def occurred(self, name, user, at, properties=(), own_key=None):
        """`at` is a day, or a moment with its zone. A key's earlier occurrence is replaced."""
        self.users.add(user)
        held = {
            key(n): key(v) if isinstance(v, str) else Decimal(v)
            for n, v in dict(properties).items()
        }
        found = self._occurrence(at)._replace(properties=held)
        self.occurrences.setdefault(key(name), {})[own_key or object()] = user, found

    def day_ends(self, text):
        if text.startswith(("today", "yesterday")):
            shift = -1 if text == "yesterday" else int(text.removeprefix("today") or 0)
            return (self.today + timedelta(shift),) * 2
        if len(text) == len("2024-03"):
            first = date.fromisoformat(f"{text}-01")
            return first, (first + timedelta(31)).replace(day=1) - timedelta(1)
        return (date.fromisoformat(text),) * 2

    def save_segment(self, name, query):
        self.segments[key(name)] = query

    def who(self, query):
        match query:
            case tree.Everyone():
                return set(self.users)
            case tree.Not(inner):
                return self.users - self.who(inner)
            case tree.Group(joiner, parts):
                return reduce(_JOINS[joiner], map(self.who, parts))
            case functions.InSegment(name):
                return self.who(self.segments[key(name)])
            case tree.HasTag(name):
                return self.users & self.tags[key(name)]
            case tree.IsSet(name, inverted):
                return self._valued(name, lambda value: True, inverted)
            case functions.AtLeast(least, parts):
                times = Counter(user for part in parts for user in self.who(part))
                return {user for user in self.users if times[user] >= least}
            case functions.Only(tags):
                wanted = {key(tag.name) for tag in tags}
                group = [tag for tag in self.groups if self.groups[tag] == self.groups[min(wanted)]]
                return {u for u in self.users if {t for t in group if u in self.tags[t]} == wanted}
            case functions.HasText(name, part):
                return self._valued(name, lambda value: has_part(value, query.word, part))
            case InWindow():
                return {user for user in self.users if self._behaved(query, user)}
            case InSequence():
                return {user for user in self.users if self._in_sequence(query, user)}
            case Top():
                return self._top(query)
            case Anniversary(name, window):
                return self._valued(name, lambda day: self._celebrated(day, window))
            case tree.InRange(name, test):
                return self._valued(name, lambda v: passes(test, v, self.ordered[key(name)]))
            case tree.HasValue(name, values, inverted) if key(name) in self.ordered:
                tests, ends = [tree.Test("=", (v,)) for v in values], self.ordered[key(name)]
                return self._valued(
                    name, lambda v: any(passes(t, v, ends) for t in tests), inverted
                )
            case tree.HasValue(name, values, inverted):
                return self._valued(name, set(map(key, values)).__contains__, inverted)
        raise TypeError(query)

    def measure(self, measure, user):
        return measured(measure, self._selected(measure, user, measure.window))

    def _occurrence(self, at):
        if isinstance(at, datetime):
            return Occurrence(at.astimezone(UTC), at.astimezone(self.zone).date(), True, {})
        return Occurrence(self._midnight(at), at, False, {})

    def _midnight(self, day):
        return datetime.combine(day, time(), self.zone).astimezone(UTC)

    def _selected(self, event, user, window=None):
        name = key(event.name)
        assert name in self.events or name in self.occurrences
        found = [each for whose, each in self.occurrences.get(name, {}).values() if whose == user]
        bare = self.events.get(name, {}).get(user, set()) - {each.day for each in found}
        found += map(self._occurrence, bare)
        return [o for o in found if matches(event.filter, o.properties) and self._in(window, o)]

    def _days(self, window):
        match window:
            case tree.LastDays(days):
                return self.today - timedelta(days - 1), self.today
            case tree.NextDays(days):
                return self.today, self.today + timedelta(days - 1)
            case tree.DayRange(start, end):
                return self.day_ends(start)[0], self.day_ends(end)[1]
        return date.min, date.max

    def _in(self, window, occurrence):
        if isinstance(window, tree.LastTime):
            return self.now - length_of(window.length) < occurrence.at <= self.now
        first, last = self._days(window)
        return first <= occurrence.day <= last

    def _behaved(self, condition, user):
        if isinstance(condition, Measure):
            if (number := self.measure(condition, user)) is None:
                return condition.test.comparison == "!="
            return passes(condition.test, number, lambda text: (Fraction(text),) * 2)
        ever = sorted(self._selected(condition, user), key=lambda each: each.at)
        asked = {"did": ever, "first": ever[:1], "latest": ever[-1:]}[condition.word]
        return any(self._in(condition.window, each) for each in asked)

    def _in_sequence(self, condition, user):
        first, within = condition.first, condition.within
        name = key(first.name)
        is_event = isinstance(first, tree.Event) and name in self.events | self.occurrences
        if is_event:
            starts = self._selected(first, user, condition.window)
        else:
            dated = [self._occurrence(d) for u, d in self.attributes[name].items() if u == user]
            starts = [each for each in dated if self._in(condition.window, each)]
        steps = [(key(e.name), self._selected(e, user)) for e in (condition.then, *condition.later)]
        for a in starts:
            deadline = a.at + length_of(within)
            if within.unit == "day" and not a.timed:
                deadline = self._midnight(a.day + length_of(within))
            followed = completes([(is_event and name, a)], steps, deadline)
            if followed if condition.followed else not followed and deadline < self.now:
                return True
        return False

    def _top(self, condition):
        by, among = condition.by, self.who(condition.among or tree.Everyone())
        if isinstance(by, Measure):
            numbers = {u: self.measure(by, u) for u in among if self._selected(by, u, by.window)}
        else:
            numbers = {user: self.attributes[key(by.name)].get(user) for user in among}
        numbers = {user: number for user, number in numbers.items() if number is not None}
        places = Fraction(condition.size.removesuffix("%"))
        places = math.ceil(places * len(numbers) / 100) if "%" in condition.size else places
        return {u for u, n in numbers.items() if sum(m > n for m in numbers.values()) < places}

    def _celebrated(self, day, window):
        first, last = self._days(window)
        leap_day = (day.month, day.day) == (2, 29)
        return any(
            first <= date(year, day.month, 28 if leap_day and not isleap(year) else day.day) <= last
            for year in range(first.year, last.year + 1)
        )

    def _valued(self, name, test, inverted=False):
        found = {user for user, value in self.attributes[key(name)].items() if test(value)}
        return self.users - found if inverted else self.users & found
