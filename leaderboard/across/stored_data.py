"""Boards across rooms as a kind of stored data."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import Row, execute, execute_in
from core.stored_data import Erased, StoredData
from leaderboard import postings, ranking
from leaderboard.across import bands, faults, scores, tallies
from leaderboard.across.journal import ERASED
from leaderboard.across.scopes import Ranks
from leaderboard.across.scores import SUBJECT_FROM, Changes
from leaderboard.models import Band, Finalisation, Posting, Room, Score, Screen, Tally
from tags.query.names import name_key
from tags.store import own_events
from tags.store.ids import UNKNOWN


class Boards(StoredData):
    backed_up = (Posting, Finalisation, Screen)
    not_backed_up = (Band, Score, Tally)
    history = {
        "period_finalised": gettext_lazy("Finalised the boards of %(period)s"),
        "period_reopened": gettext_lazy("Reopened the boards of %(period)s"),
        "givers_tagged": gettext_lazy("Tagged top givers (%(period)s) “%(name)s”"),
        "fans_tagged": gettext_lazy("Tagged fans of “%(host)s” (%(period)s) “%(name)s”"),
        "board_shared": gettext_lazy("Made a big-screen link for “%(board)s” (%(period)s)"),
        "board_revoked": gettext_lazy("Revoked the big-screen link of “%(board)s” (%(period)s)"),
    }

    def faults(self) -> Iterator[str]:
        if not faults.postings_agree():
            yield _("The boards across rooms, or the event bitsift_gift, disagree with the gifts.")
        for scope in faults.wrong_tallies():
            said = _("The board “%(board)s” (%(period)s) is added up wrongly.")
            yield said % {"board": scope.title, "period": scope.code}

    def empty(self) -> None:
        gone = [tally.hash_tag for tally in Tally.objects.all()]
        for model in (*self.not_backed_up, *self.backed_up):
            execute(f"DELETE FROM {model._meta.db_table}")
        transaction.on_commit(lambda: ranking.forget(gone))

    def restored(self) -> None:
        postings.post_earlier_rooms()

    def values_to_send(self, property: str) -> Iterator[str]:
        if property == own_events.HOST:
            yield from map(name_key, Room.objects.values_list("host", flat=True).distinct())

    def referring_to(self, ids: Sequence[str]) -> list[str]:
        return [user_id for user_id, _number in _postings_of(ids)]

    def erase(self, erased: Erased) -> None:
        """Rooms have withdrawn their gifts. The postings stay, nameless, for finalised periods."""
        numbers = defaultdict(list)
        for user_id, number in _postings_of(erased.ids):
            numbers[user_id].append(number)
        if not (aliases := {user_id: ERASED + secrets.token_hex(12) for user_id in numbers}):
            return
        sql = "UPDATE leaderboard_posting SET user_id = %s, position = %s, name = ''"
        for user_id, alias in aliases.items():
            execute_in(f"{sql} WHERE id IN ({{}})", numbers[user_id], alias, UNKNOWN)
        banded = bands.tallies_naming(encoded := {user_id.encode() for user_id in aliases})
        for tally in Tally.objects.filter(ranks=Ranks.GIVERS):
            erased.hash_tags.add(tally.hash_tag)  # A copy may have one whom the tally has lost.
            if (old := scores.stored(tally, aliases)) or tally.pk in banded:
                new = {aliases[user]: _renamed(score, aliases[user]) for user, score in old.items()}
                tallies.store(tally, Changes(old, new), encoded)


def _postings_of(user_ids: Sequence[str]) -> list[Row]:
    theirs = f"{postings.in_any_volume()} AND user_id IN ({{}})"
    return execute_in(f"SELECT user_id, id FROM leaderboard_posting WHERE {theirs}", user_ids)


def _renamed(score: scores.Score, alias: str) -> scores.Score:
    return scores.Score(score.key[:SUBJECT_FROM] + alias.encode(), UNKNOWN, score.posting, "")
