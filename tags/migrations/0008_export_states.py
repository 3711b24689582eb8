import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0007_keep_suppression"),
    ]

    operations = [
        migrations.AddField(
            model_name="definition",
            name="subjects",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="draw",
            name="subjects",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="export",
            name="again",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="tags.export",
            ),
        ),
        migrations.AddField(
            model_name="export",
            name="dialog",
            field=models.CharField(blank=True, db_index=True, max_length=16),
        ),
        migrations.AddField(
            model_name="export",
            name="error",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="export",
            name="listed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="export",
            name="marks",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="export",
            name="state",
            field=models.CharField(
                choices=[("writing", "Being written"), ("done", "Done"), ("failed", "Failed")],
                db_index=True,
                default="done",
                max_length=10,
                verbose_name="state",
            ),
        ),
        migrations.AddField(
            model_name="export",
            name="subjects",
            field=models.JSONField(default=dict),
        ),
    ]
