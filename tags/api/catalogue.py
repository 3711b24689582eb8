"""Routes for tags, attributes and segments."""

from ninja import Router
from pydantic import BaseModel, Field, StrictBool

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from tags.api.idempotency import WriteRequest, grouped, once
from tags.api.shapes import Body, Ids, Name
from tags.catalogue import conversions, privacy, suppression, tagging, targets
from tags.models import Kind, Segment
from tags.query import tree
from tags.segments import audiences, ownership, saved, wording
from tags.store.catalogue import parse
from tags.users import contact_signs

router = Router(tags=["Tags and segments"])


class MembersEdit(Body):
    add: Ids = []
    remove: Ids = []


class MembersEdited(BaseModel):
    added: int
    removed: int
    change: int | None


@router.post("/tags/{escaped:tag}/members", auth=Bearer(Right.FEED), response=MembersEdited)
@grouped
def edit_members(request: WriteRequest, tag: str, body: MembersEdit) -> MembersEdited:
    """Add users to a tag and remove others. The answer counts those who really changed."""
    owners = contact_signs.also_opting_out(tag, body.add)
    outcome = tagging.edit_members(
        request.auth, tag, body.add, body.remove, also=owners, began=request.began
    )
    [effect] = outcome.effects
    return MembersEdited(added=effect.added, removed=effect.removed, change=outcome.change)


class Deleted(BaseModel):
    change: int | None


@router.delete("/tags/{escaped:tag}", auth=Bearer(Right.EDIT), response=Deleted)
@once
def delete_tag(request: ApiRequest, tag: str) -> Deleted:
    """Delete a tag. Refused with 409 while a segment uses it."""
    return Deleted(change=targets.delete(request.auth, targets.named(Kind.TAG, tag)).change)


class TagEdit(Body):
    suppress: StrictBool
    channels: list[Name] = Field([], max_length=100, description="It then binds only these.")


class TagShown(BaseModel):
    name: str
    suppress: bool
    channels: list[str] | None = Field(None, description="Left out if it binds them all.")
    count: int


@router.patch("/tags/{escaped:tag}", auth=Bearer(Right.ADMIN), response=TagShown, exclude_none=True)
@once
def patch_tag(request: ApiRequest, tag: str, body: TagEdit) -> TagShown:
    """A suppressing tag's users are left out of every export, and of `/members`."""
    found = targets.named(Kind.TAG, tag)
    marked = suppression.mark(request.auth, found, body.suppress, body.channels)
    size = audiences.count(tree.HasTag(marked.name))
    only = [each.name for each in marked.channels.all()] or None
    return TagShown(name=marked.name, suppress=marked.suppress, channels=only, count=size)


class AttributeEdit(Body):
    private: StrictBool


class AttributeShown(BaseModel):
    name: str
    private: bool
    change: int | None


@router.patch("/attributes/{escaped:name}", auth=Bearer(Right.ADMIN), response=AttributeShown)
@once
def patch_attribute(request: ApiRequest, name: str, body: AttributeEdit) -> AttributeShown:
    """Viewers and apps neither see a private attribute's values nor write conditions on it."""
    marked, change = privacy.mark(request.auth, targets.named(Kind.ATTRIBUTE, name), body.private)
    return AttributeShown(name=marked.name, private=marked.is_private, change=change)


class Conversion(Body):
    to: str = Field(description="`tag`, `choice`, `text`, `number` or `date`")
    drop: StrictBool = Field(False, description="Drop the values that do not fit.")
    fill: StrictBool = Field(False, description="Give users without the tag no or 0.")


class Converted(BaseModel):
    change: int


def _converted(request: ApiRequest, kind: str, name: str, body: Conversion) -> Converted:
    wish = conversions.Wish(body.to, body.fill, body.drop)
    return Converted(change=conversions.convert(request.auth, targets.named(kind, name), wish)[1])


@router.post("/attributes/{escaped:name}/convert", auth=Bearer(Right.EDIT), response=Converted)
@once
def convert_attribute(request: ApiRequest, name: str, body: Conversion) -> Converted:
    """Convert an attribute to another kind. Segments keep their users, or it is refused."""
    return _converted(request, Kind.ATTRIBUTE, name, body)


@router.post("/tags/{escaped:tag}/convert", auth=Bearer(Right.EDIT), response=Converted)
@once
def convert_tag(request: ApiRequest, tag: str, body: Conversion) -> Converted:
    """Convert a tag to an attribute. Segments keep their users, or it is refused."""
    return _converted(request, Kind.TAG, tag, body)


class SegmentQuery(Body):
    query: str
    revision: int | None = Field(None, description="If given, 409 unless it is still this one.")


class SavedSegment(BaseModel):
    name: str
    query: str
    count: int
    revision: int
    owner: str
    locked: bool
    archived: bool


def _counted(request: ApiRequest, segment: Segment) -> SavedSegment:
    size = audiences.count(parse(segment.query))
    query = wording.query_of(segment, request.auth.can(Right.PRIVATE))
    return SavedSegment.model_validate(vars(segment) | {"query": query, "count": size})


@router.put("/segments/{escaped:name}", auth=Bearer(Right.EDIT), response=SavedSegment)
@once
def put_segment(request: ApiRequest, name: str, body: SegmentQuery) -> SavedSegment:
    """Save a query under a name."""
    return _counted(request, saved.put(request.auth, name, body.query, body.revision))


@router.get("/segments/{escaped:name}", auth=Bearer(Right.COUNT), response=SavedSegment)
def get_segment(request: ApiRequest, name: str) -> SavedSegment:
    """A segment's query and its present count."""
    return _counted(request, saved.named(name))


class SegmentEdit(Body):
    owner: Name | None = Field(None, description="The name of an account or a token.")
    locked: StrictBool | None = None
    archived: StrictBool | None = None


@router.patch("/segments/{escaped:name}", auth=Bearer(Right.EDIT), response=SavedSegment)
@once
def patch_segment(request: ApiRequest, name: str, body: SegmentEdit) -> SavedSegment:
    """Only its owner or an admin changes a locked segment, or one that a locked segment uses."""
    return _counted(request, ownership.change(request.auth, saved.named(name), **dict(body)))


@router.delete("/segments/{escaped:name}", auth=Bearer(Right.EDIT), response=Deleted)
@once
def delete_segment(request: ApiRequest, name: str) -> Deleted:
    """Delete a segment. Refused with 409 while another uses it."""
    return Deleted(change=saved.delete(request.auth, saved.named(name)))
