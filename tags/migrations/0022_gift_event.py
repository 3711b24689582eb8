from typing import Any

from django.db import migrations


def make_gift_event(apps: Any, editor: Any) -> None:
    targets, properties = (
        apps.get_model("tags", name).objects.using(editor.connection.alias)
        for name in ("Target", "Property")
    )
    name = "bitsift_gift"
    event, _new = targets.get_or_create(kind="event", key=name, defaults={"name": name})
    for key, holds in {"amount": "number", "room": "text", "host": "text"}.items():
        properties.get_or_create(event=event, key=key, defaults={"name": key, "holds": holds})


class Migration(migrations.Migration):
    dependencies = [("tags", "0021_channels")]

    operations = [migrations.RunPython(make_gift_event, migrations.RunPython.noop)]
