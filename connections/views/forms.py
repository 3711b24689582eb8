"""What the forms of a source and of a delivery share."""

from collections.abc import Collection
from datetime import time
from typing import Any, ClassVar

from django import forms
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _
from pydantic import ValidationError

from connections import schedules
from connections.models import Connection
from connections.tasks import Settings
from core.errors import Refusal
from core.web import Form, Text

CRON = "cron"
_REPEATS = {
    "": _("Only when asked"),
    schedules.HOURLY: _("Every hour"),
    schedules.DAILY: _("Every day"),
    schedules.WORKDAYS: _("Monday to Friday"),
    schedules.WEEKLY: _("Every week"),
    schedules.MONTHLY: _("On the first of each month"),
    CRON: _("On a cron schedule"),
}


class ScheduleForm(Form):
    repeat = forms.ChoiceField(choices=_REPEATS.items(), required=False)
    weekday = forms.TypedChoiceField(
        choices=[((day + 1) % 7, name) for day, name in WEEKDAYS.items()],
        coerce=int,
        required=False,
    )
    at = forms.TimeField(required=False, widget=forms.TimeInput({"type": "time"}, "%H:%M"))
    schedule = Text()

    @staticmethod
    def showing(cron: str) -> dict[str, Any]:
        repeat, hour, minute, weekday = schedules.as_plain(cron) or (cron and CRON, 6, 0, 1)
        return {"repeat": repeat, "at": time(hour, minute), "weekday": weekday, "schedule": cron}

    def cron(self) -> str:
        given = self.cleaned_data
        if (repeat := given.get("repeat", "")) in ("", CRON):
            return repeat and schedules.clean(given["schedule"])
        if not (at := given.get("at")):
            raise Refusal(_("Choose a time."), field="at")
        return schedules.from_plain(repeat, at.hour, at.minute, given.get("weekday") or 0)


class TaskForm(ScheduleForm):
    """It has a field for each number among its `settings`, with that one's limits."""

    settings: ClassVar[type[Settings]]
    kinds: ClassVar[Collection[str]]

    name = Text()
    connection = forms.ChoiceField()

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.connections = list(Connection.objects.filter(kind__in=self.kinds))
        self.offer_connections()
        self.fields["name"].disabled = bool(self.initial.get("name"))
        for name, field in self.settings.model_fields.items():
            if field.annotation in (int, int | None):
                least, most = field.metadata
                self.fields[name] = forms.IntegerField(
                    min_value=least.ge, max_value=most.le, initial=field.default, required=False
                )

    def offer_connections(self, *first: tuple[str, str]) -> None:
        choices = [(each.name, f"{each.name} – {each.address}") for each in self.connections]
        select = KindSelect({each.name: each.kind for each in self.connections})
        self.fields["connection"] = forms.ChoiceField(choices=[*first, *choices], widget=select)

    def chosen(self, **more: Any) -> Any:
        given = {name: self.cleaned_data.get(name) for name in self.settings.model_fields}
        try:
            return self.settings.of(given | {"schedule": self.cron()} | more)
        except ValidationError as error:
            field = str(error.errors()[0]["loc"][0])
            raise Refusal(_("This is too long, too large or too small."), field=field) from None


class KindSelect(forms.Select):
    """Each option says its connection's kind, so that the style sheet shows what that needs."""

    def __init__(self, kinds: dict[str, str]) -> None:
        super().__init__()
        self._kinds = kinds

    def create_option(self, name: str, value: Any, *args: Any, **options: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **options)
        option["attrs"]["data-kind"] = self._kinds.get(value, "")
        return option
