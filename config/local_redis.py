"""Private redis-servers for `serve --local-redis` and `--local-cluster`."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import redis
from django.conf import settings
from django.utils.translation import gettext as _

from core.errors import Refusal

_SLOTS = 16384


@contextmanager
def private_redis(nodes: int) -> Iterator[None]:
    """Puts this process and its children on it. It saves nothing: the database has the truth."""
    program = shutil.which("redis-server")
    if not program:
        raise Refusal(
            _(
                "redis-server is not installed. Install it (apt install redis-server, or brew"
                " install redis), or set REDIS_URL, or use `make run`, which needs no Redis."
            )
        )
    with servers(program, nodes) as started:
        os.environ["REDIS_URL"] = settings.REDIS_URL = f"redis://127.0.0.1:{min(started)}"
        yield


@contextmanager
def servers(program: str, nodes: int) -> Iterator[dict[int, subprocess.Popen[bytes]]]:
    """One server, or several joined as a Cluster, by port."""
    with ExitStack() as stack:
        probes = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for n in range(2 * nodes)
        ]
        ports = [probe.getsockname()[1] for probe in probes]
    buses = dict(zip(ports[:nodes], ports[nodes:], strict=True))
    with ExitStack() as stack:
        started = {}
        for port, bus in buses.items():
            options = f"--bind 127.0.0.1 --port {port} --loglevel warning"
            if nodes > 1:  # The nodes that are left go on serving when one is lost.
                options += f" --cluster-enabled yes --cluster-port {bus}"
                options += " --cluster-require-full-coverage no"
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            command = [program, *options.split(), "--save", ""]
            server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            started[port] = stack.enter_context(server)
            stack.callback(server.kill)
        clients = [stack.enter_context(redis.from_url(f"redis://127.0.0.1:{p}")) for p in buses]
        _wait(lambda: all(client.ping() for client in clients))
        if nodes > 1:
            _join(clients, buses)
        yield started


def _join(clients: list[redis.Redis], buses: dict[int, int]) -> None:
    for index, client in enumerate(clients):
        first, end = (_SLOTS * n // len(clients) for n in (index, index + 1))
        client.execute_command("CLUSTER ADDSLOTSRANGE", first, end - 1)
        client.execute_command("CLUSTER SET-CONFIG-EPOCH", index + 1)
    for client in clients:
        for port, bus in buses.items():
            client.execute_command("CLUSTER MEET", "127.0.0.1", port, bus)

    def ready(client: redis.Redis) -> bool:
        state = client.execute_command("CLUSTER INFO")
        return state["cluster_state"] == "ok" and int(state["cluster_slots_ok"]) == _SLOTS

    _wait(lambda: all(map(ready, clients)))


def _wait(condition: Callable[[], bool]) -> None:
    for _try in range(600):
        with suppress(redis.ConnectionError):
            if condition():
                return
        time.sleep(0.05)
    raise Refusal(_("redis-server did not start. Run it by hand to see why."))
