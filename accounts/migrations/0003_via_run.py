from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_audit_log"),
    ]

    operations = [
        migrations.AlterField(
            model_name="auditentry",
            name="via",
            field=models.CharField(
                choices=[
                    ("page", "Dashboard"),
                    ("api", "API"),
                    ("command", "Command line"),
                    ("run", "Source or delivery"),
                ],
                max_length=10,
            ),
        ),
    ]
