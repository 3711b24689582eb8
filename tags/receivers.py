"""What happens when a command starts, a job ends, or the worker looks round."""

from typing import Any

from django.db.models.signals import post_migrate
from django.dispatch import receiver
from django.utils import timezone

from core import stored_data
from core.commands import starting
from jobs.running import ended
from jobs.worker import watching
from tags.models import Chunk, Erasure, Installation
from tags.store import compaction, days


@receiver(post_migrate)
def install(sender: Any, **kwargs: Any) -> None:
    if sender.label == "tags":
        Installation.objects.get_or_create(pk=1)


@receiver(starting)
def use_time_zone(**kwargs: Any) -> None:
    installation = Installation.get()
    days.check_zone(installation)
    timezone.activate(installation.zone)


@receiver(ended)
def clean_up(**kwargs: Any) -> None:
    stored_data.clean_up()
    compaction.clear()


@receiver([starting, watching, ended])
def resume_erasures(**kwargs: Any) -> None:
    if Erasure.objects.exists():
        from tags.erasure import finish  # Late, or every command would load the engines.

        finish.resume()


@receiver(watching)
def fold_tails(**kwargs: Any) -> None:
    if Chunk.objects.filter(number__lt=0).exists():
        from tags.store import folding  # Late, since every command's start would pay for it.

        folding.fold()
