import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("leaderboard", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Band",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("low", models.BinaryField()),
                ("size", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Finalisation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("period", models.CharField(max_length=5)),
                ("first_day", models.DateField()),
                ("last_posting", models.BigIntegerField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=255)),
            ],
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("volume", models.IntegerField()),
                ("user_id", models.CharField(max_length=255)),
                ("position", models.BigIntegerField()),
                ("name", models.CharField(blank=True, max_length=100)),
                ("host", models.CharField(blank=True, max_length=255)),
                ("at", models.BigIntegerField()),
                ("amount", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Score",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=255)),
                ("key", models.BinaryField()),
                ("position", models.BigIntegerField()),
                ("posting", models.BigIntegerField()),
                ("name", models.CharField(blank=True, max_length=100)),
            ],
        ),
        migrations.CreateModel(
            name="Screen",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("secret", models.CharField(db_index=True, max_length=64)),
                ("ranks", models.CharField(max_length=6)),
                ("host", models.CharField(blank=True, max_length=255)),
                ("period", models.CharField(max_length=5)),
                ("first_day", models.DateField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ranks", models.CharField(max_length=6)),
                ("host", models.CharField(blank=True, max_length=255)),
                ("period", models.CharField(max_length=5)),
                ("first_day", models.DateField()),
                ("zone", models.CharField(max_length=64)),
                ("began_after", models.BigIntegerField()),
                ("last_posting", models.BigIntegerField()),
                ("size", models.BigIntegerField(default=0)),
                ("total_digits", models.TextField(default="0")),
                ("checksum", models.BigIntegerField(default=0)),
                ("wanted_in_redis", models.BooleanField(default=False)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="room",
            name="room_key",
        ),
        migrations.AddField(
            model_name="room",
            name="deleted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="room",
            name="former_hosts",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="room",
            name="host",
            field=models.CharField(blank=True, db_index=True, default="", max_length=255),
        ),
        migrations.AddField(
            model_name="room",
            name="posted",
            field=models.BooleanField(default=False),  # For the rooms that are there.
        ),
        migrations.AlterField(
            model_name="room",
            name="posted",
            field=models.BooleanField(default=True),
        ),
        migrations.AddConstraint(
            model_name="room",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted_at", None)), fields=("key",), name="room_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="finalisation",
            constraint=models.UniqueConstraint(
                fields=("period", "first_day"), name="finalisation_period"
            ),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(fields=["volume", "user_id"], name="posting_by_user"),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(fields=["at"], name="posting_by_time"),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(fields=["host", "id", "at"], name="posting_by_host"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                fields=("ranks", "host", "period", "first_day", "zone"), name="tally_board"
            ),
        ),
        migrations.AddField(
            model_name="score",
            name="tally",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="leaderboard.tally",
            ),
        ),
        migrations.AddField(
            model_name="band",
            name="tally",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                to="leaderboard.tally",
            ),
        ),
        migrations.AddIndex(
            model_name="score",
            index=models.Index(fields=["tally", "key", "position"], name="score_order"),
        ),
        migrations.AddConstraint(
            model_name="score",
            constraint=models.UniqueConstraint(fields=("tally", "subject"), name="score_subject"),
        ),
        migrations.AddConstraint(
            model_name="band",
            constraint=models.UniqueConstraint(fields=("tally", "low"), name="band_low"),
        ),
    ]
