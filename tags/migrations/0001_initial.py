import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tags.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Choice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Definition",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("query", models.TextField()),
                ("saved_by", models.CharField(max_length=150)),
                ("saved_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("tag", "tag"),
                            ("attribute", "attribute"),
                            ("event", "event"),
                            ("snapshot", "snapshot"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("key", models.TextField(null=True)),
                ("holds", models.CharField(blank=True, max_length=10)),
                ("group", models.CharField(blank=True, max_length=255)),
                ("description", models.TextField(blank=True)),
                ("suppress", models.BooleanField(default=False)),
                ("size", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_in", models.BigIntegerField(null=True)),
                ("deleted_at", models.DateTimeField(null=True)),
                ("converted", models.BooleanField(default=False)),
                ("arrived_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=tags.models.installation.random_key, max_length=16, unique=True
                    ),
                ),
                (
                    "at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="taken"),
                ),
                ("actor", models.CharField(max_length=150, verbose_name="by")),
                (
                    "via",
                    models.CharField(
                        choices=[
                            ("page", "Dashboard"),
                            ("api", "API"),
                            ("command", "Command line"),
                        ],
                        max_length=10,
                        verbose_name="through",
                    ),
                ),
                ("query", models.TextField(verbose_name="query")),
                ("title", models.CharField(blank=True, max_length=255, verbose_name="title")),
                ("format", models.CharField(max_length=20, verbose_name="format")),
                ("columns", models.JSONField(default=list, verbose_name="columns")),
                ("count", models.BigIntegerField(verbose_name="users")),
                ("suppressed", models.BigIntegerField(default=0, verbose_name="left out")),
                ("since", models.CharField(blank=True, max_length=10)),
                ("rows_per_file", models.BigIntegerField(null=True)),
                ("form", models.JSONField(default=dict)),
                ("retake_url", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Identifier",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("text", models.CharField(max_length=255)),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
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
                ("next_position", models.BigIntegerField(default=4294967296)),
                ("time_zone", models.CharField(blank=True, max_length=64)),
                ("event_zone", models.CharField(blank=True, max_length=64)),
                ("has_retired", models.BooleanField(default=False)),
                ("demo", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("target", models.BigIntegerField()),
                ("part", models.BigIntegerField()),
                ("number", models.BigIntegerField()),
                ("digest", models.BinaryField(db_index=True)),
                ("size", models.IntegerField()),
                ("span", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("request", models.CharField(max_length=64)),
                ("answer", models.JSONField()),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Recipe",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("choices", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Segment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255, verbose_name="name")),
                ("key", models.TextField(null=True)),
                ("query", models.TextField(verbose_name="query")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                ("updated_by", models.CharField(max_length=150, verbose_name="saved by")),
                (
                    "updated_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="saved"),
                ),
                ("revision", models.IntegerField(default=0)),
                ("exported_at", models.DateTimeField(null=True)),
                ("deleted_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["key"],
            },
        ),
        migrations.CreateModel(
            name="SegmentSize",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("size", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        default=tags.models.installation.random_key, max_length=16, unique=True
                    ),
                ),
                ("file_name", models.CharField(max_length=255)),
                ("actor", models.CharField(max_length=150)),
                ("options", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("digest", models.BinaryField(primary_key=True, serialize=False)),
                ("base", models.BinaryField(null=True)),
                ("codec", models.CharField(max_length=10)),
                ("data", models.BinaryField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("base__isnull", False)),
                        fields=["base"],
                        name="blob_by_base",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=150)),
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
                ("action", models.CharField(max_length=40)),
                ("details", models.JSONField(default=dict)),
                ("users", models.BigIntegerField(null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["via", "id"], name="change_by_via")],
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("target", models.BigIntegerField()),
                ("part", models.BigIntegerField()),
                ("number", models.BigIntegerField()),
                ("digest", models.BinaryField(db_index=True)),
                ("size", models.IntegerField()),
                ("span", models.IntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "target",
                        "part",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["number", "target"], name="chunk_by_number")],
            },
        ),
        migrations.CreateModel(
            name="Draw",
            fields=[
                (
                    "snapshot",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="draw",
                        serialize=False,
                        to="tags.target",
                    ),
                ),
                ("query", models.TextField()),
                ("seed", models.BigIntegerField()),
                ("pool", models.BigIntegerField()),
                ("count", models.BigIntegerField()),
                ("holdout", models.BigIntegerField()),
                ("taken_by", models.CharField(max_length=150)),
            ],
        ),
        migrations.AddIndex(
            model_name="target",
            index=models.Index(
                condition=models.Q(("suppress", True)), fields=["key"], name="suppressing"
            ),
        ),
        migrations.AddConstraint(
            model_name="target",
            constraint=models.UniqueConstraint(fields=("kind", "key"), name="target_name"),
        ),
        migrations.AddField(
            model_name="choice",
            name="attribute",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="choices",
                to="tags.target",
            ),
        ),
        migrations.CreateModel(
            name="Attribute",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("tags.target",),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("tags.target",),
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("tags.target",),
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("tags.target",),
        ),
        migrations.AddField(
            model_name="export",
            name="job",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="jobs.job",
            ),
        ),
        migrations.AddConstraint(
            model_name="identifier",
            constraint=models.UniqueConstraint(fields=("text",), name="identifier_text"),
        ),
        migrations.AddField(
            model_name="pin",
            name="hold",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, to="tags.hold"
            ),
        ),
        migrations.AddField(
            model_name="segment",
            name="targets",
            field=models.ManyToManyField(related_name="segments", to="tags.target"),
        ),
        migrations.AddField(
            model_name="segment",
            name="uses",
            field=models.ManyToManyField(related_name="segments", to="tags.segment"),
        ),
        migrations.AddField(
            model_name="export",
            name="segment",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="tags.segment",
            ),
        ),
        migrations.AddField(
            model_name="definition",
            name="segment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="definitions",
                to="tags.segment",
            ),
        ),
        migrations.AddField(
            model_name="segmentsize",
            name="segment",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="sizes",
                to="tags.segment",
            ),
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                ("target", models.BigIntegerField()),
                ("part", models.BigIntegerField()),
                ("number", models.BigIntegerField()),
                ("digest", models.BinaryField(db_index=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "change",
                        "target",
                        "number",
                        "part",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "change",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tags.change",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="upload",
            name="job",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="jobs.job",
            ),
        ),
        migrations.AddField(
            model_name="upload",
            name="preview",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="jobs.job",
            ),
        ),
        migrations.AddConstraint(
            model_name="choice",
            constraint=models.UniqueConstraint(fields=("attribute", "key"), name="choice_name"),
        ),
        migrations.AddIndex(
            model_name="pin",
            index=models.Index(fields=["hold", "target", "part", "number"], name="pin_by_hold"),
        ),
        migrations.AddConstraint(
            model_name="segment",
            constraint=models.UniqueConstraint(fields=("key",), name="segment_name"),
        ),
        migrations.AddConstraint(
            model_name="segmentsize",
            constraint=models.UniqueConstraint(fields=("segment", "day"), name="segment_day"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["target", "part", "number"], name="trace_by_target"),
        ),
    ]
