import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0004_overview"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("change", models.BigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.JSONField()),
                ("users", models.BigIntegerField()),
                ("positions", models.JSONField(null=True)),
                ("hash_tags", models.JSONField(default=list)),
            ],
        ),
    ]
