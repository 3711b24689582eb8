import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import leaderboard.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [("tags", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Room",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_event_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finalised_at", models.DateTimeField(null=True)),
                ("timeout", models.IntegerField(default=0)),
                ("cutoff", models.BigIntegerField(default=-1)),
                ("screen_key", models.CharField(blank=True, db_index=True, max_length=64)),
                ("simulated", models.BooleanField(default=False)),
                ("playing_until", models.BigIntegerField(default=-1)),
                ("revision", models.BigIntegerField(default=0)),
                ("checksum", models.BigIntegerField(default=0)),
                ("online", models.BigIntegerField(default=0)),
                ("viewers", models.BigIntegerField(default=0)),
                ("total_digits", models.TextField(default="0")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("key",), name="room_key")],
            },
        ),
        migrations.CreateModel(
            name="Gift",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=255)),
                ("user_id", models.CharField(blank=True, max_length=255)),
                ("amount", models.BigIntegerField()),
                ("at", models.BigIntegerField()),
                ("refunded", models.BooleanField()),
                (
                    "room",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="leaderboard.room",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["room", "user_id"], name="gift_by_viewer")],
                "constraints": [models.UniqueConstraint(fields=("room", "key"), name="gift_key")],
            },
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user_id", leaderboard.models.CodePointField(max_length=255)),
                ("position", models.BigIntegerField()),
                ("name", models.CharField(blank=True, max_length=100)),
                ("named_at", models.BigIntegerField()),
                ("contribution", models.BigIntegerField()),
                ("entered_at", models.BigIntegerField()),
                ("seen_at", models.BigIntegerField()),
                ("left_at", models.BigIntegerField()),
                ("hidden", models.BooleanField()),
                ("state", models.SmallIntegerField()),
                ("revision", models.BigIntegerField()),
                (
                    "room",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="leaderboard.room",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", 2)),
                        fields=[
                            "room",
                            "-contribution",
                            "entered_at",
                            "user_id",
                            "state",
                            "position",
                        ],
                        name="standing_online",
                    ),
                    models.Index(
                        condition=models.Q(("state__gt", 0)),
                        fields=[
                            "room",
                            "-contribution",
                            "entered_at",
                            "user_id",
                            "state",
                            "position",
                        ],
                        name="standing_all",
                    ),
                    models.Index(fields=["room", "revision"], name="standing_by_revision"),
                    models.Index(fields=["room", "seen_at"], name="standing_by_seen"),
                    models.Index(
                        condition=models.Q(("hidden", True)),
                        fields=["room"],
                        name="standing_hidden",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("room", "user_id"), name="standing_viewer")
                ],
            },
        ),
    ]
