"""The schema. docs/architecture.md explains how the tables fit together."""

from tags.models.catalogue import (
    Attribute,
    Channel,
    Choice,
    Draw,
    Event,
    Kind,
    Snapshot,
    Tag,
    Target,
)
from tags.models.events import KeyPlace, Property
from tags.models.exports import Export
from tags.models.imports import ColumnTag, Recipe, Upload
from tags.models.installation import FIRST_DICTIONARY_POSITION, Installation, random_key
from tags.models.segments import Definition, Segment, SegmentColumn, SegmentSize
from tags.models.storage import Blob, Change, Chunk, Hold, Pin, Receipt, Trace
from tags.models.tracking import Identified, MessageCount
from tags.models.users import (
    BEING_ERASED,
    Erasure,
    Identifier,
    IdRange,
    Tombstone,
    TombstoneKey,
    Twin,
    UserTotal,
)
