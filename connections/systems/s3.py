"""A bucket of S3, or of anything that speaks its protocol."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import boto3
import botocore.session
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.utils.translation import gettext as _

from connections.systems import addresses
from connections.systems.base import SECONDS_TO_ANSWER, SECONDS_TO_CONNECT, Files, Listed
from core.errors import Refusal

_CONFIG = Config(
    connect_timeout=SECONDS_TO_CONNECT,
    read_timeout=SECONDS_TO_ANSWER,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Many other services know none of the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class Bucket(Files):
    errors = (BotoCoreError, ClientError, Boto3Error, OSError, ValueError)

    @property
    def address(self) -> str:
        endpoint = urlsplit(self.parameters.get("endpoint", "")).netloc.rpartition("@")[2]
        return f"{super().address} ({endpoint})" if endpoint else super().address

    def check(self) -> None:
        self.allow_parameters("endpoint", "region")
        if not self.host or bool(self.url.username) != bool(self.url.password):
            raise Refusal(_("Write s3://KEY:SECRET@BUCKET/PREFIX, with “/” in the secret as %2F."))
        addresses.refuse_forbidden(urlsplit(self.parameters.get("endpoint", "")).hostname or "")

    def list(self, folder: str) -> list[Listed]:
        root, prefix = self._key(""), self._key(folder and f"{folder}/")
        with self._client() as client:
            asked = {"Bucket": self.host, "Prefix": prefix, "Delimiter": "/"}
            return [
                Listed(
                    each["Key"].removeprefix(root),
                    f"{each['Size']} {each['ETag']}",
                    0,  # An object is never seen half written.
                )
                for page in client.get_paginator("list_objects_v2").paginate(**asked)
                for each in page.get("Contents", ())
                if each["Key"] != prefix
            ]

    def fetch(self, name: str, to: Path) -> None:
        with self._client() as client, to.open("wb") as out:
            # In one request, so that it is all of one version.
            body = client.get_object(Bucket=self.host, Key=self._key(name))["Body"]
            out.writelines(body.iter_chunks(1 << 20))

    def publish(self, file: Path, name: str) -> None:
        with self._client() as client, self.failing(in_doubt=True):
            client.upload_file(str(file), self.host, self._key(name))

    def _key(self, name: str) -> str:
        prefix = unquote(self.url.path).strip("/")
        return f"{prefix}/{name}" if prefix else name

    @contextmanager
    def _client(self) -> Iterator[Any]:
        session = botocore.session.get_session()
        for link_local in ("iam-role", "container-role"):
            session.get_component("credential_provider").remove(link_local)
        with self.failing():
            client = boto3.Session(botocore_session=session).client(
                "s3",
                aws_access_key_id=unquote(self.url.username or "") or None,
                aws_secret_access_key=unquote(self.url.password or "") or None,
                endpoint_url=self.parameters.get("endpoint"),
                region_name=self.parameters.get("region"),
                config=_CONFIG,
            )
            with closing(client):
                addresses.check(urlsplit(client.meta.endpoint_url).hostname or "")
                yield client
