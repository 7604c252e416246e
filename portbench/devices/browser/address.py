"""Where the server listens, and the names that a page may know it by."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil

from portbench.errors import UnavailableError, UsageError

LOOPBACK = "127.0.0.1"
_LOCALHOST = "localhost"
_EVERYWHERE = "0.0.0.0"


@dataclass(frozen=True)
class Address:
    host: str = LOOPBACK
    port: int = 0  # any that is free
    secure: bool = False

    @classmethod
    def parse(cls, listen: str) -> "Address":
        """Browsers give WebGPU to `localhost` without HTTPS, so that alone goes without."""
        try:
            parts = urlsplit("//" + listen.strip())
            host, port = parts.hostname, parts.port
            if (
                not host
                or host.isdigit()
                or parts.netloc != listen.strip()
                or parts.username is not None
            ):
                raise ValueError
            host = host.encode("idna").decode()
        except ValueError:
            raise UsageError(
                f"--listen takes HOST or HOST:PORT, such as {_EVERYWHERE} or 192.168.1.20:8443, "
                f"and not {listen!r}"
            ) from None
        if host == "::":
            raise UsageError(f"give --listen one IPv6 address, or {_EVERYWHERE} for all of IPv4")
        return cls(host, port or 0, secure=host != _LOCALHOST)

    def names(self) -> list[str]:
        """What the address bar may hold, the likeliest first."""
        if self.host == _EVERYWHERE:
            return _own_addresses()
        return (
            [self.host] if self.secure else list(dict.fromkeys([self.host, _LOCALHOST, LOOPBACK]))
        )

    def bind(self) -> socket.socket:
        host = LOOPBACK if self.host == _LOCALHOST else self.host
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return socket.create_server((host, self.port), family=family)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise UnavailableError(f"cannot listen on {self}: {cause}") from None

    def __str__(self) -> str:
        return authority(self.host, self.port)


def authority(host: str, port: int) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def _own_addresses() -> list[str]:
    working = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        ipaddress.IPv4Address(each.address)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if name in working and each.family == socket.AF_INET
    ]
    reachable = [str(each) for each in found if not each.is_loopback and not each.is_link_local]
    # Home networks use the first two. Containers and VPNs mostly use others.
    reachable.sort(key=lambda each: (not each.startswith("192.168."), not each.startswith("10.")))
    return [*reachable, LOOPBACK]
