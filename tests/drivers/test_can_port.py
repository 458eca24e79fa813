"""`CanPort` on python-can's real clients, against the faults that their users report."""

import contextlib
import errno
import os
import select
import socket
import threading
import time
import tty

import can
import pytest
from can.interfaces.socketcan.socketcan import build_can_frame, capture_message
from hypothesis import given
from hypothesis import strategies as st

from gazed.config.base import CanLink
from gazed.drivers import slcan as lawicel
from gazed.drivers.can_frames import MAX_FRAMES, data_frame, remote_frame
from gazed.drivers.can_port import MAX_FAILED_SENDS, CanPort
from gazed.drivers.ports import LinkDown, SystemPorts

PATIENCE_S = 5.0
GOOD_LINE = b"t4233800001\r"
REQUEST = data_frame(0x404, b"\x30")


def opened(link, ports=None):
    port = CanPort(ports or SystemPorts(), link, time.monotonic)
    port.open()
    return port


def next_frame(port):
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s:
        if port.receive(1, 0.01):
            return port.frame(0)[:2]
    raise AssertionError("no frame arrived")


def read_until(descriptor, ending):
    data = b""
    while not data.endswith(ending) and select.select([descriptor], [], [], PATIENCE_S)[0]:
        data += os.read(descriptor, 4096)
    return data


@pytest.fixture
def slcan():
    """A port on a pty, and the adapter's end of it."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    port = opened(CanLink(interface="slcan", channel=os.ttyname(theirs)))
    with open(ours, "r+b", buffering=0) as adapter:
        yield port, adapter
    port.close()
    os.close(theirs)


def test_slcan_sets_the_bit_rate_and_sends_standard_ids(slcan):
    port, adapter = slcan
    port.send(REQUEST)
    sent = read_until(adapter.fileno(), b"t404130\r")
    assert b"S8\r" in sent and sent.endswith(b"O\rt404130\r")


@pytest.mark.parametrize(
    "line",
    [
        b"\r",
        b"z\r",
        b"\a",
        b"t42\r",
        b"tXYZ3800001\r",
        b"t4233ZZ0001\r",
        b"t42388000\r",
        b"r4233\r",
        b"T000004230\r",
    ],
)
def test_slcan_skips_acknowledgements_and_damaged_lines_without_hiding_what_follows(slcan, line):
    port, adapter = slcan
    adapter.write(line + GOOD_LINE)
    assert next_frame(port) == (0x423, b"\x80\x00\x01")


def test_slcan_leans_on_nothing_private_in_python_can():
    assert lawicel.SlcanBus.__bases__ == (can.BusABC,)
    inherited = {name for name in dir(can.BusABC) if name[0] == "_" and name[1] != "_"} - {"_abc_impl"}
    assert not inherited & {*vars(lawicel.SlcanBus)}


def test_slcan_sends_what_python_cans_client_would(slcan):
    port, adapter = slcan
    contents = [(0x404, b"\x30"), (0x02E, bytes.fromhex("000080BE00000000")), (0, b"")]
    port.send(b"".join(data_frame(*each) for each in contents) + remote_frame(0x029, 8))
    frames = [can.Message(0.0, can_id, False, data=data) for can_id, data in contents]
    frames.append(can.Message(arbitration_id=0x029, is_extended_id=False, is_remote_frame=True, dlc=8))
    ours = read_until(adapter.fileno(), b"r0298\r").rpartition(b"O\r")[2]
    with can.Bus(port._bus._port.name, "slcan", bitrate=10**6, sleep_after_open=0) as peer:
        for frame in frames:
            peer.send(frame)
        assert read_until(adapter.fileno(), b"r0298\r").rpartition(b"O\r")[2] == ours


@given(st.integers(0, 0x7FF), st.binary(max_size=8), st.sampled_from(["", "EA5F"]))
def test_slcan_reads_any_frame_with_or_without_the_adapters_timestamp(can_id, data, stamp):
    message = lawicel._decode(f"t{can_id:03X}{len(data)}{data.hex()}{stamp}".encode())
    assert (message.arbitration_id, message.data, message.is_extended_id) == (can_id, data, False)


def test_slcan_does_not_report_an_empty_queue_at_an_acknowledgement(slcan):
    port, adapter = slcan
    adapter.write(b"z\rz\r" + GOOD_LINE)
    time.sleep(0.2)
    assert port.receive() == 1


def test_slcan_recovers_from_a_byte_that_is_not_text(slcan):
    port, adapter = slcan
    adapter.write(b"t4\xff3\r")
    deadline_s = time.monotonic() + PATIENCE_S
    while not port.bad_frames and time.monotonic() < deadline_s:
        port.receive(1, 0.01)
    adapter.write(GOOD_LINE)
    assert port.bad_frames and next_frame(port) == (0x423, b"\x80\x00\x01")


@pytest.mark.timeout(20)
def test_slcan_gives_up_on_an_adapter_that_stops_reading(slcan):
    port, _ = slcan
    with pytest.raises(LinkDown, match="takes no frames"):
        for _ in range(100_000):
            port.send(REQUEST)


def test_slcan_reports_an_unplugged_adapter(slcan):
    port, adapter = slcan
    adapter.close()
    with pytest.raises(LinkDown):
        for _ in range(MAX_FAILED_SENDS):
            port.receive()
            port.send(REQUEST)


@pytest.fixture
def socketcand():
    """A port, and the server's end of its connection."""
    connections = []

    def greet(listener):
        while not connections:
            client, _ = listener.accept()
            client.sendall(b"< hi >")
            if client.recv(64):
                client.sendall(b"< ok >")
                client.recv(64)
                connections.append(client)
                client.sendall(b"< ok >")
            else:
                client.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, args=(listener,), daemon=True).start()
        link = CanLink(interface="socketcand", port=listener.getsockname()[1])
        port, deadline_s = None, time.monotonic() + PATIENCE_S
        while port is None:
            try:
                port = opened(link)
            except LinkDown:  # A busy machine may greet too late.
                assert time.monotonic() < deadline_s
        with connections[0] as server:
            yield port, server
        port.close()


def test_socketcand_carries_frames_and_tells_error_frames_from_a_devices(socketcand):
    port, server = socketcand
    port.send(REQUEST)
    assert read_until(server.fileno(), b">") == b"< send 404 1 30 >"
    server.sendall(b"< error 021 1.000000 >< frame 00000423 1.000000 00 >< frame 423 1.000000 800001 >")
    assert next_frame(port) == (0x423, b"\x80\x00\x01") and port.bad_frames == 2
    server.sendall(b"< error 040 1.000000 >")
    with pytest.raises(LinkDown, match="bus-off"):
        next_frame(port)


def test_socketcand_reports_a_server_that_has_gone(socketcand):
    port, server = socketcand
    server.close()
    with pytest.raises(LinkDown):
        for _ in range(1000):
            port.send(REQUEST)
            port.receive(1, 0.001)


@pytest.mark.timeout(8)
@pytest.mark.parametrize("listening", [False, True])
def test_a_socketcand_server_that_refuses_or_never_greets_does_not_hang_the_loop(listening):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listening:
            mute.listen()
        with pytest.raises(LinkDown, match="cannot open"):
            opened(CanLink(interface="socketcand", port=mute.getsockname()[1]))


def test_a_missing_adapter_is_named(tmp_path):
    with pytest.raises(LinkDown, match="absent"):
        opened(CanLink(interface="slcan", channel=str(tmp_path / "absent")))


@contextlib.contextmanager
def kernel_frames():
    """A port that runs SocketCAN's code, and the far end of its socket."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("")
        listener.listen()
        link = CanLink(interface="unix", channel=listener.getsockname()[1:].decode())
        with contextlib.closing(opened(link)) as port, listener.accept()[0] as far:
            yield port, far


CONTENTS = st.lists(st.tuples(st.integers(0, 0x7FF), st.binary(max_size=8)), min_size=1, max_size=20)


@given(CONTENTS)
def test_socketcan_sends_the_bytes_that_python_can_would(contents):
    expected = [can.Message(0.0, can_id, False, data=data) for can_id, data in contents]
    expected.append(can.Message(0.0, 0x029, False, is_remote_frame=True, dlc=8))
    with kernel_frames() as (port, far):
        port.send(b"".join(data_frame(*each) for each in contents) + remote_frame(0x029, 8))
        # python-can also fills byte 7, `len8_dlc`, which the kernel heeds only from 9 up.
        assert [far.recv(100) for _ in expected] == [
            f[:7] + b"\0" + f[8:] for f in map(build_can_frame, expected)
        ]


@given(CONTENTS, st.sampled_from(["is_extended_id", "is_remote_frame", "is_error_frame"]))
def test_socketcan_reads_python_cans_frames_with_the_kernels_stamps_and_skips_other_kinds(contents, kind):
    with kernel_frames() as (port, far):
        before_s = time.time()
        for can_id, data in contents:
            far.send(
                build_can_frame(can.Message(arbitration_id=0x21, **{"is_extended_id": False, kind: True}))
            )
            far.send(build_can_frame(can.Message(0.0, can_id, False, data=data)))
        after_s = time.time()
        frames = list(map(port.frame, range(port.receive())))
    assert [frame[:2] for frame in frames] == contents and port.bad_frames == len(contents)
    assert all(before_s - 1e-6 <= stamp_s <= after_s + 1e-6 for *_, stamp_s in frames)


def test_socketcan_gathers_frames_that_trickle_in_and_gives_up_on_those_that_never_come():
    with kernel_frames() as (port, far):
        senders = [threading.Timer(0.02 * k, far.send, [data_frame(k, b"")]) for k in (1, 2, 3)]
        for sender in senders:
            sender.start()
        assert port.receive(3, PATIENCE_S) == 3 and sorted(port.inbox["can_id"][:3]) == [1, 2, 3]
        far.send(REQUEST)
        assert port.receive(2, 0.01) == 1 and not port.has_backlog


def test_socketcan_reports_bus_off_a_full_queue_and_a_link_that_has_gone():
    with kernel_frames() as (port, far):
        far.send(build_can_frame(can.Message(0.0, 0x40, False, is_error_frame=True)))
        with pytest.raises(LinkDown, match="bus-off"):
            port.receive()
        with pytest.raises(LinkDown, match="takes no frames"):
            for _ in range(100_000):
                port.send(2 * REQUEST)
        far.close()
        for _ in range(2):
            with pytest.raises(LinkDown, match="Check that it is up"):
                port.receive(1, PATIENCE_S)


class ScriptedBus:
    """Stands in for SocketCAN, and for the ports that open it."""

    def __init__(self):
        self.is_full, self.attempts, self.incoming = False, 0, lambda: None

    def open_can(self, link):
        return self

    def send(self, message, timeout):
        assert timeout == 0
        self.attempts += 1
        if self.is_full:
            raise can.CanOperationError("Failed to transmit: No buffer space available", errno.ENOBUFS)

    def recv(self, timeout):
        return self.incoming()


def test_a_full_queue_drops_frames_unretried_and_a_lasting_one_names_both_causes():
    bus = ScriptedBus()
    port = opened(CanLink(), bus)
    for bus.is_full in [True] * (MAX_FAILED_SENDS - 1) + [False] + [True] * (MAX_FAILED_SENDS - 1):
        port.send(REQUEST)
    assert bus.attempts == port.bad_frames + 1 == 2 * MAX_FAILED_SENDS - 1
    with pytest.raises(LinkDown, match="full transmit queue or bus-off"):
        port.send(REQUEST)


def test_an_interface_that_goes_down_is_a_lost_link_and_not_a_damaged_frame():
    class Down:
        def recvmsg(self, *_):
            raise OSError(errno.ENETDOWN, "Network is down")

    bus = ScriptedBus()
    bus.incoming = lambda: capture_message(Down())
    with pytest.raises(LinkDown, match="Network is down"):
        opened(CanLink(), bus).receive()


def test_a_flood_of_bus_errors_is_read_in_bounded_portions():
    bus = ScriptedBus()
    bus.incoming = lambda: can.Message(arbitration_id=0x80, is_error_frame=True, is_extended_id=False)
    port = opened(CanLink(), bus)
    assert not port.receive() and port.bad_frames == MAX_FRAMES
