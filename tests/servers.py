"""The servers that sources and deliveries reach. Each is the real program, on loopback."""

import contextlib
import getpass
import json
import os
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import boto3
import pymysql
import standardwebhooks
from botocore.exceptions import BotoCoreError, ClientError

from tests.programs import free_port, listening, require, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextlib.contextmanager
def _running(port, *command):
    with subprocess.Popen(list(map(str, command)), **QUIET) as server:
        try:
            wait_for(lambda: listening(port))
            yield server
        finally:
            server.kill()


@contextlib.contextmanager
def mariadb():
    """Yields its URL, and a connection that may write."""
    program, port = require("MariaDB", "mariadbd"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        own = ["--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}"]
        own += ["--innodb-log-file-size=8M", "--innodb-buffer-pool-size=16M"]
        install = [require("MariaDB", "mariadb-install-db"), *own, "--skip-test-db"]
        subprocess.run([*install, "--auth-root-authentication-method=normal"], check=True, **QUIET)
        place = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with (
            _running(port, program, *own, *place),
            pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True) as root,
        ):
            root.query("CREATE DATABASE shop CHARACTER SET utf8mb4")
            root.query("GRANT ALL ON shop.* TO shop@localhost IDENTIFIED BY 's3cr/et'")
            root.select_db("shop")
            yield f"mysql://shop:s3cr%2Fet@127.0.0.1:{port}/shop", root


@contextlib.contextmanager
def s3():
    """Yields the URL of a prefix in the bucket `shop`, and a client."""
    program, port = require("S3", "weed"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        keys = [{"accessKey": "KEY", "secretKey": "s3cr/et"}]
        identity = {"name": "shop", "credentials": keys, "actions": ["Admin", "Read", "Write"]}
        (config := Path(folder, "s3.json")).write_text(json.dumps({"identities": [identity]}))
        parts = ("master.port", "volume.port", "filer.port")
        ports = [f"-{p}={free_port()}" for part in parts for p in (part, f"{part}.grpc")]
        command = [program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=50"]
        command += ["-master.electionTimeout=200ms", "-s3", f"-s3.config={config}", *ports]
        command += [f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"]
        command += [f"-s3.localSocket={folder}/s3", f"-filer.localSocket={folder}/filer"]
        with _running(port, *command):
            endpoint = f"http://127.0.0.1:{port}"
            client = boto3.client(
                "s3",
                "us-east-1",
                endpoint_url=endpoint,
                aws_access_key_id="KEY",
                aws_secret_access_key="s3cr/et",
            )

            def ready():
                with contextlib.suppress(BotoCoreError, ClientError):
                    if not client.list_buckets()["Buckets"]:
                        client.create_bucket(Bucket="shop")
                    return client.put_object(Bucket="shop", Key="ready", Body=b"yes")

            wait_for(ready)
            yield f"s3://KEY:s3cr%2Fet@shop/team?endpoint={endpoint}", client


@contextlib.contextmanager
def sftp():
    """Yields its URL, its folder, the user's private key and the host key's fingerprint."""
    program, port = require("OpenSSH", "sshd"), free_port()
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("host", "user"):
            make = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f"{folder}/{name}"]
            subprocess.run(make, check=True)
        Path(folder, "config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nUsePAM no\n"
            f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nSubsystem sftp internal-sftp\n"
        )
        shown = subprocess.check_output(["ssh-keygen", "-lf", f"{folder}/host.pub"], text=True)
        with _running(port, program, "-D", "-f", f"{folder}/config"):
            yield SimpleNamespace(
                url=f"sftp://{getpass.getuser()}@127.0.0.1:{port}{folder}/files",
                folder=Path(folder, "files"),
                key=Path(folder, "user"),
                fingerprint=shown.split()[1],
            )


class Receiver(ThreadingHTTPServer):
    """A webhook's. It verifies each message, and answers it as `behave` says.

    That gives a status, or one with headers. "lose" takes the message and hangs up, and "hang"
    takes it and answers after `hang_seconds`.
    """

    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        scheme = "https" if context else "http"
        self.url = f"{scheme}://127.0.0.1:{self.server_port}/hook/t0ken"
        self.secret, self.script, self.hang_seconds = "", [], 1
        self.attempts, self.taken = [], []  # Each has `id`, `at` and the body's fields.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def behave(self, message):
        step = self.script.pop(0) if self.script else 200
        return step() if callable(step) else step

    def handle_error(self, request, address):
        """A sender may be killed at any time."""

    def users(self, type="entered"):
        """The IDs that it has taken, with each message counted once."""
        latest = {each.id: each for each in self.taken if each.type == f"audience.{type}"}
        return [user["id"] for each in latest.values() for user in each.data["users"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            told = standardwebhooks.Webhook(self.server.secret).verify(body, dict(self.headers))
        except standardwebhooks.WebhookVerificationError:
            return self._answer(401)
        message = SimpleNamespace(id=self.headers["webhook-id"], at=time.monotonic(), **told)
        self.server.attempts.append(message)
        step = self.server.behave(message)
        if step in (200, "lose", "hang"):
            self.server.taken.append(message)
        if step == "hang":
            time.sleep(self.server.hang_seconds)
        if step in ("lose", "hang"):
            return None
        return self._answer(*step if isinstance(step, tuple) else [step])

    def _answer(self, status, headers=()):
        self.send_response(status)
        for name, value in {"content-length": "0", **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
