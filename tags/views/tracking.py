"""A token's page: what became of the messages that it sent by Segment's protocol."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.access import requires
from accounts.models import Token
from accounts.roles import Right
from tags.models import MessageCount
from tags.tracking import fates


@requires(Right.ADMIN)
def token_page(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    lines = fates.lines_of(token)

    def total(wanted: set[fates.Fate]) -> int:
        return sum(line.total for line in lines if line.fate in wanted)

    context = {
        "token": token,
        "days": MessageCount.DAYS,
        "address": request.build_absolute_uri("/").rstrip("/"),
        "any": bool(lines),
        "tracked": total({fates.Fate.TRACKED}),
        "identified": total({fates.Fate.IDENTIFIED}),
        "skipped_total": total(fates.SKIPPED),
        "lost_opt_outs": total(fates.LOST_OPT_OUTS),
        "skipped": [line for line in lines if line.fate in fates.SKIPPED],
        "left_out": [line for line in lines if line.fate in fates.PARTIAL],
    }
    return render(request, "accounts/token.html", context)
