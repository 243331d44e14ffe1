import socket

import pytest
from websites import Website


class Fence:
    """Lets a test connect only to a port that it listens on itself, and look up no name."""

    def __init__(self):
        self.listening, self.connections, self.breaches = set(), [], []
        self.down = set()  # addresses that play a dead host, with nothing sent

    def stop(self, what):
        self.breaches.append(what)
        raise OSError(f"the test tried to reach {what}")


@pytest.fixture(autouse=True)
def fence(monkeypatch):
    fence = Fence()
    listen, connect = socket.socket.listen, socket.socket.connect

    def own_listen(self, *args):
        fence.listening.add(self.getsockname())
        listen(self, *args)

    def own_connect(self, address):
        if address not in fence.listening:
            fence.stop(address)
        fence.connections.append(address)
        connect(self, address)

    def no_dns(host, port, *args, **options):
        if host in fence.down:
            raise ConnectionRefusedError("Connection refused")
        if host != "127.0.0.1":
            fence.stop(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, port or 0))]

    monkeypatch.setattr(socket.socket, "listen", own_listen)
    monkeypatch.setattr(socket.socket, "connect", own_connect)
    monkeypatch.setattr(socket.socket, "connect_ex", own_connect)
    monkeypatch.setattr(socket, "getaddrinfo", no_dns)
    # ddgs connects from native code, which would pass the rest of the fence.
    monkeypatch.setattr("ddgs.DDGS", lambda **options: fence.stop("ddgs"))
    yield fence
    assert fence.breaches == []


@pytest.fixture
def site(fence):
    with Website() as site:
        site.port = int(site.address.rpartition(":")[2])
        yield site
