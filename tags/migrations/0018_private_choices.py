"""Any attribute can be private, and those that hold contact details become so."""

from importlib import import_module
from typing import Any

from django.db import migrations, models

from tags.attribute_types import contacts

stamps = import_module("tags.migrations.0015_stamps")
TRIGGERS = {"privacy_altered": ("target", *stamps.altering("public", "personal"), stamps.NAMES)}


def create_triggers(apps: Any, editor: Any) -> None:
    stamps.create_triggers(editor, TRIGGERS)


def drop_triggers(apps: Any, editor: Any) -> None:
    stamps.drop_triggers(editor, TRIGGERS)


def protect_contacts(apps: Any, editor: Any) -> None:
    """Deleted ones too, which an undo may bring back."""
    targets = apps.get_model("tags", "Target").objects.using(editor.connection.alias)
    for attribute in targets.filter(kind="attribute", holds__in=["choice", "number"]):
        if attribute.holds == "number":  # As an application may have sent phone numbers.
            # A value without digits rules out the names that may mean something else, as `mobile`.
            personal = contacts.kind_of(attribute.name, ["?"]) == contacts.Contact.PHONE
        else:
            values = attribute.choices.order_by("-pk").values_list("name", flat=True)
            personal = contacts.is_contact_field(attribute.name, values[: contacts.SAMPLE])
        if personal:
            targets.filter(pk=attribute.pk).update(personal=True)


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
        migrations.RunPython(protect_contacts, migrations.RunPython.noop),
    ]
