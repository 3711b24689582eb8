"""The main jobs behind PgBouncer in transaction mode, where no session outlasts a transaction."""

from tests import programs
from tests.site import Site


def test_imports_boards_erasure_backup_and_verify(tmp_path):
    (tmp_path / "users.csv").write_text("id,plan\n1,new\nann,new\n2,new\n")
    with (
        programs.postgres() as server,
        programs.pgbouncer(server) as url,
        Site(tmp_path, DATABASE_URL=url).serving() as site,
    ):
        gifts = [{"type": "gift", "id": u, "user": u, "amount": 5} for u in ("1", "2", "ann")]
        site.api("POST", "/rooms/r/events", {"events": gifts})
        site.upload("id,plan\n1,old\nann,old\n")
        site.run("import", "users.csv")
        for _ in range(8):  # psycopg would prepare a statement after five runs.
            assert site.api("POST", "/count", {"query": "plan = new"})["count"] == 3

        assert site.api("POST", "/erasures", {"ids": ["ann"]})["erased"] == 1
        assert site.run("erase", "2") == "Users erased: 1."
        assert site.api("GET", "/erasures") == {"unfinished": []}
        board = site.api("GET", "/rooms/r/board?view=all&query=ALL")["entries"]
        assert [entry["user"] for entry in board] == ["1"]
        site.run("backup", "a.bak")
        assert site.run("verify") == "No faults found."
    assert "Traceback" not in site.log.read_text()
