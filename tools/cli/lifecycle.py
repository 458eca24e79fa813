"""`gazed start` and `gazed stop`: through systemd if the service is installed. It imports nothing heavy."""

import argparse
import contextlib
import os
import select
import subprocess
import sys
import time
from pathlib import Path

from ...config.errors import GazedError, InputError, NoDaemon, Refusal
from ...daemon import places
from ...daemon.client import Client
from ...daemon.status import Status
from ...systemd.names import installed_units, unit_name
from .common import add_rig_argument, show
from .operate import require_parked
from .status import advice, describe_faults, headline

POLL_S = 0.01
MAX_LOG_BYTES = 10_000_000
_HINT_AFTER_S = 5.0
_EXIT_WITHIN_S = 60.0


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    if command == "start":
        from .simulation import add_run_arguments  # Too slow to import for `stop`.

        add_rig_argument(parser, optional=True)
        add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.command == "stop":
        status = _stop()
        document = {"stopped": True, "faults": status["faults"] if status else []}
        show(arguments, document, "\n".join(["stopped", *(describe_faults(status) if status else [])]))
    else:
        status = _start(arguments)
        notes = [f"{role}: {d['note']}" for role, d in status["devices"].items() if d["link"] == "connecting"]
        lines = [headline(status), *describe_faults(status), *status["warnings"], *notes]
        # The daemon homes a simulator of its own.
        lines += [] if arguments.sim else advice(status)
        show(arguments, status, "\n".join(lines))
    return 0


def _start(arguments: argparse.Namespace) -> Status:
    # A new daemon waits for the loop of a dead one to park.
    if (running := _status()) and (running["daemon_pid"] or running["release"]):
        remedy = running["release"] or "Stop it with `gazed stop`."
        raise Refusal(f"A daemon already runs: {headline(running)}. {remedy}")
    words = [word for word in arguments.words if word != "--json"]
    units = [] if arguments.sim else _service_units()
    if arguments.rig:
        units = [
            unit
            for unit in units
            if unit == unit_name(arguments.rig.lower()) or unit == unit_name(arguments.rig)
        ]
        if not units:
            return _start_in_background(arguments.rig, words)
    if len(units) != 1:
        known = f"Installed: {', '.join(units)}." if units else "For example: gazed start wam --sim."
        raise InputError(f"Say which rig to start. {known}")
    if options := [word for word in words if word not in (arguments.rig, "--")]:
        raise InputError(
            f"{units[0]} takes its settings from its file in /etc/gazed. Leave out {options[0]}."
        )
    if _systemctl("start", units[0]).returncode:
        raise Refusal(f"{units[0]} did not start. Try sudo, or read `journalctl -u {units[0]}`.")
    with Client() as client:
        return client.status()


def _start_in_background(rig: str, words: list[str]) -> Status:
    log_path = places.state_directory() / f"{Path(rig).stem}.log"
    try:
        log_path.parent.mkdir(parents=True, exist_ok=True)
        if log_path.exists() and log_path.stat().st_size > MAX_LOG_BYTES:
            log_path.replace(log_path.with_suffix(".old.log"))
        log = log_path.open("a+", encoding="utf-8", errors="replace")
    except OSError as error:
        raise Refusal(f"Cannot write the log: {error}. Set GAZED_STATE_DIR to another place.") from None
    with log:
        beginning = log.tell()
        command = [sys.executable, "-Pm", __package__, "run", *words]
        daemon = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        if status := _await_start(daemon):
            print(f"logging to {log_path}", file=sys.stderr)
            return status
        log.seek(beginning)
        error = InputError if daemon.returncode == InputError.exit_code else GazedError
        raise error(f"The daemon did not start:\n{log.read().rstrip()}")


def _await_start(daemon: subprocess.Popen[bytes]) -> Status | None:
    hint_s = time.monotonic() + _HINT_AFTER_S
    try:
        while daemon.poll() is None:
            if (status := _status()) and status["daemon_pid"] == daemon.pid:
                return status
            if time.monotonic() > hint_s:
                hint_s = float("inf")
                print("still starting; a first start compiles the controllers", file=sys.stderr)
            time.sleep(POLL_S)
    except BaseException:
        daemon.terminate()
        raise
    return None


def _stop() -> Status | None:
    """Returns the last status seen, once every process has gone."""
    # systemd would wait for ever for a robot that holds, so the daemon is asked first.
    units, status = _service_units(), None
    if not units or _answers():
        status = _stop_daemon()
    # Also a unit that is between two restarts, and so has no socket.
    for unit in units:
        is_up = _systemctl("show", "--property=ActiveState", "--value", unit).stdout.startswith("activ")
        if is_up and _systemctl("--no-ask-password", "stop", unit, quiet=True).returncode == 0:
            return status
    return status or _stop_daemon()


def _answers() -> bool:
    # A user outside the service's group may still have the right to stop its unit.
    with contextlib.suppress(Refusal):
        return bool(_status())
    return False


def _stop_daemon() -> Status:
    with Client() as client, contextlib.ExitStack() as stack:
        started = status = client.stop()
        pid, exited = status["daemon_pid"] or status["loop_pid"], []
        # A socket forwarded from elsewhere has no stop socket beside it, and the pid means nothing here.
        if places.stop_socket(client.path).exists():
            with contextlib.suppress(OSError):
                exited.append(os.pidfd_open(pid))
                stack.callback(os.close, exited[0])
        if status["powered"]:
            print("parking", file=sys.stderr)
        with contextlib.suppress(NoDaemon):
            while status["exiting"] and not status["release"]:
                time.sleep(POLL_S)
                status = client.status()
        if exited and not status["release"] and not select.select(exited, [], [], _EXIT_WITHIN_S)[0]:
            raise Refusal(f"The daemon, process {pid}, has not exited. Read its log.")
    require_parked(started, status)
    return status


def _status() -> Status | None:
    with contextlib.suppress(NoDaemon), Client() as client:
        return client.status()
    return None


def _service_units() -> list[str]:
    """Whoever names another socket does not mean the service."""
    service = str(places.SERVICE_SOCKET)
    return installed_units() if (os.environ.get("GAZED_SOCKET") or service) == service else []


def _systemctl(*words: str, quiet: bool = False) -> subprocess.CompletedProcess[str]:
    stderr = subprocess.DEVNULL if quiet else None
    return subprocess.run(
        ["systemctl", *words], stdout=subprocess.PIPE, stderr=stderr, text=True, check=False
    )
