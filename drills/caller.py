"""An application that sends each request again until it is answered."""

import http.client
import json
import secrets
import time
from collections import Counter
from typing import Any

from drills.stage import Stage

_PATIENCE_SECONDS = 120


class Refused(Exception):
    pass


class Caller:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.failures: Counter[str] = Counter()

    def __call__(self, method: str, route: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        return self._until_answered(method, f"/api/v1{route}", data, "application/json")

    def track(self, messages: list[dict[str, Any]]) -> Any:
        """By Segment's protocol, which knows no Idempotency-Key."""
        data = json.dumps({"batch": messages}).encode()
        return self._until_answered("POST", "/v1/batch", data, "application/json")

    def upload(self, content: str) -> Any:
        head = '--edge\r\nContent-Disposition: form-data; name="file"; filename="users.csv"'
        data = f"{head}\r\n\r\n{content}\r\n--edge--\r\n".encode()
        kind = "multipart/form-data; boundary=edge"
        return self._until_answered("POST", "/api/v1/imports", data, kind)

    def _until_answered(self, method: str, route: str, data: bytes | None, kind: str) -> Any:
        headers = {
            "Authorization": f"Bearer {self._stage.token}",
            "Content-Type": kind,
            "Idempotency-Key": secrets.token_hex(8),
        }
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            connection = http.client.HTTPConnection("127.0.0.1", self._stage.port, timeout=60)
            try:
                connection.request(method, route, data, headers)
                response = connection.getresponse()
                answer = response.read()
            except (OSError, http.client.HTTPException):
                self.failures["no answer"] += 1
            else:
                if response.status == 200:
                    return json.loads(answer)
                if response.status < 500 and response.status != 429:
                    raise Refused(f"{route}: {answer.decode()}")
                assert b"bitsift verify" not in answer, answer
                self.failures[str(response.status)] += 1
            finally:
                connection.close()
            time.sleep(0.1)
        raise TimeoutError(f"{route} was not answered in {_PATIENCE_SECONDS} s")
