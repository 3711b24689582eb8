from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.web import form_page
from tags import audiences, suppression
from tags.models import Tag
from tags.query import tree


@requires(Right.ADMIN)
def mark(request: HttpRequest, pk: int) -> HttpResponse:
    tag = get_object_or_404(Tag, pk=pk)

    def act() -> str:
        suppression.mark(actor_of(request), tag, "suppress" in request.POST)
        return tag.get_absolute_url()

    context = {"tag": tag, "count": audiences.count(tree.HasTag(tag.name))}
    return form_page(request, "tags/suppress.html", context, act)
