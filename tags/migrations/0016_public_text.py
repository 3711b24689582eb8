"""The column is added in plain SQL. `AddField` would rebuild SQLite's table, without triggers."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tags", "0015_stamps")]

    operations = [
        migrations.RunSQL(
            'ALTER TABLE tags_target ADD COLUMN "public" boolean NOT NULL DEFAULT FALSE',
            'ALTER TABLE tags_target DROP COLUMN "public"',
            state_operations=[
                migrations.AddField(
                    "target", "public", models.BooleanField(db_default=False, default=False)
                )
            ],
        )
    ]
