"""What only one daemon may have: its sockets, its rig's state and its devices.

Each claim is a descriptor that the loop inherits, so it lasts exactly until both processes have gone.
"""

import contextlib
import fcntl
import hashlib
import os
import socket
import stat
import time
from collections.abc import Callable
from pathlib import Path

from ..config.errors import InputError, NoDaemon, Refusal
from ..config.rig import Rig
from .client import Client
from .places import camera_socket, last_words, short_address, stop_socket

_OWNER_AND_GROUP = 0o660
_RETRY_S = 0.05
# A process that has just been killed takes a moment to let go.
_RELEASE_S = 1.0
_ORPHAN_PARKING_S = 90.0
_LISTEN_BACKLOG = 1024


class Claims(contextlib.ExitStack):
    """Leaving the context lets go of them."""

    listener: socket.socket
    stop_receiver: socket.socket

    def __init__(self) -> None:
        super().__init__()
        self.lock_fds: list[int] = []

    def take_socket(self, path: Path, on_wait: Callable[[], None]) -> None:
        """Waits for the loop of a dead daemon to finish parking, calling `on_wait` meanwhile."""
        try:
            path.parent.mkdir(0o750, parents=True, exist_ok=True)
            lock = self._open_lock(path.with_name(path.name + ".lock"))
            deadline_s = time.monotonic() + _ORPHAN_PARKING_S
            while not _soon(lambda: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)):
                if _has_daemon(path) or time.monotonic() > deadline_s:
                    raise Refusal(f"A daemon already runs on {path}. Stop it with `gazed stop`.")
                on_wait()
            self.listener = self._bind(path, socket.SOCK_STREAM)
            self.listener.listen(_LISTEN_BACKLOG)
            self.stop_receiver = self._bind(stop_socket(path), socket.SOCK_DGRAM)
            last_words(path).unlink(missing_ok=True)
        except OSError as error:
            raise Refusal(f"Cannot listen on {path}: {error}. Set GAZED_SOCKET to another place.") from None

    def listen_for_camera(self, control: Path) -> socket.socket:
        listener = self._bind(camera_socket(control), socket.SOCK_STREAM)
        listener.listen()
        return listener

    def take_directory(self, directory: Path) -> None:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            lock = self._open_lock(directory / "lock")
        except OSError as error:
            raise Refusal(f"Cannot keep state: {error}. Set GAZED_STATE_DIR to another place.") from None
        if not _soon(lambda: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)):
            raise Refusal(f"Another daemon uses {directory}. Stop it, rename the rig or set GAZED_STATE_DIR.")

    def take_devices(self, rig: Rig) -> None:
        # An abstract socket's name is the same for every user, and needs no directory that all may write.
        roles = {_canonical(link.address): role for role, link in rig.devices.links().items()}
        for address, role in roles.items():
            lock = self.enter_context(socket.socket(socket.AF_UNIX))
            name = f"\0gazed/device/{hashlib.sha256(os.fsencode(address)).hexdigest()}"
            if not _soon(lambda lock=lock, name=name: lock.bind(name)):
                raise Refusal(f"Another daemon already drives {address} (devices.{role}). Stop it first.")
            self.lock_fds.append(lock.fileno())

    def _open_lock(self, path: Path) -> int:
        lock = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, _OWNER_AND_GROUP)
        self.callback(os.close, lock)
        self.lock_fds.append(lock)
        return lock

    def _bind(self, path: Path, kind: socket.SocketKind) -> socket.socket:
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISSOCK(path.lstat().st_mode):
                raise InputError(f"{path} exists and is not a socket. Set GAZED_SOCKET to another place.")
            path.unlink()
        bound = self.enter_context(socket.socket(socket.AF_UNIX, kind))
        # The file takes this mode less the umask, so it is never open to others, even for a moment.
        os.fchmod(bound.fileno(), _OWNER_AND_GROUP)
        with short_address(path) as address:
            bound.bind(address)
        self.callback(path.unlink, missing_ok=True)
        path.chmod(_OWNER_AND_GROUP)
        return bound


def _canonical(address: str) -> str:
    return (
        os.path.realpath(address) if address.startswith("/") else address.replace("localhost:", "127.0.0.1:")
    )


def _soon(take: Callable[[], object]) -> bool:
    for _ in range(round(_RELEASE_S / _RETRY_S)):
        with contextlib.suppress(OSError):
            take()
            return True
        time.sleep(_RETRY_S)
    return False


def _has_daemon(path: Path) -> bool:
    """A loop whose daemon has died answers too. One that holds there needs its operator."""
    with contextlib.suppress(NoDaemon), Client(path, timeout_s=0) as client:
        status = client.status()
        if not status["daemon_pid"] and status["release"]:
            raise Refusal(f"The loop of a dead daemon still runs on {path}. {status['release']}")
        return bool(status["daemon_pid"])
    kind = socket.SOCK_STREAM | socket.SOCK_NONBLOCK
    with socket.socket(socket.AF_UNIX, kind) as probe, short_address(path) as address:
        return probe.connect_ex(address) == 0
