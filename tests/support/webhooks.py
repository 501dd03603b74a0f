"""Two places for outbound events to go: a fake network, and a real server on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from etlantic import OutboundPolicy, RetryPolicy, Webhook
from etlantic.outbound import Reply

PUBLIC = "93.184.216.34"
AT_ONCE = RetryPolicy(backoff="none")
LOOPBACK = OutboundPolicy(
    allowed_hosts=["127.0.0.1", "hooks.test"],
    allowed_schemes=["http", "https"],
    allowed_networks=["127.0.0.1/32"],
    timeout=120,
)


class FakeNetwork:
    """Opens no socket. A host that `addresses` lacks is public, and the last reply repeats."""

    def __init__(self, *replies, addresses=None):
        self.replies = list(replies) or [Reply(204)]
        self.addresses = addresses or {}
        self.lookups, self.requests = [], []

    def webhook(self, url="https://hooks.test/in", **options):
        return Webhook(url, retry=AT_ONCE, resolver=self.resolve, transport=self.post, **options)

    def settings(self, url="https://hooks.test/in", **options):
        policy = OutboundPolicy(allowed_hosts=["hooks.test"])
        return {"webhooks": {"ops": self.webhook(url, **options)}, "outbound_policy": policy}

    def resolve(self, host, port):
        self.lookups.append(host)
        return self.addresses.get(host, [PUBLIC])

    def post(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, BaseException):
            raise reply
        return reply

    @property
    def bodies(self):
        return [json.loads(request.body) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, self.headers, body))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        if status is not None:  # None hangs up without a word.
            self.send_response(status)
            self.send_header("Location", "/moved")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiver(*statuses, tls=None):
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.received, server.statuses = [], list(statuses)
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
