"""Looking a host up, and telling public addresses from those of the user's own networks."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network

from retinue.core.permissions.hosts import LOOPBACK, Destination

_TRANSLATED = ip_network("64:ff9b::/96")
# Azure serves its machines' metadata at an address that is otherwise public.
_METADATA = ip_address("168.63.129.16")


async def look_up(destination: Destination) -> list[str]:
    """Return a host's addresses, in the order in which to try them."""
    if destination.is_address:
        return ["127.0.0.1", "::1"] if destination.host == LOOPBACK else [destination.host]
    found = await asyncio.get_running_loop().getaddrinfo(destination.host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]).partition("%")[0] for *_, address in found))


def is_public(text: str) -> bool:
    """Return whether an address is on the internet, and is not this machine's."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = ip_address(int(address) & 0xFFFFFFFF) if address in _TRANSLATED else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if not address.is_global or address.is_multicast or address == _METADATA:
        return False
    with suppress(OSError), socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as own:
        own.bind((str(address), 0))
        return False
    return True


def listening_ports() -> set[int]:
    """Return the TCP ports on which this machine listens, as far as Linux tells."""
    ports = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(table) as rows:
            ports |= {int(row[1][-4:], 16) for row in map(str.split, rows) if row[3] == "0A"}
    return ports
