"""Queries for a newcomer to start from, made from the installation's own data."""

from collections.abc import Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _

from tags import audiences, search
from tags.models import Event, Tag
from tags.query import tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.views.links import builder_url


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
    for event in Event.objects.order_by("-size", "key")[:1]:
        lately = tree.Did(event.name, tree.LastDays(14))
        question = _("Who did “%s” before, but not in the last 14 days?") % event.name
        yield question, tree.without(tree.Did(event.name), lately)
        week = tree.Streak(
            event.name, tree.LastDays(30), tree.Test(tree.Comparison.AT_LEAST, ("7",))
        )
        yield _("Who did “%s” seven days running in the last 30?") % event.name, week
