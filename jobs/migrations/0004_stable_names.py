from typing import Any

from django.db import migrations

_NAMES = {
    "tags.imports.uploads.import_as_job": "import",
    "tags.imports.turns.import_at_shell": "import",
    "tags.imports.uploads.preview_as_job": "import-preview",
    "tags.exports.files.write_as_job": "export",
    "leaderboard.exports.write_as_job": "room-export",
    "tags.undoing.undo_as_job": "undo",
    "config.demo.fill_as_job": "demo",
}


def name_jobs(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    jobs = apps.get_model("jobs", "Job").objects.using(alias)
    for path, name in _NAMES.items():
        jobs.filter(function=path).update(function=name)
    queue = apps.get_model("django_tasks_database", "DBTaskResult").objects.using(alias)
    queue.filter(task_path="config.jobs.running.run_job").update(task_path="jobs.running.run_job")


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_lane"), ("django_tasks_database", "0001_initial")]

    operations = [migrations.RunPython(name_jobs, migrations.RunPython.noop)]
