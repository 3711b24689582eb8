"""The home page, what it leads to on a first start, and the search that every page has."""

import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Actor, Right
from connections import runs
from core.database import reading
from core.web import Form, Text, go_to, page
from dashboard import daily_loop, status
from dashboard.demo import install
from jobs import running
from jobs.models import Job
from leaderboard import rooms
from tags.catalogue import search
from tags.events import activity, timeline
from tags.models import Event, Installation, Kind, Segment, Tag, Target
from tags.models.catalogue import OWN_EVENTS
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences, trends
from tags.store import chunks, days, ids, upkeep
from tags.users.search import people
from tags.views.charts import SPARKLINE_DAYS, sparkline
from tags.views.links import builder_url

WEEK = timedelta(days=7)
_EVENTS, _SEGMENTS = 3, 12
_OF_EACH = 5
_ROOMS = 5


@dataclass(frozen=True)
class Figure:  # As a NamedTuple in a module with forms, it makes mypy loop.
    name: str
    url: str
    now: int
    then: int | None = None
    since: date | None = None  # The day of `then`.
    trend: str = ""
    stopped_after: date | None = None  # The last day of an event whose feed has stopped.
    missing: bool = False  # No data for the day, which is not the same as no users.

    @property
    def change(self) -> str:
        if self.then is None:
            return ""
        gained = self.now - self.then
        share = f" ({gained / self.then:+.1%})" if self.then and gained else ""
        return f"{gained:+,}{share}".replace("-", "−") if gained else "±0"


def all_users() -> Figure:
    return _over_time("", builder_url("ALL"), trends.of_everyone(chunks.total(), SPARKLINE_DAYS))


def actives() -> list[Figure]:
    """Yesterday's users of the largest events, against the same day a week before."""
    yesterday, figures = days.today() - timeline.DAY, []
    for event in Event.objects.exclude(key__in=OWN_EVENTS).order_by("-size", "key")[:_EVENTS]:
        asked = [
            functions.Did(event.name, timeline.window(d, d)) for d in (yesterday, yesterday - WEEK)
        ]
        now, then = audiences.count_each(asked).counts
        if now:
            url = builder_url(to_text(asked[0]))
            figures.append(Figure(event.name, url, now, then, yesterday - WEEK))
        else:
            extent, url = activity.extent_of(event), event.get_absolute_url()
            last = extent.latest if extent and extent.silent_days else None
            figures.append(Figure(event.name, url, 0, stopped_after=last, missing=True))
    return figures


def pinned_segments() -> list[Figure]:
    pinned = list(Segment.objects.filter(pinned=True)[:_SEGMENTS])
    counts = {segment.pk: audiences.count(functions.InSegment(segment.name)) for segment in pinned}
    sizes = trends.recent(counts, SPARKLINE_DAYS)
    return [_over_time(s.name, s.get_absolute_url(), sizes[s.pk]) for s in pinned]


def _over_time(name: str, url: str, sizes: dict[date, int]) -> Figure:
    """Against the recorded day that is nearest to a week ago."""
    today = max(sizes)
    since = min(sizes.keys() - {today}, key=lambda day: abs(today - WEEK - day), default=None)
    return Figure(name, url, sizes[today], sizes[since] if since else None, since, sparkline(sizes))


class Starter(NamedTuple):
    question: str
    text: str
    url: str
    users: int


def starters() -> list[Starter]:
    """Only those that someone matches."""
    questions = dict(_questions())
    counts = audiences.count_each(list(questions.values())).counts if questions else []
    texts = map(to_text, questions.values())
    return [
        Starter(question, text, builder_url(text), users)
        for question, text, users in zip(questions, texts, counts, strict=True)
        if users
    ]


def _questions() -> Iterator[tuple[str, Query]]:
    largest = Tag.objects.filter(suppress=False, size__gt=0).order_by("-size", "key")
    tags = [tree.HasTag(tag.name) for tag in largest[:2]]
    if len(tags) == 1:
        yield _("Who has “%s”?") % tags[0].name, tags[0]
    if len(tags) == 2:
        names = {"one": tags[0].name, "other": tags[1].name}
        yield _("Who has “%(one)s” but not “%(other)s”?") % names, tree.without(*tags)
    # Of the first attributes only: sizing every value of every attribute can be slow.
    early = search.choices().order_by("pk").values_list("pk", flat=True)[:200]
    if choice := search.choices().filter(pk__in=list(early)).order_by("-size", "pk").first():
        value = tree.HasValue(choice.attribute.name, (choice.name,))
        names = {"attribute": value.name, "value": choice.name}
        yield _("Whose “%(attribute)s” is “%(value)s”?") % names, value
        for tag in tags[:1]:
            both = tree.Group(tree.Joiner.AND, (value, tag))
            yield _("Which of them also have “%s”?") % tag.name, both
    for event in Event.objects.exclude(key__in=OWN_EVENTS).order_by("-size", "key")[:1]:
        lately = functions.Did(event.name, tree.LastDays(14))
        question = _("Who did “%s” before, but not in the last 14 days?") % event.name
        yield question, tree.without(functions.Did(event.name), lately)
        week = functions.Streak(
            event.name, tree.LastDays(30), tree.Test(tree.Comparison.AT_LEAST, ("7",))
        )
        yield _("Who did “%s” seven days running in the last 30?") % event.name, week


class Found(NamedTuple):
    name: str
    kind: str
    url: str
    details: str = ""


def find(actor: Actor, term: str) -> list[Found]:
    """A user by their exact ID or text, and anything else by part of its name. Exact names lead."""
    if not term or len(term) > ids.MAX_LENGTH or ids.NOT_TEXT.search(term):
        return []
    found = []
    if actor.can(Right.USERS) and audiences.exists(term):
        [user_id] = ids.as_stored([term])
        found.append(Found(user_id, _("user"), reverse("user", query={"id": user_id})))
    segments = search.matching(Segment.objects.all(), term)[:_OF_EACH]
    found += [Found(each.name, _("segment"), each.get_absolute_url()) for each in segments]
    for kind in Kind:
        targets = search.matching(
            Target.objects.filter(kind=kind, key__isnull=False), term, "-size"
        )
        found += [Found(t.name, str(kind.label), t.get_absolute_url()) for t in targets[:_OF_EACH]]
    named = rooms.listed(term)[:_OF_EACH]
    found += [Found(room.key, _("room"), room.get_absolute_url()) for room in named]
    if actor.can(Right.USERS):
        found += [user for user in _having(term) if user.url not in {each.url for each in found}]
    return sorted(found, key=lambda each: each.name.casefold() != term.casefold())


def _having(text: str) -> Iterator[Found]:
    listed, more = people(text, _OF_EACH)
    for person in listed:
        kind = _("retired user, by %s") if person.retired else _("user, by %s")
        url = reverse("user", query={"id": person.id})
        yield Found(person.id, kind % person.attribute, url, person.details)
    if more:
        yield Found(_("and %s more") % f"{more:,}", _("user"), reverse("user", query={"id": text}))


@requires(Right.COUNT)
def home(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    if not Installation.get().chosen_zone and actor.can(Right.ADMIN):
        return redirect("time-zone")
    stopped = runs.stopped() if actor.can(Right.EDIT) else []
    loop = daily_loop.steps() if actor.can(Right.EDIT) else {}
    if not chunks.total():
        return render(request, "dashboard/empty.html", {"stopped": stopped, "loop": loop})
    rooms.settle_all()
    with reading():
        context = {
            "stopped": stopped,
            "loop": loop,
            "everyone": all_users(),
            "actives": actives(),
            "pinned": pinned_segments(),
            "starters": starters(),
            "rooms": list(rooms.listed()[:_ROOMS]),
            # A failed job's message may quote a user's ID.
            "jobs": status.jobs_to_watch() if actor.can(Right.USERS) else [],
        }
    return render(request, "dashboard/home.html", context)


class FindForm(Form):
    find = Text()


@requires(Right.COUNT)
def search_page(request: HttpRequest) -> HttpResponse:
    term = FindForm.read(request.GET)["find"]
    context = {"term": term, "found": find(actor_of(request), term)}
    return page(request, "dashboard/search.html", context, "found")


class TimeZoneForm(forms.Form):
    zone = forms.ChoiceField(
        choices=lambda: [(name, name) for name in sorted(zoneinfo.available_timezones())],
    )


@requires(Right.ADMIN)
def time_zone(request: HttpRequest) -> HttpResponse:
    form = TimeZoneForm(request.POST or None, initial={"zone": Installation.get().zone.key})
    if form.is_valid():
        Installation.objects.filter(time_zone="").update(time_zone=form.cleaned_data["zone"])
        return redirect("home")
    return render(request, "dashboard/time_zone.html", {"form": form})


@requires(Right.EDIT)
def demo(request: HttpRequest) -> HttpResponse:
    job = Job.objects.filter(function="demo").last()
    if request.method == "POST":
        if not (job and job.active):
            running.start("demo", actor=vars(actor_of(request)))
        return redirect("demo")
    if not job or job.state == Job.State.DONE:
        return go_to(request, install.first_page() if Installation.get().demo else "/")
    return render(request, "job.html", {"job": job, "title": _("Making demo data")})


@requires(Right.ADMIN)
def start_empty(request: HttpRequest) -> HttpResponse:
    if not Installation.get().demo:
        return redirect("home")
    if request.method == "POST":
        upkeep.empty()
        messages.success(request, _("The demo data is gone."))
        return redirect("home")
    return render(request, "dashboard/start_empty.html", status.contents())
