from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0023_segment_owners"),
    ]

    operations = [
        migrations.AddField(
            model_name="export",
            name="channel",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
    ]
