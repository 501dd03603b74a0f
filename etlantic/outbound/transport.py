"""One POST to one address, with no second look-up, no redirect and no proxy."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from etlantic.diagnostics import Code, fault

PORTS = {"https": 443, "http": 80}
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A URL. Only its origin is ever shown, because a webhook's path is often its password."""

    scheme: str
    host: str
    port: int
    target: str = field(repr=False)

    @classmethod
    def of(cls, url: str) -> Endpoint:
        try:
            parts = urlsplit(url.strip())
            host, port = host_name(parts.hostname or ""), parts.port
        except ValueError:
            host = ""  # Its message would quote the URL.
        if not _HOST.fullmatch(host) or parts.scheme not in PORTS or "@" in parts.netloc:
            message = "A webhook's URL must be http or https, with a host and no user or password."
            raise fault(Code.OUTBOUND_DENIED, message, "Put credentials in its headers.")
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        escaped = quote(target, safe="%/?:@!$&'()*+,;=")
        return cls(parts.scheme, host, port or PORTS[parts.scheme], escaped)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == PORTS[self.scheme] else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


@dataclass(frozen=True, slots=True)
class Request:
    endpoint: Endpoint
    address: str
    """What to connect to: an address of the host that the policy has approved."""
    headers: Mapping[str, str] = field(repr=False)
    body: bytes
    timeout: float


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    location: str | None = None


def host_name(text: str) -> str:
    return text.strip("[]").rstrip(".").encode("idna").decode().lower()


def resolve(host: str, port: int) -> Sequence[str]:
    import socket

    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def post(request: Request) -> Reply:
    """Raises `OSError` if there is no reply. The reply's body is never read."""
    import socket
    import ssl
    from http.client import HTTPConnection, HTTPException

    to = request.endpoint
    with closing(HTTPConnection(to.host, to.port)) as connection:
        connection.sock = socket.create_connection((request.address, to.port), request.timeout)
        if to.scheme == "https":
            tls = ssl.create_default_context()
            connection.sock = tls.wrap_socket(connection.sock, server_hostname=to.host)
        try:
            headers = {**request.headers, "Host": to.authority}
            connection.request("POST", to.target, request.body, headers)
            with connection.getresponse() as reply:
                return Reply(reply.status, reply.getheader("Location"))
        except HTTPException as error:  # Its message would quote what the server sent.
            raise ConnectionError(f"no HTTP reply ({type(error).__name__})") from None
