"""Template filters that tell the pages of tags and segments about sources and deliveries."""

from django import template
from django.db.models import Q, QuerySet

from connections.models import Delivery, Source
from tags.models import Segment, Target

register = template.Library()


@register.filter
def deliveries(target: Target) -> QuerySet[Delivery]:
    """Those whose audience rests on it."""
    return Delivery.objects.filter(_resting_on(*target.segments.all()) | Q(tag=target))


@register.filter
def sending(segment: Segment) -> QuerySet[Delivery]:
    """Those whose audience changes with it."""
    return Delivery.objects.filter(_resting_on(segment))


def _resting_on(*near: Segment) -> Q:
    return Q(segment__in={*near, *(further for each in near for further in each.dependants())})


@register.filter
def sources(segment: Segment) -> QuerySet[Source]:
    """Those that write what it rests on."""
    return Source.objects.filter(targets__segments__in=segment.with_those_used()).distinct()
