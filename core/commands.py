"""The base of every `bitsift` command."""

import getpass
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.core.management.sql import emit_post_migrate_signal
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.dispatch import Signal
from django.utils.translation import gettext as _
from filelock import FileLock

from core.errors import Refusal

starting = Signal()  # A command is about to run on an up-to-date database.


def prepare_database() -> None:
    try:
        connection.ensure_connection()
    except (DatabaseError, ImproperlyConfigured, UnicodeError) as error:
        cause = _("The database cannot be opened: %s. Check DATABASE_URL and the database.")
        raise Refusal(cause % " ".join(str(error).split()).rstrip(".")) from None
    with FileLock(settings.DATA_DIR / "migrate.lock"):
        if migrate(connection):
            emit_post_migrate_signal(0, False, connection.alias)


def migrate(database: Any) -> bool:
    """Whether there was anything to do. What a newer version has migrated is refused."""
    executor = MigrationExecutor(database)
    loader = executor.loader
    ours = {app for app, _name in loader.disk_migrations}
    if any(app in ours for app, _name in loader.applied_migrations.keys() - loader.disk_migrations):
        raise Refusal(_("This data is from a newer Bitsift. Upgrade to that version to open it."))
    if plan := executor.migration_plan(loader.graph.leaf_nodes()):
        executor.migrate(loader.graph.leaf_nodes(), plan)
    return bool(plan)


class BitsiftCommand(BaseCommand):
    """Migrates when needed, and turns a refusal into a message and a non-zero exit."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            prepare_database()
            starting.send(sender=type(self))
            return super().execute(*args, **options)
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except KeyboardInterrupt:
            sys.exit(130)
        except (Refusal, OSError) as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(_("The database cannot be used: %s") % error) from error

    def note(self, text: str) -> None:
        """Say something that is not the result."""
        self.stderr.write(text, style_func=str)

    def progress(self) -> Callable[[float], None]:
        """Shows a share done, from 0 to 1, on a terminal."""

        def show(share: float) -> None:
            if self.stderr.isatty():
                self.stderr.write(f"{share:4.0%}", style_func=str, ending="\r")

        return show


def end_with_parent() -> None:
    """The server holds our standard input open for as long as it lives, however it ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "command"
