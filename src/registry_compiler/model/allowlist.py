"""Allowlists of hosts and paths. Absent (`None`) means unrestricted, and an empty list means nothing."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated

from pydantic import AfterValidator

from registry_compiler.model.base import invalid

# Whether the first entry allows all that the second does.
Covers = Callable[[str, str], bool]
_HOST_NAME = re.compile(r"(\*\.)?[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def allows(allowlist: Sequence[str] | None, entry: str, covers: Covers) -> bool:
    return allowlist is None or entry in allowlist or any(covers(allowed, entry) for allowed in allowlist)


def meet(own: list[str] | None, other: list[str] | None, covers: Covers = str.__eq__) -> list[str] | None:
    """The intersection: what both lists allow. It equals `own` exactly when `other` takes nothing away."""
    if own is None or other is None:
        return other if own is None else own
    kept = [entry for entry in own if allows(other, entry, covers)]
    narrower = [entry for entry in other if allows(own, entry, covers) and not allows(kept, entry, covers)]
    return sorted(kept + narrower)


@lru_cache(maxsize=4096)
def _network(entry: str) -> IPv4Network | IPv6Network | None:
    """The address or CIDR range that an entry names, or None for a host name."""
    if not (entry[-1:].isdigit() or ":" in entry):
        return None
    try:
        return ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return None


def normal_host(host: str) -> str:
    """The one spelling of a host name, address or network."""
    if network := _network(host):
        return str(network.network_address if network.num_addresses == 1 else network)
    try:
        ascii_host = host if host.isascii() else host.encode("idna").decode()
    except UnicodeError:
        return host
    return ascii_host.lower().removesuffix(".")


def covers_host(wide: str, narrow: str) -> bool:
    """Whether the entry `wide` allows every host that `narrow` does.

    `*.example.com` covers every name below example.com but not that name. A network covers addresses only.
    """
    outer, inner = _network(wide), _network(narrow)
    if outer and inner:
        return inner.network_address in outer and inner.broadcast_address in outer
    if outer or inner:
        return False
    return wide == narrow or (wide.startswith("*.") and narrow.endswith(wide[1:]))


def covers_path(wide: str, narrow: str) -> bool:
    """Whether the entry `wide` allows every path that `narrow` does. A folder covers itself and all below it."""
    if wide == ".":
        return not narrow.startswith(("/", "..", "~"))
    return wide == narrow or narrow.startswith(wide.rstrip("/") + "/")


def is_loopback(host: str) -> bool:
    network = _network(host)
    return network.is_loopback if network else host == "localhost" or host.endswith(".localhost")


def _host_entry(entry: str) -> str:
    host = normal_host(entry.strip())
    if not _network(host) and not _HOST_NAME.fullmatch(host):
        raise invalid(
            "is not a host, a *.domain or a CIDR range",
            "write api.example.com, '*.example.com' or 10.0.0.0/8, with no scheme, port or path",
        )
    return host


def _path_entry(entry: str) -> str:
    path = entry.removesuffix("/**") or entry
    if not path.strip() or "*" in path or "\0" in path:
        raise invalid("is not a path", "name a file or a folder, without wildcards; a folder covers what it holds")
    return posixpath.normpath(path)


HostEntry = Annotated[str, AfterValidator(_host_entry)]
PathEntry = Annotated[str, AfterValidator(_path_entry)]
