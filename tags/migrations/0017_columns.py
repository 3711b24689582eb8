import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tags", "0016_public_text")]

    operations = [
        migrations.AddField("export", "text_columns", models.JSONField(default=list)),
        migrations.CreateModel(
            "SegmentColumn",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        "tags.segment", django.db.models.deletion.CASCADE, related_name="columns"
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        "tags.target", django.db.models.deletion.CASCADE, related_name="+"
                    ),
                ),
            ],
            options={"ordering": ["pk"]},
        ),
    ]
