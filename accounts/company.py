"""The accounts of those who sign in with their company's provider."""

import re
from collections.abc import Collection
from itertools import chain, count

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from accounts import audit, staff
from accounts.models import Account, Token, account_key
from accounts.roles import Actor, Role, Via
from core.commands import system_user
from core.errors import Forbidden

_GRANTS = {  # By the word in the setting, from the highest.
    "admin": (Role.ADMIN, False),
    "exporter": (Role.OPERATOR, True),
    "operator": (Role.OPERATOR, False),
    "viewer": (Role.VIEWER, False),
}


def admit(issuer: str, subject: str, name: str, groups: Collection[str], address: str) -> Account:
    """With the role that their groups give them now. `name` is only a wish, for a new account."""
    assert settings.BITSIFT_OIDC
    given = {word for group, word in settings.BITSIFT_OIDC.roles if group in groups}
    grant = next((_GRANTS[word] for word in _GRANTS if word in given), None)
    with transaction.atomic():
        # It also makes two first sign-ins at once take turns.
        list(Account.objects.select_for_update().filter(role=Role.ADMIN).order_by("pk"))
        account = Account.objects.filter(issuer=issuer, subject=subject).first()
        if grant and (not account or account.is_active):
            account = account or Account(issuer=issuer, subject=subject, username=_free(name))
            _grant(account, *grant)
            audit.record(account.actor, "signed_in_by_company", address=address)
            return account
        if account:
            account.set_unusable_password()  # A new one ends every session.
            account.save(update_fields=["password"])
            if not grant:  # Their deliveries rest on their role.
                _grant(account, Role.VIEWER, False)
        actor = account.actor if account else Actor(_tidy(name), Role.VIEWER, Via.PAGE)
        audit.record(actor, "deactivated_turned_away" if grant else "no_group", address=address)
    if grant:
        raise Forbidden(_("Your account here is deactivated. Ask an admin to reactivate it."))
    raise Forbidden(_("You are in no group that may use Bitsift. Ask to be added to one."))


def _grant(account: Account, role: str, may_export: bool) -> None:
    new, was, could_export = account.pk is None, account.role, account.may_export
    account.role, account.may_export = role, may_export
    if new:
        account.set_unusable_password()
    account.save()
    by = Actor(account.issuer[:150], Role.ADMIN, Via.PAGE)
    staff.record_grant(by, account, None if new else was, could_export)


def _tidy(name: str) -> str:
    return re.sub(r"[^\w.@+-]+", "-", Account.normalize_username(name))[:140].strip("-") or "staff"


def _free(name: str) -> str:
    """Nobody else's, since the history and a segment's owner go by name."""
    others = [*Account.objects.values_list("username"), *Token.objects.values_list("name")]
    taken = {account_key(other) for (other,) in (*others, (system_user(),), ("Bitsift",))}
    wishes = chain([wish := _tidy(name)], (f"{wish}-{number}" for number in count(2)))
    return next(each for each in wishes if account_key(each) not in taken)
