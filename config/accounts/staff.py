"""Creating accounts and resetting their passwords."""

from django.core.exceptions import ValidationError
from django.utils.crypto import get_random_string
from django.utils.translation import gettext as _

from config.accounts.models import Account
from config.errors import Conflict, NotFound, Refusal, quoted

_UNMISTAKABLE = "abcdefghjkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789"


def create(name: str, role: str, may_export: bool = False) -> str:
    """Add an account and return its generated password."""
    if Account.objects.filter(username=name).exists():
        raise Conflict(
            _("The account %s exists. For a new password, use reset-password.") % quoted(name)
        )
    account = Account(username=name, role=role, may_export=may_export)
    try:
        account.full_clean(exclude=["password"])
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from error
    return _new_password(account)


def reset_password(name: str) -> str:
    account = Account.objects.filter(username=name).first()
    if not account:
        names = ", ".join(Account.objects.values_list("username", flat=True)[:20]) or _("none")
        raise NotFound(
            _("There is no account %(name)s. Accounts: %(names)s.")
            % {"name": quoted(name), "names": names}
        )
    account.is_active = True
    return _new_password(account)


def _new_password(account: Account) -> str:
    password = get_random_string(16, _UNMISTAKABLE)
    account.set_password(password)
    account.save()
    return password
