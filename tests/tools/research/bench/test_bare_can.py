import socket
from types import SimpleNamespace

import can
import pytest

from gazed.config.load import load_rig
from gazed.tools.research.bench import bare_can

REQUEST = bare_can.data_frame(0x400, b"\x30")


@pytest.fixture
def silent_bus():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        yield SimpleNamespace(socket=ours, fileno=ours.fileno)


def test_python_can_gives_up_on_a_lost_reply():
    with can.Bus(interface="virtual") as bus, pytest.raises(SystemExit, match="stopped answering"):
        bare_can.with_python_can(bus, REQUEST)(1, [])


def test_compiled_code_gives_up_on_a_lost_reply(silent_bus):
    with pytest.raises(SystemExit, match="stopped answering"):
        bare_can.with_compiled_code(silent_bus, REQUEST, 0.0, [])(1, [])


def test_libbarrett_gives_up_on_a_lost_reply(silent_bus):
    pytest.importorskip(bare_can.BINDING)
    with pytest.raises(SystemExit, match="stopped answering"):
        bare_can.with_libbarrett(silent_bus, load_rig("wam"))(1, [])
