"""Where a demo's script plays: on the real daemon or, if the machine is too busy, in lockstep."""

import contextlib
import json
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rich.progress import Progress

from ...config.errors import GazedError
from ...config.load import change
from ...config.rig import Rig
from ...daemon.client import Client
from ...rt_loop.goals import Dock
from ...rt_loop.tick import Part
from ..evaluation.runner import Run
from ..sim.launch import patient, simulated
from ..sim.private_daemon import private_daemon
from ..sim.process import TRACE_PERIOD_S, trace_row
from ..sim.rigs import Setting, build_world

POLL_S = 0.1
LONGEST_DEMO_S = 300.0
MOST_MISSED_SHARE = 0.02
Row = dict[str, Any]


class Stopped(GazedError):
    """The robot faulted, or did not get where the script wanted it."""


class Stage(ABC):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.trace: list[Row] = []
        """The simulator's truth, complete once the stage has closed."""
        self.timing: dict[str, Any] = {}

    @abstractmethod
    def now_s(self) -> float: ...

    @abstractmethod
    def phase(self, part: Part) -> str: ...

    @abstractmethod
    def set(self, key: str, value: object) -> None: ...

    @abstractmethod
    def dock(self) -> None: ...

    @abstractmethod
    def disarm(self) -> None: ...

    @abstractmethod
    def pass_time(self) -> None:
        """About POLL_S of it. Raises Stopped on a fault."""

    def wait(self, label: str, duration_s: float) -> tuple[float, float]:
        """Returns when it began and ended, on the trace's clock."""
        task, start_s = self.progress.add_task(label, total=duration_s), self.now_s()
        while self.now_s() - start_s < duration_s:
            self.pass_time()
            self.progress.update(task, completed=self.now_s() - start_s)
        return start_s, self.now_s()

    def wait_until(self, label: str, condition: Callable[[], bool], timeout_s: float = 60.0) -> None:
        task, start_s = self.progress.add_task(label, total=None), self.now_s()
        while not condition():
            if self.now_s() - start_s > timeout_s:
                raise Stopped(f"{label} took more than {timeout_s:g} s")
            self.pass_time()
        self.progress.update(task, total=1, completed=1)


def _stop_on(faults: list[Any]) -> None:
    if faults:
        raise Stopped(f"{faults[0]['cause']}: {faults[0]['detail']}")


class _Live(Stage):
    def __init__(self, progress: Progress, client: Client) -> None:
        super().__init__(progress)
        self._client, self._status = client, client.status()

    def now_s(self) -> float:
        return time.monotonic()

    def phase(self, part: Part) -> str:
        return self._status["parts"][part.name.lower()]["phase"]

    def set(self, key: str, value: object) -> None:
        self._status = self._client.set({key: value})

    def dock(self) -> None:
        self._status = self._client.dock()

    def disarm(self) -> None:
        self._status = self._client.disarm()

    def pass_time(self) -> None:
        time.sleep(POLL_S)
        self._status = status = self._client.status()
        self.timing = {key: status[key] for key in ("rate_hz", "ticks", "missed_ticks", "wake_latency_us")}
        _stop_on(status["faults"])
        if status["missed_ticks"] > MOST_MISSED_SHARE * max(status["ticks"], 5 * status["rate_hz"]):
            raise Stopped(f"{status['missed_ticks']} ticks were missed")


@contextlib.contextmanager
def live_stage(rig: Rig, setting: Setting, progress: Progress) -> Iterator[Stage]:
    """Emulators, daemon and loop, each in its own process, with a socket and state of their own."""
    task = progress.add_task("Starting the daemon (the first start compiles)", total=None)
    with tempfile.TemporaryDirectory(prefix="gazed-demo-") as name:
        trace_file = Path(name, "trace.jsonl")
        with (
            simulated(
                patient(rig),
                setting.scenario,
                setting.seed,
                setting.motion,
                trace_file,
                setting.plant,
                setting.is_still,
            ) as simulator,
            _daemon(simulator.rig, Path(name)) as client,
        ):
            progress.update(task, total=1, completed=1)
            stage = _Live(progress, client)
            yield stage
        with trace_file.open(encoding="utf-8") as lines:
            stage.trace = [json.loads(line) for line in lines]


@contextlib.contextmanager
def _daemon(rig: Rig, folder: Path) -> Iterator[Client]:
    with private_daemon(rig, folder, LONGEST_DEMO_S) as daemon:
        try:
            while not _answers(daemon.client):
                if daemon.process.poll() is not None:
                    raise GazedError(f"the daemon did not start:\n{daemon.log()}")
                time.sleep(POLL_S)
            yield daemon.client
        finally:
            # Nothing real can fall, so there is no need to wait for it to park.
            with contextlib.suppress(GazedError):
                daemon.client.estop(cut=True)


def _answers(client: Client) -> bool:
    try:
        return client.status()["ticks"] > 0
    except GazedError:
        return False


class _InLockstep(Stage):
    def __init__(self, progress: Progress, run: Run) -> None:
        super().__init__(progress)
        self._run = run

    def now_s(self) -> float:
        return self._run.now_s

    def phase(self, part: Part) -> str:
        return self._run.phase(part).name.lower()

    def set(self, key: str, value: object) -> None:
        pilot = self._run.loop.pilot
        pilot.configure(change(pilot.rig, {key: value}))

    def dock(self) -> None:
        self._run.loop.pursue(Dock())

    def disarm(self) -> None:
        self._run.supervisor.disarm()

    def pass_time(self) -> None:
        for _ in range(round(POLL_S / TRACE_PERIOD_S)):
            self._run.run_for(TRACE_PERIOD_S)
            self.trace.append(trace_row(self._run.world, 0.0))
        _stop_on(self._run.faults())


@contextlib.contextmanager
def lockstep_stage(rig: Rig, setting: Setting, progress: Progress) -> Iterator[Stage]:
    with Run(rig, build_world(rig, setting)) as run:
        run.arm()
        yield _InLockstep(progress, run)
