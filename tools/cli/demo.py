"""`gazed demo`."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from ...config.errors import InputError, NoDaemon, Refusal
from ...config.load import load_rig
from ...config.rig import Rig
from ..demo.dock import show_dock
from ..demo.follow import show_follow
from ..demo.gaze import show_gaze
from ..demo.stage import Stage, Stopped, live_stage, lockstep_stage
from ..sim.ideal import with_ideal_drivers
from ..sim.rigs import FOLLOW_SCENARIOS, Setting, scenario_of
from .common import add_rig_argument, show
from .simulation import add_setting_arguments, setting_from


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser, optional=True)
    add_setting_arguments(parser)
    parser.add_argument("--out", type=Path, default=Path("gazed-demo"), metavar="DIR", help="for the picture")
    parser.add_argument("--lockstep", action="store_true", help="run on a virtual clock, in one process")


def run(arguments: argparse.Namespace) -> int:
    rig, setting = (
        with_ideal_drivers(load_rig(arguments.rig or "wam", arguments.set)),
        setting_from(arguments),
    )
    picture = arguments.out / f"{rig.name}.png"
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=arguments.out).close()
    except OSError as error:
        raise InputError(f"cannot write {picture}: {error.strerror}. Choose another --out.") from None
    is_live = not arguments.lockstep and scenario_of(rig, setting) not in FOLLOW_SCENARIOS
    played = _try_real_time(rig, setting, picture) if is_live else None
    result, text = played or _play(rig, setting, lockstep_stage, picture)
    if played:
        text += "\nThe loop ran {ticks} ticks at {rate_hz:g} Hz and missed {missed_ticks}.".format(**result)
    document = {"rig": rig.name, "real_time": bool(played), "picture": str(picture)} | result
    show(arguments, document, f"{text}\nPicture: {picture}")
    return 0


def _try_real_time(rig: Rig, setting: Setting, picture: Path) -> tuple[dict[str, Any], str] | None:
    try:
        return _play(rig, setting, live_stage, picture)
    except (Stopped, Refusal, NoDaemon) as error:
        print(f"The real-time run stopped ({error}), as it may on a busy machine.", file=sys.stderr)
        print("Running the same loop and drivers on a virtual clock instead.", file=sys.stderr)
        return None


def _play(
    rig: Rig,
    setting: Setting,
    open_stage: Callable[[Rig, Setting, Progress], AbstractContextManager[Stage]],
    picture: Path,
) -> tuple[dict[str, Any], str]:
    with _progress() as progress:
        if scenario_of(rig, setting) in FOLLOW_SCENARIOS:
            return show_follow(rig, setting, progress, picture)
        script = show_dock if rig.chassis else show_gaze
        return script(rig, setting.seed, lambda staged: open_stage(staged, setting, progress), picture)


class _LineByLine(Progress):
    """For a log or a pipe, where bars cannot be redrawn."""

    def add_task(self, description: str, *args: Any, **kwargs: Any) -> TaskID:
        print(f"{description} ...", file=sys.stderr)
        return super().add_task(description, *args, **kwargs)


@contextmanager
def _progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _LineByLine(disable=True)
        return
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, refresh_per_second=5) as progress:
        yield progress
