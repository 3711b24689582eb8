"""Which addresses a connection may reach."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network

from django.utils.translation import gettext as _

from connections.systems.base import Failure
from core.errors import Refusal, quoted

# Where some clouds hand out a machine's credentials outside the link-local ranges.
_METADATA = [ip_network("fd00:ec2::/64"), ip_network("100.100.100.200")]
_TRANSLATED = ip_network("64:ff9b::/96")


def is_forbidden(address: str) -> bool:
    """Whether it is link-local, however it is spelled. A name is not."""
    try:
        found = ip_address(address if ":" in address else socket.inet_aton(address))
    except (OSError, ValueError):
        return False
    if isinstance(found, IPv6Address) and (found.ipv4_mapped or found in _TRANSLATED):
        found = ip_address(found.packed[-4:])
    return found.is_link_local or any(found in each for each in _METADATA)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_forbidden(host: str, *found: str) -> None:
    if any(map(is_forbidden, (host, *found))):
        raise Refusal(
            _("%s is a link-local address, which no connection may reach.") % quoted(host)
        )


def check(host: str) -> None:
    """Before each use, since a name may come to stand for another address."""
    refuse_forbidden(host)
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Failure(
            _("The host name %s is not known. Check its spelling.") % quoted(host)
        ) from None
    refuse_forbidden(host, *(str(each[4][0]) for each in found))
