"""Connecting to a host that is slow, half there, or behind a forwarder. All on loopback."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from mitbench.hosts import knocking
from mitbench.hosts.knocking import Knocker


@pytest.fixture
def listen(monkeypatch):
    monkeypatch.setattr(knocking, "PAUSE", 0.02)
    with ExitStack() as stack:

        def listen(way="silent"):
            backlog = 0 if way == "dropping" else 100
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=backlog))
            address = listener.getsockname()
            listener.settimeout(30)
            if way == "dropping":
                stack.enter_context(socket.create_connection(address))
            if way == "refusing":
                listener.close()
            return listener, address

        yield listen


def knock(pool, address, has_answered=True):
    knocker = Knocker(*address)
    if has_answered:
        knocker.quickest_greeting = 0.001
    return pool.submit(knocker.connect, 60)


def greet(link, knocked):
    with link:
        link.send(b"SSH-")
        with knocked.result() as near:
            assert near.recv(9) == b"SSH-"


@pytest.mark.parametrize("speaker", [0, 2])
def test_behind_a_forwarder_whichever_connection_is_greeted_wins(listen, speaker):
    listener, address = listen()
    with ThreadPoolExecutor(1) as pool:
        knocked = knock(pool, address)
        links = [listener.accept()[0] for _ in range(3)]
        greet(links[speaker], knocked)
    assert links[1].recv(9) == b""


def test_another_machine_that_has_accepted_is_not_called_again(listen, monkeypatch):
    monkeypatch.setattr(knocking, "ip_address", lambda _: SimpleNamespace(is_loopback=False))
    listener, address = listen()
    with ThreadPoolExecutor(1) as pool:
        knocked = knock(pool, address)
        time.sleep(0.3)
        greet(listener.accept()[0], knocked)
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("way", ["dropping", "refusing"])
@pytest.mark.parametrize("has_answered", [False, True])
def test_a_dead_address_does_not_hide_a_slow_one(listen, monkeypatch, way, has_answered):
    dead, (listener, slow) = listen(way)[1], listen()
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", one) for one in (dead, slow)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    with ThreadPoolExecutor(1) as pool:
        knocked = knock(pool, slow, has_answered)
        time.sleep(0.3)
        greet(listener.accept()[0], knocked)


@pytest.mark.parametrize(
    ("way", "error"), [("refusing", ConnectionRefusedError), ("dropping", TimeoutError)]
)
def test_a_host_that_is_away(listen, way, error):
    with pytest.raises(error):
        Knocker(*listen(way)[1]).connect(0.2)
