"""Several web processes and workers on PostgreSQL and Redis."""

from concurrent.futures import ThreadPoolExecutor

from tests import programs
from tests.site import Site


def test_each_process_sees_the_others_writes_at_once(tmp_path):
    with programs.postgres_server() as database, programs.redis_server() as redis:
        one, other = (Site(tmp_path, DATABASE_URL=database, REDIS_URL=redis) for _ in range(2))
        with one.serving("--processes", "2", "--workers", "2"), other.serving("--workers", "0"):
            one.api("POST", "/tags/odd/members", {"add": [1, 3]})
            other.token = one.token

            def work(lane):
                writer, reader = (one, other) if lane % 2 else (other, one)
                for n in range(1, 11):
                    user = f"{lane}-{n}"
                    writer.api("POST", f"/tags/t{lane}/members", {"add": [user]})
                    assert (
                        reader.api("POST", "/count", {"query": f"t{lane} XOR odd"})["count"]
                        == n + 2
                    )
                    gift = {"type": "gift", "id": user, "user": lane, "amount": 1}
                    writer.api("POST", "/rooms/r/events", {"events": [gift]})
                    assert reader.api("GET", f"/rooms/r/users/{lane}")["contribution"] == n

            with ThreadPoolExecutor(4) as pool:
                list(pool.map(work, range(4)))
            assert other.api("GET", "/rooms/r")["contribution"] == 40
    for site in (one, other):
        assert not any(
            word in site.log.read_text() for word in ("Traceback", "Redis cannot be used")
        )
