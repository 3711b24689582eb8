"""The schema. docs/architecture.md explains how the tables fit together."""

from tags.models.catalogue import Attribute, Choice, Draw, Event, Holds, Kind, Snapshot, Tag, Target
from tags.models.erasures import Erasure
from tags.models.exports import Export
from tags.models.installation import FIRST_DICTIONARY_POSITION, Installation, random_key
from tags.models.recipes import Recipe
from tags.models.segments import Definition, Segment, SegmentSize
from tags.models.storage import Blob, Change, Chunk, Hold, Pin, Receipt, Trace
from tags.models.uploads import Upload
from tags.models.users import Identifier, Tombstone, TombstoneKey, UserTotal

__all__ = [
    "FIRST_DICTIONARY_POSITION",
    "Attribute",
    "Blob",
    "Change",
    "Choice",
    "Chunk",
    "Definition",
    "Draw",
    "Erasure",
    "Event",
    "Export",
    "Hold",
    "Holds",
    "Identifier",
    "Installation",
    "Kind",
    "Pin",
    "Receipt",
    "Recipe",
    "Segment",
    "SegmentSize",
    "Snapshot",
    "Tag",
    "Target",
    "Tombstone",
    "TombstoneKey",
    "Trace",
    "Upload",
    "UserTotal",
    "random_key",
]
