from django.db import migrations, models


def added(name: str, column: str, field: models.Field) -> migrations.RunSQL:
    """`AddField` would rebuild SQLite's table, without its triggers."""
    return migrations.RunSQL(
        f"ALTER TABLE tags_segment ADD COLUMN {name} {column} NOT NULL",
        f"ALTER TABLE tags_segment DROP COLUMN {name}",
        state_operations=[migrations.AddField("segment", name, field)],
    )


def flag(name: str) -> migrations.RunSQL:
    field: models.Field = models.BooleanField(db_default=False, default=False, verbose_name=name)
    return added(name, "boolean DEFAULT false", field)


class Migration(migrations.Migration):
    dependencies = [("tags", "0022_gift_event")]

    operations = [
        migrations.AlterModelOptions(
            "export", {"verbose_name": "export", "verbose_name_plural": "exports"}
        ),
        migrations.AlterModelOptions(
            "segment",
            {"ordering": ["key"], "verbose_name": "segment", "verbose_name_plural": "segments"},
        ),
        flag("archived"),
        flag("locked"),
        added(
            "owner",
            "varchar(150) DEFAULT ''",
            models.CharField(db_default="", default="", max_length=150, verbose_name="owner"),
        ),
        migrations.RunSQL(  # Whoever saved it first.
            "UPDATE tags_segment SET owner = COALESCE((SELECT saved_by FROM tags_definition"
            " WHERE segment_id = tags_segment.id ORDER BY id LIMIT 1), updated_by)",
            migrations.RunSQL.noop,
        ),
    ]
