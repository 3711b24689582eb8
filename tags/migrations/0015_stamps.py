"""The tables that `tags.store.stamps` reads, and the triggers that alone write them.

They have no models, so a backup, a restore and a test's reset leave them to the triggers too.
A later migration that makes SQLite rebuild a watched table must create its triggers again.
"""

from collections.abc import Mapping
from typing import Any

from django.db import migrations

# Random, so that no rollback or restore can bring a value back with another meaning. PostgreSQL
# uses one for a whole transaction, since it keeps a copy of a row for each update.
FRESH = {"sqlite": "random()", "postgresql": "hashtextextended(now()::text, txid_current())"}
DIFFERS = {"sqlite": "IS NOT", "postgresql": "IS DISTINCT FROM"}

NAMES = "UPDATE tags_catalogue_stamp SET names = {fresh} WHERE names <> {fresh};"
PARTS = "UPDATE tags_catalogue_stamp SET parts = {fresh} WHERE parts <> {fresh};"
WRITTEN = """
    INSERT INTO tags_source_stamp (target, part, stamp) VALUES (NEW.target, NEW.part, {fresh})
    ON CONFLICT (target, part) DO UPDATE SET stamp = excluded.stamp
    WHERE tags_source_stamp.stamp <> excluded.stamp;
"""
REMOVED = """
    UPDATE tags_source_stamp SET stamp = {fresh}
    WHERE target = OLD.target AND part = OLD.part AND stamp <> {fresh};
    DELETE FROM tags_source_stamp WHERE target = OLD.target AND part = OLD.part AND (
        SELECT MIN(number) FROM tags_chunk
        WHERE target = tags_source_stamp.target AND part = tags_source_stamp.part
    ) IS NULL;
"""


def altering(*columns: str) -> tuple[str, str]:
    """The event and the condition of an update that gives one of these columns another value."""
    quoted = [f'"{column}"' for column in columns]
    changed = " OR ".join(f"OLD.{column} {{differs}} NEW.{column}" for column in quoted)
    return f"UPDATE OF {', '.join(quoted)}", changed


# By name: the table, the event, the condition and the action.
TRIGGERS = {
    "target_added": ("target", "INSERT", "TRUE", NAMES),
    "target_altered": ("target", *altering("kind", "key", "holds", "group", "suppress"), NAMES),
    "target_removed": ("target", "DELETE", "OLD.key IS NOT NULL", NAMES),
    "segment_added": ("segment", "INSERT", "TRUE", NAMES),
    "segment_altered": ("segment", *altering("name", "key", "query"), NAMES),
    "segment_removed": ("segment", "DELETE", "OLD.key IS NOT NULL", NAMES),
    "choice_added": ("choice", "INSERT", "TRUE", PARTS),
    "choice_altered": ("choice", *altering("attribute_id", "key"), NAMES),
    "choice_removed": ("choice", "DELETE", "TRUE", NAMES),
    "erasure_added": ("erasure", "INSERT", "TRUE", NAMES),  # A query may hold an ID as a value.
    "chunk_added": ("chunk", "INSERT", "TRUE", WRITTEN),
    "chunk_altered": ("chunk", "UPDATE", "TRUE", WRITTEN),
    "chunk_moved": ("chunk", *altering("target", "part"), REMOVED),
    "chunk_removed": ("chunk", "DELETE", "TRUE", REMOVED),
    "part_added": ("source_stamp", "INSERT", "NEW.target > 0 AND NEW.part > 0", PARTS),
    "part_removed": ("source_stamp", "DELETE", "OLD.target > 0 AND OLD.part > 0", PARTS),
}


def create(apps: Any, editor: Any) -> None:
    vendor = editor.connection.vendor
    for sql in [
        "CREATE TABLE tags_catalogue_stamp (names bigint PRIMARY KEY, parts bigint NOT NULL)",
        "CREATE TABLE tags_source_stamp (target bigint, part bigint, stamp bigint NOT NULL,"
        " PRIMARY KEY (target, part))" + (" WITHOUT ROWID" if vendor == "sqlite" else ""),
        "INSERT INTO tags_catalogue_stamp VALUES ({fresh}, {fresh})",
        "INSERT INTO tags_source_stamp"
        " SELECT target, part, {fresh} FROM tags_chunk GROUP BY target, part",
    ]:
        editor.execute(sql.format(fresh=FRESH[vendor]), None)
    create_triggers(editor, TRIGGERS)


def create_triggers(editor: Any, triggers: Mapping[str, tuple[str, ...]]) -> None:
    vendor, statements = editor.connection.vendor, []
    for name, (table, event, condition, action) in triggers.items():
        head = (
            f"CREATE TRIGGER {name} AFTER {event} ON tags_{table} FOR EACH ROW WHEN ({condition})"
        )
        if vendor == "sqlite":
            statements.append(f"{head} BEGIN {action} END")
        else:
            statements += [
                f"CREATE FUNCTION tags_{name}() RETURNS trigger LANGUAGE plpgsql"
                f" AS $$ BEGIN {action} RETURN NULL; END $$",
                f"{head} EXECUTE FUNCTION tags_{name}()",
            ]
    for sql in statements:
        editor.execute(sql.format(fresh=FRESH[vendor], differs=DIFFERS[vendor]), None)


def drop_triggers(editor: Any, triggers: Mapping[str, tuple[str, ...]]) -> None:
    sqlite = editor.connection.vendor == "sqlite"
    for name in triggers:
        editor.execute(f"DROP TRIGGER {name}" if sqlite else f"DROP FUNCTION tags_{name} CASCADE")


def drop(apps: Any, editor: Any) -> None:
    drop_triggers(editor, TRIGGERS)
    editor.execute("DROP TABLE tags_source_stamp")
    editor.execute("DROP TABLE tags_catalogue_stamp")


class Migration(migrations.Migration):
    dependencies = [("tags", "0014_scattered_ids")]

    operations = [migrations.RunPython(create, drop)]
