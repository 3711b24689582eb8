from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class TagsConfig(AppConfig):
    name = "tags"
    verbose_name = _("Audiences")

    def ready(self) -> None:
        from config.commands import starting
        from config.jobs.running import ended
        from config.jobs.worker import tidying, watching
        from tags.store.upkeep import emptying

        post_migrate.connect(_install, sender=self)
        starting.connect(_use_time_zone)
        starting.connect(_resume_erasures)
        watching.connect(_resume_erasures)
        tidying.connect(_tidy)
        tidying.connect(_tidy_after_erasures)
        ended.connect(_tidy_after_erasures)
        ended.connect(_resume_erasures)
        emptying.connect(_remove_exports)


def _install(**kwargs: Any) -> None:
    from tags.models import Installation

    Installation.objects.get_or_create(pk=1)


def _use_time_zone(**kwargs: Any) -> None:
    from tags.models import Installation
    from tags.store import days

    installation = Installation.get()
    days.check_zone(installation)
    timezone.activate(installation.zone)


def _remove_exports(**kwargs: Any) -> None:
    from tags.exports import files

    files.remove_all()


def _resume_erasures(**kwargs: Any) -> None:
    from tags.models import Erasure

    if Erasure.objects.exists():  # Or every command would load the file readers.
        from tags.erasure import finishing

        finishing.resume()


def _tidy_after_erasures(**kwargs: Any) -> None:
    from tags.erasure import finishing, residue

    finishing.tidy()
    residue.clear()


def _tidy(**kwargs: Any) -> None:
    from tags import trends
    from tags.api import idempotency
    from tags.exports import files
    from tags.imports import uploads
    from tags.store import upkeep

    trends.record_today()
    upkeep.tidy()
    idempotency.tidy()
    files.tidy()
    uploads.tidy()
