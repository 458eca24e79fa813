"""`gazed eval`."""

import argparse
import dataclasses
import functools
import re
from typing import Any

from ...config.errors import InputError
from ...config.rig import Rig
from ..sim.ideal import plugins_of, with_ideal_drivers
from ..sim.rigs import FOLLOW_SCENARIOS, Setting, scenario_of
from .common import add_rig_argument, bounded, show
from .simulation import MAX_SEED, add_law_arguments, add_setting_arguments, law_key, rig_from, setting_from
from .table import table

MAX_RUNS = 10_000
_ERRORS = (
    "jitter",
    "jitter_floor",
    "rms_error",
    "sensor_floor",
    "peak_error",
    "rms_error_before",
    "filter_floor",
)
_SUFFIXES = {"_ms": "ms", "_s": "s", "_m": "m", "_deg": "°", "_rad": "rad", "_v": "V"}


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)
    add_law_arguments(parser)
    add_setting_arguments(parser)
    parser.add_argument(
        "--duration",
        type=bounded(float, 1, 36_000),
        metavar="S",
        help="of a gaze run; its last third is scored",
    )
    parser.add_argument(
        "--baseline",
        type=str.lower,
        choices=("image-pid", "stabilised-pid"),
        help="follow by a PID on the picture",
    )
    parser.add_argument("--seeds", type=_seeds, metavar="A-B", help="one run for each of these seeds")
    parser.add_argument("--jobs", type=bounded(int, 1, 4096), default=1, metavar="N", help="runs at a time")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the seeds on this Dask cluster")


def run(arguments: argparse.Namespace) -> int:
    rig, setting = rig_from(arguments), setting_from(arguments)
    if arguments.duration and rig.chassis:
        raise InputError(f"--duration is the length of a gaze run, and {rig.name} has wheels. Leave it out.")
    heading: dict[str, Any] = {
        "rig": rig.name,
        "law": rig.drive.law if law_key(rig, arguments.law or "") == "drive.law" else rig.gaze.law,
        "scenario": setting.plant or scenario_of(rig, setting),
        "delay_ms": rig.loop.inject_delay_ms,
    } | ({"baseline": setting.baseline} if setting.baseline else {})
    if plugins := plugins_of(rig):
        heading["ideal_drivers"] = ", ".join(f"{role} (in place of {name})" for role, name in plugins.items())
        rig = with_ideal_drivers(rig, is_quiet=True)
    one = functools.partial(_evaluate_seed, rig, setting, arguments.duration)
    if arguments.seeds:
        from ..evaluation.seeds import run_seeds, summary

        result = heading | summary(run_seeds(one, arguments.seeds, arguments.jobs, arguments.scheduler))
    else:
        result = heading | one(setting.seed)
    show(arguments, result, _text(result, is_wheels=rig.chassis is not None))
    return 1 if result["faults"] else 0


def evaluate(rig: Rig, setting: Setting, duration_s: float | None = None) -> dict[str, Any]:
    if scenario_of(rig, setting) == "dock":
        from ..evaluation.dock import evaluate_dock

        return evaluate_dock(rig, setting.seed)
    if scenario_of(rig, setting) in FOLLOW_SCENARIOS:
        from ..evaluation.follow import evaluate_follow

        return evaluate_follow(rig, setting, duration_s)
    if rig.chassis:
        from ..evaluation.rover import evaluate_rover

        return evaluate_rover(rig, setting)
    from ..evaluation.gaze import DURATION_S, evaluate_gaze

    return evaluate_gaze(rig, setting, duration_s or DURATION_S)


def _evaluate_seed(rig: Rig, setting: Setting, duration_s: float | None, seed: int) -> dict[str, Any]:
    return {"seed": seed} | evaluate(rig, dataclasses.replace(setting, seed=seed), duration_s)


def _seeds(text: str) -> range:
    match = re.fullmatch(r"\s*(\d{1,10})\s*(?:[-–]\s*(\d{1,10})\s*)?", text)
    seeds = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not (0 < len(seeds) <= MAX_RUNS and seeds[-1] <= MAX_SEED):
        raise argparse.ArgumentTypeError(f"give the first and last of up to {MAX_RUNS} seeds, such as 0-29")
    return seeds


def _text(result: dict[str, Any], is_wheels: bool) -> str:
    def shown(key: str, value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        if key in _ERRORS:
            return f"{1e3 * value:.3g} {'mrad/s' if is_wheels else 'mrad'}"
        unit = {"buzz": "of the sustained limit", "rms_effort": "V" if is_wheels else "N·m"}.get(key)
        unit = unit or next((name for end, name in _SUFFIXES.items() if key.endswith(end)), "")
        return f"{value:.4g} {unit}".strip()

    faults = [
        f"{fault['cause']}: {fault['detail']}" + (f" (seed {fault['seed']})" if "seed" in fault else "")
        for fault in result["faults"]
    ]
    rows = []
    for key, value in (result | {"faults": "; ".join(faults) or "none"}).items():
        if key == "median":
            worst = result["worst"]
            rows += [(k, f"median {shown(k, v)}, worst {shown(k, worst[k])}") for k, v in result[key].items()]
        elif key != "worst":
            rows.append((key, shown(key, len(value) if key == "runs" else value)))
    return table(rows)
