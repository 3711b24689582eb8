"""The gift budget beside an audience."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from config.accounts.access import requires
from config.accounts.roles import Right
from config.errors import Refusal
from config.web import typed
from tags import budgets


@requires(Right.COUNT)
def budget(request: HttpRequest) -> HttpResponse:
    """`users` is the exportable count on screen, so that the two always agree."""
    users, take_up, cost = (typed(request, name) for name in ("users", "take_up", "unit_cost"))
    context = {}
    if users.isdecimal() and len(users) < 19 and take_up and cost:
        try:
            found = budgets.estimate(int(users), take_up, cost)
            context = {"gifts": f"{found.gifts:,f}", "amount": f"{found.total:,f}"}
        except Refusal as refusal:
            context = {"problem": str(refusal)}
    return render(request, "tags/budget.html#sum", context)
