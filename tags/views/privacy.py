"""Who sees private values on a page, and the dialog that makes an attribute public or private."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.web import form_page
from tags.catalogue import privacy
from tags.models import Attribute
from tags.query import tree
from tags.segments import audiences


def sees_private(request: HttpRequest) -> bool:
    return actor_of(request).can(Right.PRIVATE)


@requires(Right.ADMIN)
def switch(request: HttpRequest, pk: int) -> HttpResponse:
    attribute = get_object_or_404(Attribute, pk=pk)

    def act() -> str:
        privacy.mark(actor_of(request), attribute, hidden="public" not in request.POST)
        return attribute.get_absolute_url()

    context = {"attribute": attribute, "count": audiences.count(tree.IsSet(attribute.name))}
    return form_page(request, "catalogue/privacy.html", context, act)
