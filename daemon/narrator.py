"""Logs what has changed, and keeps systemd's status line current."""

import re

import structlog

from .notify import Notifier
from .protocol import Document

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_log = structlog.get_logger()


class Narrator:
    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier
        self._last: dict[str, object] = {}
        self._warned: set[str] = set()

    def tell_report(self, report: Document) -> None:
        causes = [f"{fault['cause']}: {fault['detail']}" for fault in report["faults"]]
        if self._changed("summary", (report["state"], causes)):
            self._notifier.status("; ".join([report["state"], *causes]))
        if self._changed("state", (report["state"], report["powered"])):
            _log.info("state", state=report["state"], powered=report["powered"])
        if report["exiting"] and self._changed("exiting", True):
            self._notifier.stopping()
            _log.info(
                "stopping", note="`gazed estop` halts parking" if report["powered"] else "nothing to park"
            )
        if self._changed("release", release := report["exiting"] and report["release"]) and release:
            self._notifier.status(release)
            _log.warning("holding", note=release)
        if self._changed("pauses", report["pauses"]) and report["pauses"]:
            _log.warning("paused", note="the computer held the daemon up, and the robot held meanwhile")
        if report["exiting"] and not report["powered"]:
            return
        for role, device in report["devices"].items():
            if self._changed(role, (device["link"], _gist(device["note"]))):
                _log.info("device", role=role, link=device["link"], note=device["note"])

    def tell_status(self, status: Document) -> None:
        for name, part in status["parts"].items():
            if self._changed(name, part["phase"]) and part["phase"] != "off":
                _log.info("phase", part=name, phase=part["phase"], law=part["law"])
        if (dock := status.get("dock")) and self._changed("dock", dock["ending"]) and dock["message"]:
            _log.info("docking ended", note=dock["message"])
        warnings = {_gist(warning): warning for warning in status["warnings"]}
        for gist in warnings.keys() - self._warned:
            _log.warning("warning", note=warnings[gist])
        self._warned = set(warnings)

    def _changed(self, key: str, value: object) -> bool:
        changed = self._last.get(key) != value
        self._last[key] = value
        return changed


def _gist(text: str) -> str:
    """A reading that drifts is no news."""
    return _NUMBER.sub("", text)
