from typing import Any

from django.db import migrations, models


def make_own_events(apps: Any, editor: Any) -> None:
    targets, properties = (
        apps.get_model("tags", name).objects.using(editor.connection.alias)
        for name in ("Target", "Property")
    )
    for name in ("bitsift_sent", "bitsift_held_out"):
        event, _new = targets.get_or_create(kind="event", key=name, defaults={"name": name})
        for key in ("delivery", "channel", "variant"):
            properties.get_or_create(event=event, key=key, defaults={"name": key, "holds": "text"})


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0020_occurrences"),
    ]

    operations = [
        migrations.AddField(
            model_name="upload",
            name="is_sample",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="change",
            name="via",
            field=models.CharField(
                choices=[
                    ("page", "Dashboard"),
                    ("api", "API"),
                    ("command", "Command line"),
                    ("run", "Source or delivery"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="export",
            name="via",
            field=models.CharField(
                choices=[
                    ("page", "Dashboard"),
                    ("api", "API"),
                    ("command", "Command line"),
                    ("run", "Source or delivery"),
                ],
                max_length=10,
                verbose_name="through",
            ),
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField(unique=True)),
                ("cap", models.IntegerField(null=True)),
                ("days", models.IntegerField(default=1)),
                ("tags", models.ManyToManyField(related_name="channels", to="tags.target")),
            ],
            options={
                "ordering": ["key"],
            },
        ),
        migrations.RunPython(make_own_events, migrations.RunPython.noop),
    ]
