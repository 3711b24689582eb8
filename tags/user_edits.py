"""Editing one user by hand, from a page that may be out of date.

Unlike `users.edit`, nothing here creates a user, and a new name waits for a confirmation.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, NotFound, Refusal, quoted
from tags import users, values
from tags.models import Attribute, Holds, Kind, Tag, Target
from tags.query.names import name_key
from tags.store import changes, names
from tags.store.lock import writing


class Unconfirmed(Conflict):
    """The edit is made when it is sent again with `about` as its `confirmed`."""

    def __init__(
        self,
        about: Literal["tag", "attribute", "value", "lifting"],
        question: str,
        target: Target | None = None,
    ) -> None:
        super().__init__(question)
        self.about, self.target = about, target


def add_tag(actor: Actor, user_id: str, name: str, confirmed: str = "") -> None:
    name = names.clean_name(name)
    with _editing(user_id) as user:
        tag = Tag.objects.filter(key=name_key(name)).first()
        if not tag and confirmed != "tag":
            raise Unconfirmed("tag", _("There is no tag %s. Create it?") % quoted(name))
        if tag not in user.tags:
            users.edit(actor, [users.Edit(user.id, add_tags=[name])])


def remove_tag(actor: Actor, user_id: str, pk: int, confirmed: str = "") -> None:
    with _editing(user_id) as user:
        tag = _living(Kind.TAG, pk)
        if tag not in user.tags:
            return
        if changes.guard_suppression(actor, [tag.pk]) and confirmed != "lifting":
            question = _("%s keeps this user out of every export. Take them out of it?")
            raise Unconfirmed("lifting", question % quoted(tag.name), tag)
        users.edit(actor, [users.Edit(user.id, remove_tags=[tag.name])])


def set_value(actor: Actor, user_id: str, pk: int, text: str, confirmed: str = "") -> None:
    with _editing(user_id) as user:
        attribute = _living(Kind.ATTRIBUTE, pk)
        if attribute.holds != Holds.CHOICE:
            text = values.shown(attribute.holds, values.read(attribute.holds, text))
        elif not names.find_choices(pk, [name_key(_choice(text))]) and confirmed != "value":
            said = {"attribute": quoted(attribute.name), "value": quoted(text)}
            question = _("%(attribute)s has no value %(value)s. Create it?") % said
            raise Unconfirmed("value", question, attribute)
        if (pk, name_key(text)) not in [(a.pk, name_key(had)) for a, had in user.attributes]:
            users.edit(actor, [users.Edit(user.id, attributes={attribute.name: text})])


def set_value_by_name(actor: Actor, user_id: str, name: str, text: str, holds: str = "") -> None:
    """An attribute that does not exist is created only if `holds` says of which kind."""
    name, text = names.clean_name(name), _choice(text)
    with _editing(user_id) as user:
        if attribute := Attribute.objects.filter(key=name_key(name)).first():
            set_value(actor, user_id, attribute.pk, text)
        elif holds:
            users.edit(actor, [users.Edit(user.id, attributes={name: text})], new_holds=holds)
        else:
            said = {"attribute": quoted(name), "value": quoted(text)}
            question = _("There is no attribute %(attribute)s. Create it with the value %(value)s?")
            raise Unconfirmed("attribute", question % said)


def clear_value(actor: Actor, user_id: str, pk: int) -> None:
    with _editing(user_id) as user:
        attribute = _living(Kind.ATTRIBUTE, pk)
        if attribute in dict(user.attributes):
            users.edit(actor, [users.Edit(user.id, attributes={attribute.name: None})])


def likely_kind(text: str) -> str:
    """A number that would lose a leading zero or a plus sign is a code, so a choice."""
    with suppress(Refusal):
        if values.shown(Holds.DATE, values.read(Holds.DATE, text)) == text:
            return Holds.DATE
    with suppress(Refusal):
        if text.startswith(values.shown(Holds.NUMBER, values.read(Holds.NUMBER, text))):
            return Holds.NUMBER
    return Holds.CHOICE


@contextmanager
def _editing(user_id: str) -> Iterator[users.Profile]:
    """The user as they are, with no erasure, retirement or rename possible until the end."""
    with writing():
        yield users.profile(user_id)


def _living(kind: str, pk: int) -> Target:
    target = Target.objects.filter(kind=kind, pk=pk).first()
    if not target:
        raise NotFound(_("There is nothing here. It may have been deleted."))
    if target.converted and not target.key:
        raise Conflict(_("%s has been converted, so nothing was changed.") % quoted(target.name))
    if not target.key:
        raise NotFound(_("%s has been deleted.") % quoted(target.name))
    return target


def _choice(text: str) -> str:
    if not name_key(text):
        raise Refusal(_("The value is empty. Fill it in, or clear it with ×."))
    return names.clean_name(text)
