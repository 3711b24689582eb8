"""A toy attribute type, whole in this module: hours and minutes, stored as a number of minutes."""

import re

from core.errors import Refusal, quoted
from tags.attribute_types.base import OrderedType
from tags.bitmaps.planes import UNIT
from tags.query import ranges, tree
from tags.query.errors import QueryError


class Durations(ranges.Numbers):
    first_test = tree.Test(tree.Comparison.AT_LEAST, ("0:00",))

    def edges(self, test, today, position):
        try:
            return DURATION.read(test.values[0]), DURATION.read(test.values[-1])
        except Refusal as refusal:
            raise QueryError("%(why)s", position, why=refusal) from None


class DurationType(OrderedType):
    name = label = "duration"
    scale = Durations()

    def read(self, text):
        if found := re.fullmatch(r"([0-9]{1,6}):([0-5][0-9])", text.strip()):
            return (60 * int(found[1]) + int(found[2])) * UNIT
        raise Refusal(f"{quoted(text)} is not a duration. Write it like 1:30.")

    def show(self, value):
        return "{}:{:02}".format(*divmod(value // UNIT, 60))

    def as_number(self, text):
        return str(self.read(text) // UNIT)


DURATION = DurationType()
