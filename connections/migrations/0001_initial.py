import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import tags.models.installation


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0003_via_run"),
        ("jobs", "0005_overtaking"),
        ("tags", "0021_channels"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField(unique=True)),
                ("kind", models.CharField(max_length=10)),
                ("address", models.TextField()),
                ("sealed", models.TextField()),
                ("alerts", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["key"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField(unique=True)),
                ("path", models.TextField(blank=True)),
                ("schedule", models.CharField(blank=True, max_length=200)),
                ("paused", models.BooleanField(default=False)),
                ("next_at", models.DateTimeField(null=True)),
                ("hold_users", models.BigIntegerField()),
                ("owner", models.CharField(max_length=150)),
                ("language", models.CharField(max_length=10)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "send",
                    models.CharField(
                        choices=[
                            ("entered", "Each user once, when they enter"),
                            ("all", "Everyone, each run"),
                            ("changes", "Who entered and who left, to mirror a list"),
                        ],
                        max_length=10,
                    ),
                ),
                ("backfill", models.BooleanField(null=True)),
                ("columns", models.JSONField(default=list)),
                ("format", models.CharField(blank=True, max_length=20)),
                ("priority", models.IntegerField()),
                ("variants", models.JSONField(default=list)),
                ("holdout", models.FloatField(default=0)),
                ("hold_factor", models.IntegerField()),
                ("steady_days", models.IntegerField()),
                ("quiet_days", models.IntegerField()),
                ("started", models.BooleanField(default=False)),
                ("planned", models.IntegerField(default=0)),
                (
                    "account",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="tags.channel",
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="connections.connection"
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="tags.segment",
                    ),
                ),
                (
                    "tag",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tags.target",
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.token",
                    ),
                ),
            ],
            options={
                "ordering": ["key"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField(unique=True)),
                ("path", models.TextField(blank=True)),
                ("schedule", models.CharField(blank=True, max_length=200)),
                ("paused", models.BooleanField(default=False)),
                ("next_at", models.DateTimeField(null=True)),
                ("hold_users", models.BigIntegerField()),
                ("owner", models.CharField(max_length=150)),
                ("language", models.CharField(max_length=10)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sql", models.TextField(blank=True)),
                ("options", models.JSONField(default=dict)),
                ("cursor", models.CharField(blank=True, max_length=255)),
                ("margin", models.BigIntegerField(null=True)),
                ("minutes", models.IntegerField()),
                ("hold_percent", models.IntegerField()),
                ("revision", models.IntegerField(default=0)),
                ("position", models.JSONField(null=True)),
                ("columns", models.JSONField(default=list)),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="connections.connection"
                    ),
                ),
                (
                    "sample",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="source",
                        to="tags.upload",
                    ),
                ),
                ("targets", models.ManyToManyField(related_name="sources", to="tags.target")),
            ],
            options={
                "ordering": ["key"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(default=tags.models.installation.random_key, max_length=16),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("held", "Held"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("asked_by", models.CharField(blank=True, max_length=150)),
                ("force", models.BooleanField(default=False)),
                ("starts", models.IntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("counts", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("alert_at", models.DateTimeField(db_index=True, null=True)),
                ("changes", models.JSONField(default=list)),
                ("notes", models.JSONField(default=list)),
                ("rewind", models.JSONField(null=True)),
                ("number", models.IntegerField(null=True)),
                ("planned_at", models.DateTimeField(null=True)),
                ("owes", models.BooleanField(default=False)),
                ("batches", models.IntegerField(default=0)),
                ("failures", models.IntegerField(default=0)),
                ("in_doubt", models.BooleanField(default=False)),
                ("retry_at", models.DateTimeField(db_index=True, null=True)),
                ("again", models.BooleanField(default=False)),
                (
                    "delivery",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="connections.delivery",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="connections.source",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(
                            ("state__in", ["waiting", "running"]), ("owes", True), _connector="OR"
                        ),
                        fields=("source",),
                        name="one_run_of_a_source",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(
                            ("state__in", ["waiting", "running"]), ("owes", True), _connector="OR"
                        ),
                        fields=("delivery",),
                        name="one_run_of_a_delivery",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="TakenFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("stamp", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="connections.source",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("source", "name"), name="taken_file")
                ],
            },
        ),
    ]
