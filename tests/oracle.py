"""What Bitsift should answer, worked out with plain sets and none of its machinery.

A new kind of condition needs its data here, a way to write it, and a case in `who`.
"""

import operator
import unicodedata
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce

from tags.query import functions, tree
from tags.query.functions.events import OnEvent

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


class Oracle:
    def __init__(self):
        self.users = set()
        self.tags = {}  # Key to users.
        self.attributes = {}  # Key to each user's value.
        self.segments = {}  # Key to tree.
        self.groups = {}  # A tag's key to its group.
        self.events = {}  # Key to each user's days.
        self.ordered = {}  # A number or date attribute's key to how its values are written.
        self.today = date.today()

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
            case OnEvent(name):
                done = self.events[key(name)]
                return {u for u in self.users if self._behaved(query, done.get(u, set()))}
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

    def _behaved(self, condition, days):
        first, last = date.min, date.max
        if isinstance(window := condition.window, tree.LastDays):
            first, last = self.today - timedelta(window.days - 1), self.today
        elif window:
            first, last = self.day_ends(window.start)[0], self.day_ends(window.end)[1]
        inside = {day for day in days if first <= day <= last}
        match condition:
            case functions.Did():
                return bool(inside)
            case functions.First():
                return bool(days) and min(days) in inside
            case functions.Latest():
                return bool(days) and max(days) in inside
            case functions.Days(test=test):
                return passes(test, len(inside), number_ends)
        return passes(condition.test, longest_streak(inside), number_ends)

    def _valued(self, name, test, inverted=False):
        found = {user for user, value in self.attributes[key(name)].items() if test(value)}
        return self.users - found if inverted else self.users & found
