"""A choice can be private too, and what is private is among the things that names mean."""

from importlib import import_module
from typing import Any

from django.db import migrations, models

stamps = import_module("tags.migrations.0015_stamps")
TRIGGERS = {"privacy_altered": ("target", *stamps.altering("public", "personal"), stamps.NAMES)}


def create_triggers(apps: Any, editor: Any) -> None:
    stamps.create_triggers(editor, TRIGGERS)


def drop_triggers(apps: Any, editor: Any) -> None:
    stamps.drop_triggers(editor, TRIGGERS)


class Migration(migrations.Migration):
    dependencies = [("tags", "0017_columns")]

    operations = [
        migrations.RunSQL(  # `AddField` would rebuild SQLite's table, without its triggers.
            'ALTER TABLE tags_target ADD COLUMN "personal" boolean NOT NULL DEFAULT FALSE',
            'ALTER TABLE tags_target DROP COLUMN "personal"',
            state_operations=[
                migrations.AddField(
                    "target", "personal", models.BooleanField(db_default=False, default=False)
                )
            ],
        ),
        migrations.RunPython(create_triggers, drop_triggers),
    ]
