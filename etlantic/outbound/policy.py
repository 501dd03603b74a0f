"""Where requests may go."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from etlantic.diagnostics import Code, DiagnosticError, fault, quoted
from etlantic.outbound.transport import PORTS, Endpoint, host_name

_METADATA = (
    "169.254.0.0/16",  # AWS, Azure, Google and most others
    "fe80::/10",
    "fd00:ec2::/32",  # AWS
    "fd20:ce::254",  # Google
    "168.63.129.16",  # Azure, and not a private address
    "100.100.100.200",  # Alibaba
    "192.0.0.192",  # Oracle
)
_NAT64 = "64:ff9b::/96"


@dataclass(frozen=True, kw_only=True)
class OutboundPolicy:
    """By default nothing is allowed."""

    allowed_hosts: Collection[str] = ()
    """Names or addresses. `*.example.com` stands for every name below that one."""
    allowed_schemes: Collection[str] = ("https",)
    allowed_networks: Collection[str] = ()
    """Ranges that are not public, such as `10.4.0.0/16`, that an allowed host may lie in."""
    max_redirects: int = 3
    timeout: float = 10.0
    """Seconds for each wait: to connect, to send, and for the reply."""

    def __post_init__(self) -> None:
        for name, tidy in (
            ("allowed_hosts", _pattern),
            ("allowed_schemes", _scheme),
            ("allowed_networks", lambda text: str(ip_network(text))),
        ):
            given = getattr(self, name)
            try:
                tidied = sorted(map(tidy, [given] if isinstance(given, str) else given))
            except (ValueError, TypeError, AttributeError) as error:
                raise fault(Code.INVALID_ARGUMENT, f"{name} is wrong: {error}.") from error
            object.__setattr__(self, name, tuple(tidied))
        if self.max_redirects < 0 or not self.timeout > 0:
            message = "max_redirects cannot be negative, and timeout must be above 0."
            raise fault(Code.INVALID_ARGUMENT, message)

    def check(self, to: Endpoint) -> None:
        """All that can be known without looking the name up."""
        if to.scheme not in self.allowed_schemes:
            raise _denied(to, f"the allowed schemes are {quoted(self.allowed_schemes) or 'none'}")
        if not any(_matches(pattern, to.host) for pattern in self.allowed_hosts):
            raise _denied(to, f"'{to.host}' is not among the outbound policy's allowed_hosts")
        if _is_address(to.host):
            self.check_address(to, to.host)

    def check_address(self, to: Endpoint, text: str) -> None:
        address = _innermost(ip_address(text))
        if _within(address, _METADATA):
            raise _denied(to, f"{text} is a metadata or link-local address, which nothing allows")
        if not (_is_public(address) or _within(address, self.allowed_networks)):
            raise _denied(to, f"{text} is not a public address, and not in allowed_networks")


def _denied(to: Endpoint, why: str) -> DiagnosticError:
    return fault(Code.OUTBOUND_DENIED, f"A request to {to} is denied: {why}.")


def _pattern(text: str) -> str:
    host = host_name(text)
    name = host.removeprefix("*.")
    if not _is_address(host) and not name.translate(str.maketrans("", "", "._-")).isalnum():
        raise ValueError("give hosts such as hooks.example.com, with no scheme, port or path")
    return host


def _scheme(text: str) -> str:
    if text.lower() not in PORTS:
        raise ValueError(f"there are only {quoted(PORTS)}")
    return text.lower()


def _matches(pattern: str, host: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _innermost(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address that carries an IPv4 one is judged as that."""
    if isinstance(address, IPv4Address):
        return address
    if _within(address, [_NAT64]):
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    special = address.is_multicast or address.is_reserved
    return address.is_global and not (special or getattr(address, "is_site_local", False))


def _within(address: IPv4Address | IPv6Address, networks: Collection[str]) -> bool:
    return any(address in ip_network(network) for network in networks)
