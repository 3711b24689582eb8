from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from connections import alerts, runs, tasks, wording
from connections.models import Run
from core.commands import BitsiftCommand
from core.errors import Refusal
from tags.store.lock import writing


class Command(BitsiftCommand):
    help = "Run sources and deliveries now, and wait: sources first, then deliveries by priority."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="+", metavar="NAME")
        parser.add_argument("--force", action="store_true", help="release a hold")

    def handle(self, *, names: list[str], force: bool, **flags: Any) -> None:
        chosen, stopped = runs.in_order(list(dict.fromkeys(map(tasks.named, names)))), []
        with writing():  # So that a worker sees them all at once, and keeps their order.
            for task in chosen:
                runs.ask(Actor.at_shell(), task, force=force)
        for task in chosen:
            if not (run := runs.finish(task)):
                continue
            for note in run.notes:
                self.note(f"{task.name}: {note}")
            self.stdout.write(
                f"{task.name}: {run.get_state_display()}. {wording.counts_of(run)}".strip()
            )
            if run.state == Run.State.HELD:
                stopped.append(
                    _("%(name)s is held: %(why)s --force releases it.")
                    % {"name": task.name, "why": run.error}
                )
            elif run.state == Run.State.FAILED:
                stopped.append(
                    _("%(name)s failed: %(why)s") % {"name": task.name, "why": run.error}
                )
        alerts.send_due()
        if stopped:
            raise Refusal("\n".join(stopped))
