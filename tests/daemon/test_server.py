"""The control socket and its client, with a stand-in for the loop."""

import asyncio
import contextlib
import json
import socket
import stat
import threading
import time

import pytest

from gazed.config.daemon import DaemonSection
from gazed.config.errors import InputError, NoDaemon, Refusal
from gazed.daemon import protocol
from gazed.daemon.claims import Claims
from gazed.daemon.client import Client
from gazed.daemon.downlink import Downlink
from gazed.daemon.places import short_address, stop_socket
from gazed.daemon.server import ControlServer

STATUS = b'{"command": "status"}\n'


class Served:
    def __init__(self, path, stack):
        self.path, self.requests, self._stack = path, [], stack
        self.claims = stack.enter_context(Claims())
        self.claims.take_socket(path, lambda: None)
        self.downlink, self._events, self._now_s = Downlink(1000), asyncio.new_event_loop(), 0.0
        serving = self._events.create_task(
            ControlServer(self.claims.listener, self._answer, self._follow).serve()
        )
        thread = threading.Thread(target=self._run, args=(serving,))
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._events.call_soon_threadsafe, serving.cancel)

    def _run(self, serving):
        with asyncio.Runner(loop_factory=lambda: self._events) as runner:
            runner.run(asyncio.wait([serving]))

    def _follow(self, request):
        return self.downlink.follow(request.after)

    async def _answer(self, request):
        self.requests.append(request)
        if request.command == "home":
            raise Refusal("Not now.")
        return {"status": {"state": request.command}}

    def client(self, **options):
        return self._stack.enter_context(Client(self.path, **options))

    def raw(self, greeted=True):
        connection = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        with short_address(self.path) as address:
            connection.connect(address)
        connection.settimeout(20)
        lines = self._stack.enter_context(connection.makefile("rb"))
        if greeted:
            assert json.loads(lines.readline())["protocol"] == protocol.VERSION
        return connection, lines

    def sample(self, count, padding=""):
        async def advance():
            for _ in range(count):
                self._now_s += 1
                self.downlink.advance(
                    self._now_s, DaemonSection(), lambda: {"captured_s": self._now_s, "x": padding}
                )

        asyncio.run_coroutine_threadsafe(advance(), self._events).result()


@pytest.fixture
def served(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Served(tmp_path / ("deeper than a socket's address allows " * 3) / "gazed.sock", stack)


def test_only_owner_and_group_may_connect(served):
    assert {stat.S_IMODE(path.stat().st_mode) for path in (served.path, stop_socket(served.path))} == {0o660}


def test_the_client_sends_typed_requests_and_raises_typed_errors(served):
    client = served.client()
    assert client.look(1, -2, 0.5)["state"] == "look"
    client.follow([(1, 0.5, 0, 0)])
    client.set({"gaze.law": "pid", "gaze.learning": False}, "gaze.kp_scale=2")
    look, follow, setting = served.requests
    assert (look.target_m, follow.waypoints) == ((1, -2, 0.5), ((1, 0.5, 0, 0),))
    assert setting.settings == ['gaze.law="pid"', "gaze.learning=false", "gaze.kp_scale=2"]
    assert 0 < look.expires_s - time.monotonic() + 60 <= protocol.DEFAULT_LIFETIME_S + 60
    with pytest.raises(Refusal, match="Not now"):
        client.home()
    with pytest.raises(InputError, match="finite"):
        client.drive(float("nan"), 0)
    assert len(served.requests) == 4


def test_without_a_daemon_the_client_says_so(tmp_path):
    with pytest.raises(NoDaemon, match="gazed start"):
        Client(tmp_path / "none" / "gazed.sock").estop()


def test_estop_reaches_the_loops_socket_before_the_daemon(served):
    served.client().estop(cut=True)
    assert served.claims.stop_receiver.recv(16, socket.MSG_DONTWAIT) == protocol.CUT


@pytest.mark.parametrize(
    "line", [b"\n", b"arm\n", b"\xff\xfe\n", b"[" * 60_000 + b"\n", b'{"command":"arm"}\n'], ids=len
)
def test_a_malformed_request_gets_an_error_and_the_connection_goes_on(served, line):
    connection, lines = served.raw()
    connection.sendall(line + STATUS.replace(b"\n", b"\r\n"))
    assert json.loads(lines.readline())["error"] == "invalid"
    assert "status" in json.loads(lines.readline())
    assert len(served.requests) == 1


def test_an_oversized_request_is_refused_with_the_limit(served):
    connection, lines = served.raw()
    connection.sendall(b" " * (protocol.MAX_REQUEST_BYTES + 100))
    assert str(protocol.MAX_REQUEST_BYTES) in json.loads(lines.readline())["message"]
    assert lines.readline() == b""


def test_a_request_that_never_ends_is_dropped_but_an_idle_client_is_not(served, monkeypatch):
    monkeypatch.setattr(protocol, "CLIENT_TIMEOUT_S", 0.2)
    (idle, answers), (slow, lines) = served.raw(), served.raw()
    slow.sendall(b'{"comm')
    assert "newline" in json.loads(lines.readline())["message"]
    assert lines.readline() == b""
    idle.sendall(STATUS)
    assert "status" in json.loads(answers.readline())


def test_a_flood_is_paced_and_a_client_that_never_reads_is_dropped(served, monkeypatch):
    monkeypatch.setattr(protocol, "CLIENT_TIMEOUT_S", 0.2)
    flooder, _ = served.raw()
    began_s = time.monotonic()
    flooder.sendall(STATUS * 5000)
    assert served.client().estop()["state"] == "estop"
    with pytest.raises(ConnectionError):
        while True:
            flooder.sendall(STATUS * 1000)
    assert len(served.requests) <= 2 + (time.monotonic() - began_s) * protocol.MAX_REQUESTS_PER_S


def test_too_many_connections_keep_nobody_out(served):
    planner, answers = served.raw()
    planner.sendall(STATUS)
    answers.readline()
    time.sleep(0.1)
    crowd = [served.raw() for _ in range(2 * protocol.MAX_CLIENTS)]
    assert served.client().estop()["state"] == "estop"
    assert crowd[0][1].readline() == b""
    planner.sendall(STATUS)
    assert "status" in json.loads(answers.readline())


def test_a_client_that_was_dropped_connects_again_by_itself(served):
    client = served.client()
    client.status()
    for _ in range(protocol.MAX_CLIENTS + 1):
        served.client().status()
    assert client.arm()["state"] == "arm"


def test_a_subscriber_gets_the_backlog_in_order_after_an_outage(served):
    served.sample(3)
    with contextlib.closing(served.client().subscribe(after=0)) as samples:
        assert [next(samples)["sequence"] for _ in range(2)] == [1, 2]
        # Far more than the socket holds, while it is not reading.
        served.sample(900, padding="x" * 2000)
        assert served.client().status()["state"] == "status"
        assert [next(samples)["captured_s"] for _ in range(900)] == list(range(4, 904))
    with pytest.raises(InputError, match="restart"):
        next(served.client().subscribe(after=5000))
