import unicodedata
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.roles import STAFF_ROLES, Actor, Right, Role, Via
from core.stored_data import StoredData


def account_key(name: str) -> str:
    """What two names must share to be one name."""
    return unicodedata.normalize("NFKC", name).casefold()


def named_among(rows: "models.QuerySet[Account]", name: str) -> "Account | None":
    """Two of an earlier version may differ only in case. Then one has no `key`."""
    return rows.filter(username=name).first() or rows.filter(key=account_key(name)).first()


class Accounts(BaseUserManager["Account"]):
    def named(self, name: str) -> "Account | None":
        return named_among(self.all(), name)

    def get_by_natural_key(self, username: str | None) -> "Account":
        if account := self.named(username or ""):
            return account
        raise self.model.DoesNotExist


class Account(AbstractBaseUser):
    """A member of staff who signs in."""

    username = models.CharField(
        _("name"), max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    role = models.CharField(
        _("role"),
        max_length=10,
        choices=[(role.value, role.label) for role in STAFF_ROLES],
        default=Role.VIEWER,
    )
    may_export = models.BooleanField(
        _("may export"), default=False, help_text=_("For operators. Admins always may.")
    )
    is_active = models.BooleanField(_("active"), default=True)
    key = models.TextField(null=True, unique=True, editable=False)  # noqa: DJ001 (see above)
    # Who they are to the company's provider. Both are empty for a local account.
    issuer = models.TextField(blank=True, default="")
    subject = models.CharField(max_length=255, blank=True, default="")

    objects = Accounts()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"],
                condition=~models.Q(issuer=""),
                name="company_identity",
            )
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self._state.adding:
            self.key = account_key(self.username)
        super().save(*args, **kwargs)

    def check_password(self, raw_password: str) -> bool:
        """A password would let someone in after their company has shut them out."""
        return super().check_password(raw_password) and not self.issuer

    @property
    def actor(self) -> Actor:
        return Actor(self.username, self.role, Via.PAGE, self.may_export)

    # Django's admin site asks these three. It is open to admins alone.
    @property
    def is_staff(self) -> bool:
        return self.is_active and self.actor.can(Right.ADMIN)

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Token(models.Model):
    """An API credential. Only its digest is kept, and a prefix to recognise it by."""

    name = models.CharField(_("name"), max_length=150)
    role = models.CharField(_("role"), max_length=10, choices=Role)
    may_export = models.BooleanField(_("may export"), default=False)
    known_names = models.BooleanField(default=False)  # See `Actor`.
    prefix = models.CharField(_("starts with"), max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    last_used_at = models.DateTimeField(_("last used"), null=True)
    revoked_at = models.DateTimeField(_("revoked"), null=True)

    def __str__(self) -> str:
        return self.name


class AuditEntry(models.Model):
    """One line of the audit log. It names its actor in words, so it outlives any account."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150, blank=True)
    via = models.CharField(max_length=10, choices=Via)
    action = models.CharField(max_length=30, db_index=True)
    details = models.JSONField(default=dict)
    words = models.TextField()  # The line as it reads, case-folded, for searching.


class Staff(StoredData):
    backed_up = (Account, Token, AuditEntry)
