"""Events keep their occurrences. The days stored so far are known without any: they are bare."""

from importlib import import_module
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

stamps = import_module("tags.migrations.0015_stamps")
TRIGGERS = {
    f"property_{name}": ("property", event, condition, stamps.NAMES)
    for name, (event, condition) in {
        "added": ("INSERT", "TRUE"),
        "altered": stamps.altering("key", "holds", "personal", "public", "deleted"),
        "removed": ("DELETE", "TRUE"),
    }.items()
} | {"event_expired": ("target", *stamps.altering("expired_day"), stamps.NAMES)}
WEEK, BARE = 10_000_000, 40_000_000  # As in `tags.bitmaps.periods`.
OF_EVENTS = "target IN (SELECT id FROM tags_target WHERE kind = 'event')"


def create(apps: Any, editor: Any) -> None:
    stamps.create_triggers(editor, TRIGGERS)
    editor.execute(
        "CREATE TABLE tags_keyplace (space bigint NOT NULL, hash bigint NOT NULL,"
        " place bigint NOT NULL, PRIMARY KEY (space, hash, place))"
        + (" WITHOUT ROWID" if editor.connection.vendor == "sqlite" else "")
    )


def drop(apps: Any, editor: Any) -> None:
    stamps.drop_triggers(editor, TRIGGERS)
    editor.execute("DROP TABLE tags_keyplace")


def added(name: str, kind: str, field: models.Field) -> migrations.RunSQL:
    """`AddField` may rebuild SQLite's table, without its triggers."""
    return migrations.RunSQL(
        f"ALTER TABLE tags_target ADD COLUMN {name} {kind} NULL",
        f"ALTER TABLE tags_target DROP COLUMN {name}",
        state_operations=[migrations.AddField("target", name, field)],
    )


def serial() -> models.Field:
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("tags", "0019_column_fields"), ("accounts", "0002_audit_log")]

    operations = [
        added("key_space", "bigint", models.BigIntegerField(null=True)),
        added("detail_days", "integer", models.IntegerField(null=True)),
        added("expired_day", "integer", models.IntegerField(null=True)),
        migrations.CreateModel(
            "Identified",
            [
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("times", models.BinaryField()),
                ("messages", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            "MessageCount",
            [
                ("id", serial()),
                ("day", models.DateField()),
                ("fate", models.CharField(max_length=30)),
                ("subject", models.TextField()),
                ("skipped", models.BooleanField()),
                ("count", models.BigIntegerField()),
                ("last_at", models.DateTimeField()),
                (
                    "token",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="message_counts",
                        to="accounts.token",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("token", "day", "fate", "subject"), name="message_count_once"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            "Property",
            [
                ("id", serial()),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField()),
                ("holds", models.CharField(max_length=10)),
                ("personal", models.BooleanField(default=False)),
                ("public", models.BooleanField(default=False)),
                ("deleted", models.BooleanField(default=False)),
                ("created_in", models.BigIntegerField(null=True)),
                (
                    "event",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="properties",
                        to="tags.target",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("event", "key"), name="property_name")
                ]
            },
        ),
        migrations.SeparateDatabaseAndState(
            [migrations.RunPython(create, drop)],
            [
                migrations.CreateModel(
                    "KeyPlace",
                    [
                        (
                            "pk",
                            models.CompositePrimaryKey(
                                "space",
                                "hash",
                                "place",
                                blank=True,
                                editable=False,
                                primary_key=True,
                                serialize=False,
                            ),
                        ),
                        ("space", models.BigIntegerField()),
                        ("hash", models.BigIntegerField()),
                        ("place", models.BigIntegerField()),
                    ],
                )
            ],
        ),
        migrations.RunSQL(
            [
                "INSERT INTO tags_chunk (target, part, number, digest, size, span)"
                f" SELECT target, part + {BARE}, number, digest, size, span FROM tags_chunk"
                f" WHERE part > 0 AND part < {WEEK} AND {OF_EVENTS}",
                f"UPDATE tags_trace SET part = part + {BARE} WHERE part > 0 AND {OF_EVENTS}",
                f"UPDATE tags_trace SET part = part - {BARE} WHERE part < 0 AND {OF_EVENTS}",
            ],
            [
                f"DELETE FROM tags_chunk WHERE part > {BARE} AND {OF_EVENTS}",
                f"DELETE FROM tags_trace WHERE abs(part) > {BARE + WEEK} AND {OF_EVENTS}",
                f"UPDATE tags_trace SET part = part - {BARE} WHERE part > 0 AND {OF_EVENTS}",
                f"UPDATE tags_trace SET part = part + {BARE} WHERE part < 0 AND {OF_EVENTS}",
            ],
        ),
    ]
