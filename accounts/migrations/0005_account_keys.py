import unicodedata
from typing import Any

from django.db import migrations


def give_keys(apps: Any, editor: Any) -> None:
    """Of two names that differ only in case, the later account gets none, and stays."""
    accounts = apps.get_model("accounts", "Account").objects.using(editor.connection.alias)
    for pk, name in list(accounts.order_by("pk").values_list("pk", "username")):
        if not accounts.filter(
            key=(key := unicodedata.normalize("NFKC", name).casefold())
        ).exists():
            accounts.filter(pk=pk).update(key=key)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_company_sign_in")]

    operations = [migrations.RunPython(give_keys, migrations.RunPython.noop)]
