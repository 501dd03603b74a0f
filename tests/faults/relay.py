"""Stands between a client and the tests' own PostgreSQL server, and drops the connection."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from tests.support.postgres import HOST


class Relay(socketserver.ThreadingTCPServer):
    def __init__(self, server_port):
        super().__init__((HOST, 0), _Connection)
        self.server_port, self.port = server_port, self.server_address[1]
        self.cut_after(None)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def cut_after(self, pieces, lasting=False):
        """`pieces` counts both directions. After a lasting cut, no new connection gets through."""
        self._pieces, self._request, self._lasting = pieces, None, lasting
        self.has_cut = False

    def cut_after_request(self, text, lasting):
        self.cut_after(None, lasting)
        self._request = text

    def passes(self, piece):
        if self.has_cut:
            return not self._lasting
        if self._pieces is not None:
            self._pieces -= 1
            self.has_cut = self._pieces < 0
        elif self._request and self._request in piece:
            self._pieces = 0
        return not self.has_cut


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        with socket.create_connection((HOST, relay.server_port)) as server, suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([client, server], [], [])[0]:
                    if not (piece := end.recv(8192)) or not relay.passes(piece):
                        return
                    (server if end is client else client).sendall(piece)
