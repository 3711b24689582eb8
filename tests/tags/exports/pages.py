"""The export dialog, filled in as a browser would."""

import re

from tags.exports import files
from tags.models import Export


class Dialog:
    def __init__(self, client, asked):
        self.client, self.url = client, f"/exports/new/?{asked}"
        self.page = client.get(self.url)
        assert self.page.status_code == 200, self.page.text
        self.fields = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', self.page.text))
        self.fields["column"] = [offer.value for offer in self.page.context["chosen"]]
        self.fields["format"] = self.page.context["format"].name
        self.fields["since"] = self.page.context["options"].since

    def post(self, **fields):
        return self.client.post(self.url, self.fields | fields)

    def export(self, **fields):
        answer = self.post(**fields)
        assert answer.status_code == 302, answer.context["error"]
        return Export.objects.get(pk=answer.url.split("/")[2])


def lines(export):
    with files.opened(export) as file:
        return file.read().decode("utf-8-sig").splitlines()


def again(client, export, **fields):
    return lines(Dialog(client, f"again={export.pk}").export(**fields))
