"""Which attributes are kept from viewers and applications."""

from django.db.models import QuerySet

from accounts import audit
from accounts.roles import Actor, Right
from tags import changes
from tags.catalogue import targets
from tags.models import Attribute, Target
from tags.models.catalogue import private
from tags.store.catalogue import private_refusal
from tags.store.lock import writing


def readable(sees_private: bool) -> QuerySet[Attribute]:
    """The attributes whose values may be shown."""
    return Attribute.objects.all() if sees_private else Attribute.objects.exclude(private())


def require_readable(attribute: Target, sees_private: bool) -> None:
    if attribute.is_private and not sees_private:
        raise private_refusal(attribute.name)


def mark(actor: Actor, attribute: Target, hidden: bool) -> tuple[Target, int | None]:
    """The attribute as it now is, and the change's number if there was one."""
    actor.require(Right.ADMIN)
    with writing():
        attribute = targets.current(attribute)
        if attribute.is_private == hidden:
            return attribute, None
        attribute.personal, attribute.public = True, not hidden
        attribute.save(update_fields=["personal", "public"])
        action = "made_private" if hidden else "made_public"
        audit.record(actor, action, name=attribute.name, users=attribute.size)
        details = {"name": attribute.name, "target": attribute.pk}
        return attribute, changes.record(actor, action, attribute.size, **details).pk
