"""What the commands that save a source or a delivery share."""

import json
import sys
from argparse import ArgumentParser
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _
from pydantic import ValidationError

from accounts.roles import Actor
from connections import api, saved
from core.commands import BitsiftCommand
from core.errors import Refusal, quoted


class SavingCommand(BitsiftCommand):
    model: Any
    settings: Any
    service: Any

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", help="without one, all are listed")
        parser.add_argument(
            "file", nargs="?", help="the body of its PUT route, as JSON; - is standard input"
        )
        parser.add_argument("--delete", action="store_true")

    def handle(self, *, name: str | None, file: str | None, delete: bool, **flags: Any) -> None:
        if name is None:
            for each in self.model.objects.all():
                self.stdout.write(each.name)
        elif delete:
            self.service.delete(Actor.at_shell(), saved.named(self.model, name))
            self.note(_("Deleted %s.") % quoted(name))
        else:
            if file:
                self.service.put(Actor.at_shell(), name, self._read(file))
            self.stdout.write(api.shown(saved.named(self.model, name)).model_dump_json(indent=2))

    def _read(self, file: str) -> Any:
        content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        try:
            return self.settings.model_validate(json.loads(content, parse_float=Decimal))
        except ValidationError as error:
            first = error.errors()[0]
            raise Refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        except (ValueError, RecursionError) as error:
            raise Refusal(_("The body is not valid JSON: %s.") % error) from None
