"""Adding and changing accounts. Without `by`, the actor is whoever is at the shell."""

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from accounts import audit, throttle
from accounts.models import Account, Token, named_among
from accounts.roles import Actor, Role
from core.errors import Conflict, NotFound, Refusal, quoted

_UNMISTAKABLE = "abcdefghjkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"


def create(name: str, role: str, may_export: bool = False, *, by: Actor | None = None) -> str:
    """Add an account and return its generated password."""
    by = by or Actor.at_shell()
    name = Account.normalize_username(name)  # As the sign-in form does.
    account = Account(username=name, role=role, may_export=may_export and role == Role.OPERATOR)
    _validate(account)
    password = _generate_password(account)
    try:
        with transaction.atomic():
            account.save()
            record_grant(by, account, None)
    except IntegrityError:
        raise Conflict(
            _("The account %s exists. For a new password, use reset-password.") % quoted(name),
            field="name",
        ) from None
    return password


def change(name: str, role: str, may_export: bool, *, by: Actor) -> None:
    with transaction.atomic():
        account = _locked(name, keeping_an_admin=role != Role.ADMIN)
        refuse_company(account)
        was, could_export = account.role, account.may_export
        account.role, account.may_export = role, may_export and role == Role.OPERATOR
        _validate(account)
        account.save(update_fields=["role", "may_export"])
        record_grant(by, account, was, could_export)


def record_grant(by: Actor, account: Account, was: str | None, could_export: bool = False) -> None:
    """In the audit log, whatever differs from the role that it had. A new account had none."""
    name, role, may_export = account.username, account.role, account.may_export
    if was is None:
        audit.record(by, "account_added", name=name, role=role)
    elif role != was:
        audit.record(by, "role_changed", name=name, was=was, role=role)
    if role == Role.OPERATOR and may_export != could_export:
        audit.record(by, "export_allowed" if may_export else "export_disallowed", name=name)


def deactivate(name: str, *, by: Actor) -> None:
    """It is signed out at once. Only a new password brings it back, so no old session returns."""
    with transaction.atomic():
        account = _locked(name, keeping_an_admin=True)
        if account.is_active:
            account.is_active = False
            if account.issuer:
                account.set_unusable_password()
            account.save(update_fields=["is_active", "password"])
            audit.record(by, "account_deactivated", name=name)


def reset_password(name: str, *, by: Actor | None = None) -> str:
    """Also signs the account out, reactivates it and lifts any lock on signing in."""
    by = by or Actor.at_shell()
    hashed = Account()
    password = _generate_password(hashed)  # Hashing is slow, so it comes before the lock.
    with transaction.atomic():
        refuse_company(account := _locked(name))
        name = account.username
        if not account.is_active:
            audit.record(by, "account_reactivated", name=name)
        account.password, account.is_active = hashed.password, True
        account.save(update_fields=["password", "is_active"])
        throttle.lift(name)
        audit.record(by, "password_reset", name=name)
    return password


def reactivate(account: Account, *, by: Actor) -> None:
    """A company account, which needs no password."""
    with transaction.atomic():
        if Account.objects.filter(pk=account.pk, is_active=False).update(is_active=True):
            audit.record(by, "account_reactivated", name=account.username)


def refuse_company(account: Account) -> None:
    if account.issuer:
        said = _("%s uses company sign-in. Their password and their groups are changed there.")
        raise Conflict(said % quoted(account.username))


def editors() -> list[str]:
    """The names of the accounts and tokens that may edit."""
    roles = Role.OPERATOR, Role.ADMIN
    accounts = Account.objects.filter(role__in=roles, is_active=True).values_list("username")
    tokens = Token.objects.filter(role__in=roles, revoked_at=None).values_list("name")
    return list(dict.fromkeys(name for (name,) in (*sorted(accounts), *sorted(tokens))))


def save_password(account: Account, *, by: Actor) -> None:
    """Store the password that has been set on `account`, and nothing else of it."""
    with transaction.atomic():
        account.save(update_fields=["password"])
        audit.record(by, "password_changed", name=account.username)


def _locked(name: str, *, keeping_an_admin: bool = False) -> Account:
    # Every admin's row is locked, or two of them could remove each other at the same moment.
    rows = Account.objects.select_for_update().order_by("pk")
    # One must be local, to get in while the company's provider is down.
    admins = list(rows.filter(role=Role.ADMIN, is_active=True, issuer=""))
    account = named_among(rows, name)
    if not account:
        names = ", ".join(Account.objects.values_list("username", flat=True)[:20]) or _("none")
        raise NotFound(
            _("There is no account %(name)s. Accounts: %(names)s.")
            % {"name": quoted(name), "names": names}
        )
    if keeping_an_admin and admins == [account]:
        raise Conflict(
            _("%s is the only active admin with a password. Make another one first.") % quoted(name)
        )
    return account


def _validate(account: Account) -> None:
    try:
        account.full_clean(
            exclude=["password", "key"], validate_unique=False, validate_constraints=False
        )
    except ValidationError as error:
        field = "name" if "username" in error.message_dict else ""
        raise Refusal(" ".join(error.messages), field=field) from error


def _generate_password(account: Account) -> str:
    password = get_random_string(16, _UNMISTAKABLE)
    account.set_password(password)
    return password
