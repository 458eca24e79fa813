"""`gazed eval`."""

import argparse
from typing import Any

from ...config.rig import Rig
from ..sim.rigs import Setting, scenario_of
from .common import add_rig_argument, show
from .simulation import add_law_arguments, add_setting_arguments, law_key, rig_from, setting_from


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)
    add_law_arguments(parser)
    add_setting_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    rig, setting = rig_from(arguments), setting_from(arguments)
    result = {
        "rig": rig.name,
        "law": rig.drive.law if law_key(rig, arguments.law or "") == "drive.law" else rig.gaze.law,
        "scenario": scenario_of(rig, setting),
        "seed": setting.seed,
        "delay_ms": rig.loop.inject_delay_ms,
    } | evaluate(rig, setting)
    show(arguments, result, "\n".join(_lines(result)))
    return 1 if result["faults"] else 0


def evaluate(rig: Rig, setting: Setting) -> dict[str, Any]:
    scenario = scenario_of(rig, setting)
    if scenario == "dock":
        from ..evaluation.dock import evaluate_dock

        return evaluate_dock(rig, setting.seed)
    if rig.chassis:
        from ..evaluation.rover import evaluate_rover

        return evaluate_rover(rig, setting)
    from ..evaluation.gaze import evaluate_gaze

    return evaluate_gaze(rig, setting)


def _lines(result: dict[str, Any]) -> list[str]:
    faults = [f"{fault['cause']}: {fault['detail']}" for fault in result["faults"]]
    shown = result | {"faults": "; ".join(faults) or "none"}
    width = max(map(len, shown))
    return [
        f"{key:{width}}  {f'{value:.4g}' if isinstance(value, float) else value}"
        for key, value in shown.items()
    ]
