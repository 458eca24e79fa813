"""Where the sockets and the state live. Imports nothing heavy."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from ..config.errors import Refusal

SERVICE_SOCKET = Path("/run/gazed/gazed.sock")


def control_socket() -> Path:
    """`GAZED_SOCKET`, else the service's socket while its loop lives, else this user's own.

    Daemon and client choose alike, so a command meant for a simulated rig cannot reach the service.
    """
    if given := os.environ.get("GAZED_SOCKET"):
        return Path(given).absolute()
    if _is_bound(stop_socket(SERVICE_SOCKET)):
        return SERVICE_SOCKET
    # Not XDG_RUNTIME_DIR: it goes away at logout, and a daemon in the background does not.
    directory = Path(f"/tmp/gazed-{os.getuid()}")
    directory.mkdir(0o750, exist_ok=True)
    if directory.lstat().st_uid != os.getuid():
        raise Refusal(f"{directory} belongs to another user. Remove it, or set GAZED_SOCKET.")
    return directory / SERVICE_SOCKET.name


def stop_socket(control: Path) -> Path:
    """Datagrams sent here go straight to the loop, past the daemon."""
    return control.with_name(control.name + ".estop")


def camera_socket(control: Path) -> Path:
    """The camera process answers here."""
    return control.with_name(control.name + ".camera")


def last_words(control: Path) -> Path:
    """Says why the last daemon on this socket ended, if a fault was the reason."""
    return control.with_name(control.name + ".last")


def state_directory() -> Path:
    if given := os.environ.get("GAZED_STATE_DIR"):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "gazed"


def rig_directory(state: Path, name: str, simulated: bool) -> Path:
    """A simulated rig never shares weights, marker or recordings with the machine of the same name."""
    return state / "simulated" / name if simulated else state / name


@contextlib.contextmanager
def short_address(path: Path) -> Iterator[str]:
    """An address for `path`, however deep its directory: a Unix socket's may have only 107 bytes."""
    directory = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)


def _is_bound(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(str(path))
        except OSError as error:
            return isinstance(error, PermissionError) and _service_has_cgroup()
    return True


def _service_has_cgroup() -> bool:
    # A user outside the service's group cannot try its socket, and should be told that, not "no daemon".
    return any(Path("/sys/fs/cgroup/system.slice/system-gazed.slice").glob("gazed@*.service"))
