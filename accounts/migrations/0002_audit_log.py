import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(blank=True, max_length=150)),
                (
                    "via",
                    models.CharField(
                        choices=[
                            ("page", "Dashboard"),
                            ("api", "API"),
                            ("command", "Command line"),
                        ],
                        max_length=10,
                    ),
                ),
                ("action", models.CharField(db_index=True, max_length=30)),
                ("details", models.JSONField(default=dict)),
                ("words", models.TextField()),
            ],
        ),
    ]
