"""What Bitsift should answer, worked out with plain sets and none of its machinery.

A new kind of condition needs its data here, a way to write it, and a case in `who`.
"""

import operator
import unicodedata
from functools import reduce

from tags.query import tree

_JOINS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def key(name):
    return unicodedata.normalize("NFKC", name).casefold().strip()


def is_plain(user_id):
    """Whether the ID is an integer below 2^32, written the one usual way."""
    digits = user_id.isascii() and user_id.isdigit()
    return digits and str(int(user_id)) == user_id and int(user_id) < 2**32


class Oracle:
    def __init__(self):
        self.users = set()
        self.tags = {}  # Key to users.
        self.attributes = {}  # Key to each user's value.
        self.segments = {}  # Key to tree.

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
                values[user] = key(value)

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
            case tree.InSegment(name):
                return self.who(self.segments[key(name)])
            case tree.HasTag(name):
                return self.users & self.tags[key(name)]
            case tree.IsSet(name, inverted):
                return self._valued(name, lambda value: True, inverted)
            case tree.HasValue(name, values, inverted):
                return self._valued(name, set(map(key, values)).__contains__, inverted)
        raise TypeError(query)

    def _valued(self, name, test, inverted=False):
        found = {user for user, value in self.attributes[key(name)].items() if test(value)}
        return self.users - found if inverted else self.users & found
