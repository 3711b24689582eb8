"""The first minutes: confirming the time zone, and demo data."""

import zoneinfo

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config import demo as demo_data
from config import status
from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.jobs import running
from config.jobs.models import Job
from config.web import go_to
from tags.models import Installation
from tags.store import upkeep


class TimeZoneForm(forms.Form):
    zone = forms.ChoiceField(
        label=gettext_lazy("Time zone"),
        choices=lambda: [(name, name) for name in sorted(zoneinfo.available_timezones())],
        widget=forms.Select({"data-browser-zone": True}),
    )


@requires(Right.ADMIN)
def time_zone(request: HttpRequest) -> HttpResponse:
    form = TimeZoneForm(request.POST or None, initial={"zone": Installation.get().zone.key})
    if form.is_valid():
        Installation.objects.filter(time_zone="").update(time_zone=form.cleaned_data["zone"])
        return redirect("home")
    return render(request, "start/time_zone.html", {"form": form})


@requires(Right.EDIT)
def demo(request: HttpRequest) -> HttpResponse:
    job = Job.objects.filter(function=running.name_of(demo_data.fill_as_job)).last()
    if request.method == "POST":
        if not (job and job.active):
            running.start(demo_data.fill_as_job, actor=vars(actor_of(request)))
        return redirect("demo")
    if not job or job.state == Job.State.DONE:
        return go_to(request, demo_data.first_page() if Installation.get().demo else "/")
    return render(request, "job.html", {"job": job, "title": _("Making demo data")})


@requires(Right.ADMIN)
def start_empty(request: HttpRequest) -> HttpResponse:
    if not Installation.get().demo:
        return redirect("home")
    if request.method == "POST":
        upkeep.empty()
        messages.success(request, _("The demo data is gone."))
        return redirect("home")
    return render(request, "start/start_empty.html", status.contents())
