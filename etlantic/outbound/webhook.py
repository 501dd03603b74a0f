"""Deliver a JSON body to a URL, checking each address before it is used."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TypeAlias
from urllib.parse import urljoin

from etlantic.diagnostics import Code, DiagnosticError, FailureKind, expect, fault
from etlantic.graph import RetryPolicy
from etlantic.outbound.policy import OutboundPolicy
from etlantic.outbound.transport import Endpoint, Reply, Request, post, resolve

Text: TypeAlias = str | Callable[[], str]
"""A `Secret`, or any other callable, is read only when something is sent."""

_KEEP_THE_BODY = (307, 308)  # The other redirects ask for a GET, which would drop the event.
_BUSY = (408, 425, 429)
_HEADER = re.compile(r"[\w-]+", re.ASCII), re.compile(r"[ -~]*")


@dataclass(frozen=True, repr=False)
class Webhook:
    url: Text
    _: KW_ONLY
    headers: Mapping[str, Text] = field(default_factory=dict)
    """Sent only to the origin of `url`, and not where a redirect leads."""
    retry: RetryPolicy = field(default_factory=RetryPolicy)
    resolver: Callable[[str, int], Sequence[str]] = resolve
    transport: Callable[[Request], Reply] = post

    def __post_init__(self) -> None:
        expect("retry", self.retry, RetryPolicy, "RetryPolicy(attempts=3)")
        if not all(isinstance(v, str) or callable(v) for v in (self.url, *self.headers.values())):
            raise fault(Code.INVALID_ARGUMENT, "A webhook's URL and headers are text or a Secret.")

    def __repr__(self) -> str:
        return "Webhook(...)"

    def check(self, policy: OutboundPolicy | None) -> None:
        """What planning can tell, with no secret read and no name looked up."""
        if isinstance(self.url, str):
            (policy or OutboundPolicy()).check(Endpoint.of(self.url))

    def send(self, body: bytes, key: str, policy: OutboundPolicy | None) -> Endpoint:
        """One attempt. Gives the endpoint that took the body, or raises."""
        policy = policy or OutboundPolicy()
        first = to = Endpoint.of(_read(self.url))
        plain = {"Content-Type": "application/json", "Idempotency-Key": key}
        full = {**plain, **self._headers()}
        for _ in range(policy.max_redirects + 1):
            reply = self._post(to, full if str(to) == str(first) else plain, body, policy)
            if 200 <= reply.status < 300:
                return to
            if reply.status not in _KEEP_THE_BODY or not reply.location:
                passing = reply.status >= 500 or reply.status in _BUSY
                raise _failed(f"{to} answered with status {reply.status}", passing)
            to = _redirected(to, reply.location)
        raise _failed(f"{first} redirected more than {policy.max_redirects} times", False)

    def _headers(self) -> dict[str, str]:
        headers = {name: _read(value).strip() for name, value in self.headers.items()}
        for name, value in headers.items():
            if not (_HEADER[0].fullmatch(name) and _HEADER[1].fullmatch(value)):
                raise _failed(f"The header {name!r} has a character that HTTP forbids", False)
        return headers

    def _post(
        self, to: Endpoint, headers: Mapping[str, str], body: bytes, policy: OutboundPolicy
    ) -> Reply:
        policy.check(to)
        try:
            *earlier, last = addresses = self.resolver(to.host, to.port)
            for address in addresses:
                policy.check_address(to, address)
            for address in earlier:
                try:
                    return self.transport(Request(to, address, headers, body, policy.timeout))
                except OSError:
                    continue  # If none answers, the last one's error is reported.
            return self.transport(Request(to, last, headers, body, policy.timeout))
        except OSError as error:
            raise _failed(f"{to} could not be reached: {error}", True) from error


def _read(text: Text) -> str:
    return text if isinstance(text, str) else text()


def _redirected(source: Endpoint, location: str) -> Endpoint:
    try:
        return Endpoint.of(urljoin(f"{source}{source.target}", location))
    except (ValueError, DiagnosticError):
        message = f"{source} redirected to something that is not a plain http or https URL."
        raise fault(Code.OUTBOUND_DENIED, message) from None


def _failed(what: str, passing: bool) -> DiagnosticError:
    kind = FailureKind.TRANSIENT if passing else FailureKind.PERMANENT
    return fault(Code.DELIVERY_FAILED, f"{what.rstrip('.')}.", kind=kind)
