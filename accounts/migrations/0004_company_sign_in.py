from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_via_run"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="issuer",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="account",
            name="key",
            field=models.TextField(editable=False, null=True, unique=True),
        ),
        migrations.AddField(
            model_name="account",
            name="subject",
            field=models.CharField(blank=True, default="", max_length=255),
        ),
        migrations.AddField(
            model_name="token",
            name="known_names",
            field=models.BooleanField(default=False),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(
                condition=models.Q(("issuer", ""), _negated=True),
                fields=("issuer", "subject"),
                name="company_identity",
            ),
        ),
    ]
