from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_stable_names")]

    operations = [
        migrations.AddField("job", "claims", models.JSONField(null=True)),
        migrations.AddField("job", "avoids", models.JSONField(null=True)),
        migrations.AddField("job", "quick", models.BooleanField(db_default=False)),
    ]
