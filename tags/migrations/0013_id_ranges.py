from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0012_erased_lookalikes"),
    ]

    operations = [
        migrations.CreateModel(
            name="IdRange",
            fields=[
                ("number", models.IntegerField(primary_key=True, serialize=False)),
                ("direct", models.BooleanField()),
                ("listed", models.BigIntegerField(default=0)),
            ],
        ),
        # Until now every integer below 2^32 was its own position.
        migrations.RunSQL(
            "INSERT INTO tags_idrange (number, direct, listed) SELECT number, TRUE, 0 FROM"
            " (SELECT number FROM tags_chunk UNION SELECT number FROM tags_trace) used"
            " WHERE number BETWEEN 1 AND 4095",
            migrations.RunSQL.noop,
        ),
    ]
