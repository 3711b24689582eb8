from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0005_unfinished_erasures"),
    ]

    operations = [
        migrations.CreateModel(
            name="TombstoneKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Twin",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("family", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="identifier",
            name="plain",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="tombstone",
            name="returned_in",
            field=models.BigIntegerField(db_index=True, null=True),
        ),
        migrations.AddField(
            model_name="tombstone",
            name="tags",
            field=models.ManyToManyField(related_name="+", to="tags.target"),
        ),
        migrations.AlterField(
            model_name="tombstone",
            name="position",
            field=models.BigIntegerField(db_index=True, null=True),
        ),
        migrations.AddIndex(
            model_name="identifier",
            index=models.Index(
                condition=models.Q(("plain__isnull", False)),
                fields=["plain"],
                name="identifier_plain",
            ),
        ),
    ]
