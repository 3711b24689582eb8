"""What goes wrong. Each fault ends with everything started again. They need Linux."""

import random
import signal
import subprocess
import time
from collections.abc import Callable

from drills.stage import Stage
from tests.programs import wait_for


def kill_the_server(stage: Stage) -> None:
    stage.server.kill()
    stage.server.start()


def kill_the_worker(stage: Stage) -> None:
    stage.worker.kill()
    stage.worker.start()


def flush_redis(stage: Stage) -> None:
    _wait_until_redis_is_used(stage)
    stage.cache.flushall()


def evict_from_redis(stage: Stage) -> None:
    """Some keys and not others, as when memory runs short."""
    _wait_until_redis_is_used(stage)
    for _round in range(10):
        for key in stage.cache.scan_iter(count=1000):
            if random.random() < 0.3:
                stage.cache.delete(key)
        time.sleep(0.03)


def freeze_redis(stage: Stage) -> None:
    _wait_until_redis_is_used(stage)
    stage.redis.running.send_signal(signal.SIGSTOP)
    time.sleep(random.choice([0.5, 1, 3.5]))  # The last outlasts Bitsift's patience.
    stage.redis.running.send_signal(signal.SIGCONT)


def restart_redis(stage: Stage) -> None:
    """From a dump that is out of date, which is worse than from nothing."""
    _wait_until_redis_is_used(stage)
    stage.cache.save()
    time.sleep(0.3)
    stage.redis.kill()
    stage.redis.start()


def restart_postgresql(stage: Stage) -> None:
    assert stage.postgres
    stage.postgres.crash()
    stage.postgres.start()


def fill_the_disk(stage: Stage) -> None:
    """Every write to a file fails past its first bytes, in Bitsift and in PostgreSQL's sessions."""
    ours = [stage.server.running.pid, stage.worker.running.pid]
    owners = [(None, ours)]
    if stage.postgres:
        owners.append((stage.postgres.user, stage.postgres.children()))
    for size, seconds in ((random.choice([0, 50_000]), 1), ("unlimited", 0)):
        for user, pids in owners:
            command = ["prlimit", f"--fsize={size}:", "--pid"]
            runs = [
                subprocess.run([*command, str(p)], user=user, capture_output=True) for p in pids
            ]
            # Some sessions will have ended, and all of them once PostgreSQL has met the limit.
            assert not seconds or any(run.returncode == 0 for run in runs), runs[0].stderr
        time.sleep(seconds)


def _wait_until_redis_is_used(stage: Stage) -> None:
    """A fault in a Redis that Bitsift has given up on would prove nothing."""
    before = stage.scripts_run()
    wait_for(lambda: stage.scripts_run() > before)


ON_SQLITE: list[Callable[[Stage], None]] = [
    kill_the_server,
    kill_the_worker,
    flush_redis,
    evict_from_redis,
    freeze_redis,
    restart_redis,
    fill_the_disk,
]
ON_POSTGRESQL = [*ON_SQLITE, restart_postgresql]
