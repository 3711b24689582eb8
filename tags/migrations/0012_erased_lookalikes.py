from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tags", "0011_column_tags"),
    ]

    operations = [
        migrations.AddField(
            model_name="tombstone",
            name="folded",
            field=models.BinaryField(db_index=True, null=True),
        ),
        migrations.AddField(
            model_name="tombstone",
            name="new_tags",
            field=models.ManyToManyField(related_name="+", to="tags.target"),
        ),
        migrations.AddField(
            model_name="tombstone",
            name="shape",
            field=models.CharField(max_length=255, null=True),
        ),
    ]
