"""The query language's functions. A new one is a module here, and an entry in this table."""

from tags.query import spec
from tags.query.functions.anniversaries import Anniversary
from tags.query.functions.combinations import AtLeast, Only
from tags.query.functions.events import Days, Did, First, Latest, Streak
from tags.query.functions.measures import Avg, Distinct, Max, Min, Sum, Times
from tags.query.functions.rankings import Top
from tags.query.functions.saved import InHoldout, InSegment, InSnapshot
from tags.query.functions.sequences import FollowedBy, NotFollowedBy
from tags.query.functions.texts import Contains, Ends, HasText, Starts

# Those that other code builds for itself.
__all__ = ["AtLeast", "Did", "First", "HasText", "InHoldout", "InSegment", "InSnapshot", "Streak"]

FUNCTIONS = spec.table(
    InSegment,
    InSnapshot,
    InHoldout,
    Did,
    First,
    Latest,
    Days,
    Streak,
    Times,
    Sum,
    Distinct,
    Avg,
    Min,
    Max,
    FollowedBy,
    NotFollowedBy,
    Top,
    Anniversary,
    Contains,
    Starts,
    Ends,
    AtLeast,
    Only,
)
