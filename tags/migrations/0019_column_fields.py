from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tags", "0018_private_choices")]

    operations = [
        migrations.RemoveField("segmentcolumn", "target"),
        migrations.AddField(
            "segmentcolumn", "field", models.TextField(default=""), preserve_default=False
        ),
    ]
