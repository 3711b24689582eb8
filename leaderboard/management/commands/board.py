import json
from argparse import ArgumentParser
from typing import Any

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.commands import BitsiftCommand
from core.errors import Refusal, quoted
from leaderboard import hosts
from leaderboard.across import actions, boards
from leaderboard.across.scopes import Period, Ranks, Scope, clean_day
from tags.segments.asked import parse_checked


class Command(BitsiftCommand):
    help = "Print the top givers or hosts of a period. Or tag the givers, or finalise the period."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ranks", nargs="?", default="givers", choices=list(map(str, Ranks)))
        parser.add_argument("--period", default="all", choices=list(map(str, Period)))
        parser.add_argument("--on", default="", metavar="DAY", help="a day in it (today)")
        parser.add_argument("--host", help="only this host's fans")
        parser.add_argument("--query", help="only the givers who match it")
        parser.add_argument("--top", type=int, default=10, help="how many (10)")
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--json", action="store_true", dest="as_json")
        instead.add_argument("--tag", help="give this tag to them")
        instead.add_argument("--finalise", action="store_true", help="freeze the period's boards")
        instead.add_argument("--reopen", action="store_true", help="count what came late")

    def handle(self, *, top: int, tag: str | None, query: str | None, **options: Any) -> None:
        actor, ranks, host = Actor.at_shell(), Ranks(options["ranks"]), hosts.clean(options["host"])
        if ranks is Ranks.HOSTS and (host or query is not None or tag is not None):
            raise Refusal(_("--host, --query and --tag are for givers. Leave them out."))
        if not 1 <= top < 2**31:
            raise Refusal(
                _("--%(name)s is from 1 to %(limit)s.") % {"name": "top", "limit": f"{2**31 - 1:,}"}
            )
        scope = Scope.of(ranks, Period(options["period"]), clean_day(options["on"]), host)
        audience = None if query is None else parse_checked(actor, query)
        if options["finalise"] or options["reopen"]:
            actions.set_finalised(actor, scope, options["finalise"])
            said = _("%s is finalised.") if options["finalise"] else _("%s is open again.")
            self.stdout.write(said % scope.when)
        elif tag is not None:
            added = actions.save_as_tag(actor, scope, tag, top, audience).effects[0].added
            counts = {"tag": quoted(tag), "added": f"{added:,}"}
            self.stdout.write(_("Users added to %(tag)s: %(added)s.") % counts)
        else:
            with boards.opened(scope, audience) as board:
                rows = [(n, e.user_id, e.contribution) for n, e in board.page(0, top) if e.user_id]
            self._print(rows, ranks, as_json=options["as_json"])

    def _print(self, rows: list[tuple[int, str, int]], ranks: Ranks, *, as_json: bool) -> None:
        if as_json:
            names = "rank", "user" if ranks is Ranks.GIVERS else "host", "contribution"
            entries = [dict(zip(names, row, strict=True)) for row in rows]
            self.stdout.write(json.dumps(entries, ensure_ascii=False))
        else:
            for row in rows:
                self.stdout.write("\t".join(map(str, row)))
