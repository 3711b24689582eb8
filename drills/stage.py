"""The processes of one installation, each of which can be killed and started again."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import redis

from tests import programs
from tests.site import Site


class Process:
    def __init__(self, command: list[str], site: Site) -> None:
        self._command, self._site = command, site
        self.start()

    def start(self) -> None:
        with self._site.log.open("a") as log:
            self.running = subprocess.Popen(
                self._command,
                cwd=self._site.folder,
                env=self._site.environment,
                stdout=log,
                stderr=log,
            )

    def kill(self) -> None:
        self.running.kill()
        self.running.wait()


class Stage:
    def __init__(self, folder: str, postgres: programs.Postgres | None, stack: ExitStack) -> None:
        self.postgres = postgres
        self.port, redis_port = programs.free_port(), programs.free_port()
        url = f"redis://127.0.0.1:{redis_port}"
        site = self.site = Site(
            folder,
            REDIS_URL=url,
            DATABASE_URL=postgres.url if postgres else "",
            BITSIFT_TIME_ZONE="UTC",
        )
        site.url = f"http://127.0.0.1:{self.port}"
        self.token = site.run("token", "drill", "--role", "admin")
        self.cache = stack.enter_context(redis.Redis.from_url(url))

        def start(*command: object) -> Process:
            process = Process(list(map(str, command)), site)
            stack.callback(process.kill)
            return process

        program = programs.require("Redis", "redis-server")
        self.redis = start(program, "--bind", "127.0.0.1", "--port", redis_port, "--save", "")
        self.server = start(*site.command, "serve", "--port", self.port, "--workers", 0)
        self.worker = start(*site.command, "worker")
        programs.wait_for(lambda: site.get("/healthz"))

    def events_in_groups(self) -> int:
        """Those that are entered in the history together have the same time."""
        sql = (
            "SELECT COALESCE(SUM(n), 0) FROM (SELECT COUNT(*) AS n FROM tags_change"
            " WHERE action = 'events_sent' GROUP BY at) sizes WHERE n > 1"
        )
        return self._number(sql)

    def tails(self) -> int:
        return self._number("SELECT COUNT(*) FROM tags_chunk WHERE number < 0")

    def _number(self, sql: str) -> int:
        with psycopg.connect(self.postgres.url) if self.postgres else self.site.database() as db:
            return int(db.execute(sql).fetchall()[0][0])

    def scripts_run(self) -> int:
        """By Redis, since it started."""
        with suppress(redis.ConnectionError):
            return self.cache.info("commandstats").get("cmdstat_evalsha", {}).get("calls", 0)
        return 0


@contextmanager
def staged(*, on_postgres: bool) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="bitsift-drill-") as folder, ExitStack() as stack:
        postgres = stack.enter_context(programs.postgres()) if on_postgres else None
        stage = Stage(folder, postgres, stack)
        try:
            yield stage
        except BaseException:
            print(Path(stage.site.log).read_text(errors="replace")[-4000:])
            raise
