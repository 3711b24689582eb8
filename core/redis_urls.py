"""Checking a Redis URL, and speaking of its server without its password."""

import re
from urllib.parse import parse_qsl, urlsplit

_SECONDS = r"(?=.*[1-9])[0-9]{0,6}\.?[0-9]{1,6}"
# redis-py takes any option, and fails at the first command or changes what replies look like.
_OPTIONS = {
    "db|health_check_interval|max_connections": "[0-9]+",
    "protocol": "[23]",
    "socket_timeout|socket_connect_timeout": _SECONDS,
    "username|password|client_name|retry_on_timeout": ".+",
}
_TCP_OPTIONS = _OPTIONS | {"socket_keepalive": ".+"}
_TLS_OPTIONS = _TCP_OPTIONS | {
    "ssl_cert_reqs": "none|optional|required",
    "ssl_(ca_certs|ca_path|ca_data|certfile|keyfile|password|ciphers|check_hostname)": ".+",
}
_BY_SCHEME = {"unix": _OPTIONS, "redis": _TCP_OPTIONS, "rediss": _TLS_OPTIONS}


def address(url: str) -> str | None:
    """Its host, port and database, or its socket. None if the URL is malformed."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
        url.encode()
        options = parse_qsl(parts.query, strict_parsing=True)
    except ValueError:
        return None
    if parts.scheme not in _BY_SCHEME or not url.startswith(f"{parts.scheme}://"):
        return None
    # An unescaped "/", "?" or "#" in the password would make its start the host or the port.
    if "@" in parts.path or "#" in url or not all(_known(parts.scheme, *o) for o in options):
        return None
    if parts.scheme == "unix":
        return parts.path or None
    if re.fullmatch(r"[\w.:%-]+", host) and port != 0 and re.fullmatch("/?|/[0-9]+/?", parts.path):
        return f"{f'[{host}]' if ':' in host else host}:{port or 6379}{parts.path.rstrip('/')}"
    return None


def _known(scheme: str, name: str, value: str) -> bool:
    return any(
        re.fullmatch(names, name) and re.fullmatch(values, value, re.DOTALL)
        for names, values in _BY_SCHEME[scheme].items()
    )


def reason(error: Exception) -> str:
    """A server without HELLO quotes that command's arguments, the password among them."""
    return str(error).partition(", with args")[0].rstrip(".")
