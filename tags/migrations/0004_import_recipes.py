from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tags", "0003_snapshots_and_suppression")]

    operations = [
        migrations.CreateModel(
            name="Recipe",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("choices", models.JSONField()),
            ],
        ),
        # In SQL, since SQLite uses such an index only where a query spells it the same way.
        migrations.RunSQL(
            "CREATE INDEX identifier_folded ON tags_identifier (ltrim(lower(text), '0'))"
            " WHERE text <> ltrim(lower(text), '0')",
            "DROP INDEX identifier_folded",
        ),
    ]
