import socket
import subprocess
import sys

import pytest

from gazed.config.errors import InputError, Refusal
from gazed.config.load import load_rig
from gazed.daemon import claims, places
from gazed.daemon.claims import Claims


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(claims, "_RELEASE_S", claims._RETRY_S)


def rover_on(port):
    return load_rig("rover", [f"devices.wheels.link.port={port}"])


def test_a_second_daemon_is_refused_and_leaves_the_first_ones_socket(tmp_path):
    path = tmp_path / "gazed.sock"
    with Claims() as first:
        first.take_socket(path, pytest.fail)
        first.take_directory(tmp_path / "wam")
        with pytest.raises(Refusal, match="already runs"), Claims() as second:
            second.take_socket(path, pytest.fail)
        with pytest.raises(Refusal, match="Another daemon uses"), Claims() as second:
            second.take_directory(tmp_path / "wam")
        assert path.exists()
    assert not path.exists()


def test_a_stale_socket_is_replaced_but_another_file_is_not(tmp_path):
    with socket.socket(socket.AF_UNIX) as stale, places.short_address(tmp_path / "stale") as address:
        stale.bind(address)
    (tmp_path / "notes").write_text("keep")
    with Claims() as taken:
        taken.take_socket(tmp_path / "stale", pytest.fail)
        with pytest.raises(InputError, match="not a socket"):
            taken.take_socket(tmp_path / "notes", pytest.fail)
    assert (tmp_path / "notes").read_text() == "keep"


def test_a_device_is_locked_under_any_name_until_the_loop_has_gone_too(tmp_path):
    (tmp_path / "by-id").symlink_to(tmp_path / "tty")
    with Claims() as daemon:
        daemon.take_devices(rover_on(tmp_path / "tty"))
        loop = subprocess.Popen(
            [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, pass_fds=daemon.lock_fds
        )
    with Claims() as second:
        with pytest.raises(Refusal, match="already drives"):
            second.take_devices(rover_on(tmp_path / "by-id"))
        loop.communicate(b"\n")
        second.take_devices(rover_on(tmp_path / "by-id"))


def test_the_services_socket_is_the_default_only_while_its_loop_lives(tmp_path, monkeypatch):
    monkeypatch.delenv("GAZED_SOCKET", raising=False)
    monkeypatch.setattr(places, "SERVICE_SOCKET", tmp_path / "gazed.sock")
    with Claims() as service:
        service.take_socket(places.SERVICE_SOCKET, pytest.fail)
        assert places.control_socket() == places.SERVICE_SOCKET
        service.stop_receiver.close()
        assert places.control_socket() != places.SERVICE_SOCKET
