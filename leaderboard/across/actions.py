"""What operators do to boards across rooms. Each is entered in the history if it changes any."""

import secrets
from datetime import date

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.errors import Refusal
from leaderboard import postings, times
from leaderboard.across import boards, journal
from leaderboard.across.scopes import Scope
from leaderboard.actions import tag_top
from leaderboard.models import Finalisation, Screen
from tags import changes
from tags.query.tree import Query
from tags.store.effects import Outcome
from tags.store.lock import writing


def is_over(scope: Scope) -> bool:
    return scope.bounds[1] <= times.now()


def set_finalised(actor: Actor, scope: Scope, finalised: bool) -> None:
    """For the givers, the hosts and every host's fans at once, so that they agree."""
    if finalised and not is_over(scope):
        raise Refusal(_("Only a day, week or month that has ended can be finalised."))
    with writing():
        if bool(found := journal.finalisation_of(scope)) == finalised:
            return
        if found:
            found.delete()
        else:
            assert scope.first_day
            Finalisation.objects.create(
                period=scope.period,
                first_day=scope.first_day,
                last_posting=postings.last(),
                actor=actor.name,
            )
        action = "period_finalised" if finalised else "period_reopened"
        changes.record(actor, action, period=scope.code)


def save_as_tag(
    actor: Actor, scope: Scope, tag: str, top: int | None, query: Query | None = None
) -> Outcome:
    action, board = "fans_tagged" if scope.host else "givers_tagged", boards.opened(scope, query)
    return tag_top(actor, board, tag, top, action, period=scope.code, host=scope.host)


def screens(scope: Scope, first_day: date | None) -> QuerySet[Screen]:
    """One at most. Without `first_day` it follows the current period."""
    return Screen.objects.filter(**scope.which, first_day=first_day)


def set_screen(actor: Actor, scope: Scope, first_day: date | None, shared: bool) -> None:
    """Sharing again keeps the link, which may be on air."""
    with writing():
        if (found := screens(scope, first_day)).exists() == shared:
            return
        if shared:
            Screen.objects.create(
                **scope.which, first_day=first_day, secret=secrets.token_urlsafe(24)
            )
        else:
            found.delete()
        action = "board_shared" if shared else "board_revoked"
        changes.record(actor, action, board=scope.title, period=scope.code)
