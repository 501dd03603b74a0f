"""Every test here uses a fake resolver and a fake transport, so nothing is sent anywhere."""

import socket

import pytest

from etlantic import DiagnosticError, OutboundPolicy
from etlantic.outbound import Reply
from tests.support.webhooks import PUBLIC, FakeNetwork

PRIVATE = [
    *("127.0.0.1", "10.0.0.8", "172.16.0.1", "192.168.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
    *("::1", "::", "fc00::1", "fec0::1", "::ffff:10.0.0.8", "::10.0.0.8", "64:ff9b::a00:8"),
    "2002:a00:8::1",
]
METADATA = [
    *("169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "fd00:ec2::254"),
    *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1"),
]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("The network was used."))


def send(network, url="https://hooks.test/in", headers=None, **policy):
    policy = OutboundPolicy(**{"allowed_hosts": ["hooks.test", "*.other.test"], **policy})
    return network.webhook(url, headers=headers or {}).send(b"{}", "key", policy)


def denied(why=""):
    return pytest.raises(DiagnosticError, match=f"PMSEC120.*{why}")


def test_nothing_is_allowed_by_default():
    with denied("allowed_hosts"):
        FakeNetwork().webhook().send(b"{}", "key", None)


@pytest.mark.parametrize(
    "url",
    [
        *("http://hooks.test/", "ftp://hooks.test/", "file:///etc/hosts", "hooks.test", ""),
        *("https://hooks.test.evil.test/", "https://xhooks.test/", "https://other.test/"),
        *("https://hooks.test@evil.test/", "https://me:pw@hooks.test/", "https://evilother.test"),
        *("https://evil.test\\.other.test/", "https://hooks.test:port/", "https://[::1/"),
        "https://evil.test#.other.test",
    ],
)
def test_a_url_outside_the_allowlist_is_not_even_looked_up(url):
    network = FakeNetwork()
    with denied():
        send(network, url)
    assert network.lookups == network.requests == []


@pytest.mark.parametrize("url", ["https://HOOKS.test./a b", " https://a.b.other.test:8443/é\n"])
def test_an_allowed_host_may_be_spelt_otherwise(url):
    network = FakeNetwork()
    send(network, url)
    assert network.requests[0].endpoint.target in ("/a%20b", "/%C3%A9")


@pytest.mark.parametrize("address", PRIVATE + METADATA)
def test_a_private_address_is_denied_written_resolved_or_redirected_to(address):
    literal = f"https://[{address}]/" if ":" in address else f"https://{address}/"
    behind = {"a.other.test": [PUBLIC, address]}
    for url in (literal, "https://a.other.test/"):
        hosts = ["hooks.test", "a.other.test", address]
        direct = FakeNetwork(addresses=behind)
        with denied(" address"):
            send(direct, url, allowed_hosts=hosts)
        redirected = FakeNetwork(Reply(307, url), addresses=behind)
        with denied(" address"):
            send(redirected, allowed_hosts=hosts)
        assert direct.requests == []
        assert [request.endpoint.host for request in redirected.requests] == ["hooks.test"]


@pytest.mark.parametrize("address", METADATA)
def test_no_setting_allows_a_metadata_address(address):
    network = FakeNetwork(addresses={"hooks.test": [address]})
    with denied("metadata"):
        send(network, allowed_networks=["0.0.0.0/0", "::/0"])
    assert network.requests == []


def test_a_private_range_can_be_allowed_and_no_other():
    inside, outside = (FakeNetwork(addresses={"hooks.test": [f"10.{n}.0.1"]}) for n in (4, 5))
    send(inside, allowed_networks="10.4.0.0/16")
    with denied():
        send(outside, allowed_networks="10.4.0.0/16")
    assert (len(inside.requests), len(outside.requests)) == (1, 0)


def test_the_address_that_was_checked_is_the_one_that_is_used():
    network, answers = FakeNetwork(Reply(307, "/again")), iter([[PUBLIC], ["10.0.0.8"]])
    network.resolve = lambda host, port: next(answers)
    with denied():
        send(network)
    assert [request.address for request in network.requests] == [PUBLIC]


def test_the_next_address_is_tried_if_one_does_not_answer():
    addresses = ["2606:2800:220:1::1", PUBLIC]
    network = FakeNetwork(OSError("no route"), Reply(200), addresses={"hooks.test": addresses})
    send(network)
    assert [request.address for request in network.requests] == addresses


@pytest.mark.parametrize("to", ["https://evil.test/", "http://hooks.test/", "file:///a", "//[x"])
def test_a_redirect_obeys_the_allowlist(to):
    network = FakeNetwork(Reply(308, to))
    with denied():
        send(network)
    assert len(network.requests) == 1


def test_credentials_do_not_follow_a_redirect_to_another_origin():
    network = FakeNetwork(Reply(307, "/b"), Reply(307, "https://a.other.test/"), Reply(200))
    send(network, headers={"Authorization": "Bearer x"})
    assert ["Authorization" in each.headers for each in network.requests] == [True, True, False]


@pytest.mark.parametrize(("status", "sent"), [(307, 4), (302, 1)])
def test_a_redirect_that_loops_or_drops_the_body_is_a_failure(status, sent):
    network = FakeNetwork(Reply(status, "/again"))
    with pytest.raises(DiagnosticError, match="PMSEC121"):
        send(network)
    assert len(network.requests) == sent


def test_a_header_cannot_smuggle_another():
    with pytest.raises(DiagnosticError, match="'Key' has a character") as raised:
        send(FakeNetwork(), headers={"Key": "hunter22\r\nHost: evil.test"})
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize(
    "settings",
    [
        *({"allowed_hosts": [host]} for host in ("*", "https://a.test", "a.test:80", "", 1)),
        *({"allowed_schemes": ["ftp"]}, {"allowed_networks": ["10.0.0.1/8"]}, {"timeout": 0}),
    ],
)
def test_a_malformed_policy_is_refused(settings):
    with pytest.raises(DiagnosticError, match=f"PMDEF001.*{next(iter(settings))}"):
        OutboundPolicy(**settings)
