from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from config.accounts.models import Account, Token

admin.site.unregister(Group)  # Roles take the place of groups.


@admin.register(Account)
class AccountAdmin(UserAdmin):
    list_display = ["username", "role", "may_export", "is_active", "last_login"]
    list_filter = ["role"]
    search_fields = ["username"]
    filter_horizontal = []
    fieldsets = [(None, {"fields": ["username", "password", "role", "may_export", "is_active"]})]
    add_fieldsets = (
        (None, {"fields": ("username", "role", "may_export", "password1", "password2")}),
    )


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):
    list_display = ["name", "prefix", "role", "may_export", "last_used_at", "revoked_at"]
    fields = ["name", "prefix", "role", "may_export", "created_at", "last_used_at", "revoked_at"]
    readonly_fields = ["name", "prefix", "created_at", "last_used_at", "revoked_at"]
    actions = ["revoke"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # `bitsift token` makes them, and shows each once.

    @admin.action(description=_("Revoke selected tokens"))
    def revoke(self, request: HttpRequest, queryset: QuerySet[Token]) -> None:
        queryset.filter(revoked_at=None).update(revoked_at=timezone.now())
