from typing import Any

from django.db import migrations, models


def line_up_imports(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias)
    jobs.filter(function="tags.imports.uploads.import_as_job").update(lane="imports")


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_worker")]

    operations = [
        migrations.AddField("job", "lane", models.CharField(blank=True, max_length=20)),
        migrations.RunPython(line_up_imports, migrations.RunPython.noop),
    ]
