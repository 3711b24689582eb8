from typing import Any

from django.contrib.auth.management.commands import changepassword

from accounts import audit
from accounts.roles import Actor
from core.commands import prepare_database, system_user


class Command(changepassword.Command):
    """Django's own command, which would otherwise leave nothing in the audit log."""

    def handle(self, *args: Any, **options: Any) -> Any:
        prepare_database()
        said = super().handle(*args, **options)
        name = options["username"] or system_user()
        audit.record(Actor.at_shell(), "password_changed", name=name)
        return said
