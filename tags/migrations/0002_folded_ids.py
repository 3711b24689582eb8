from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("tags", "0001_initial")]

    operations = [
        # In SQL, since SQLite uses such an index only where a query spells it the same way.
        # A later migration that makes SQLite rebuild the table must create it again.
        migrations.RunSQL(
            "CREATE INDEX identifier_folded ON tags_identifier (ltrim(lower(text), '0'))"
            " WHERE text <> ltrim(lower(text), '0')",
            "DROP INDEX identifier_folded",
        ),
    ]
