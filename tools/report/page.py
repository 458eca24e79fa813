"""Lays out the report. It runs no script and loads nothing, and all text passes through `escape`."""

import base64
import dataclasses
import html
import math
import time
from collections.abc import Iterable, Sequence

from ...daemon.recording.layout import Item
from . import plots
from .digest import Digest

BEGINNING = "<!doctype html>\n<!-- gazed report -->\n"
MAX_CELL_CHARACTERS = 500
_HEAD = """<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 68rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h2 { border-bottom: 1px solid #d0d7de; margin-top: 2rem; }
img { width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.5rem .2rem 0; }
tr + tr { border-top: 1px solid #eaeef2; }
pre { background: #f6f8fa; padding: 1rem; overflow-x: auto; }
.warning { background: #fff1e5; border-left: 4px solid #bc4c00; padding: .5rem 1rem; }
</style>
"""


def render(found: Digest) -> str:
    title = f"{found.rig.name}: {found.recording.path.name}"
    about = dict(found.recording.about)
    rig_file = about.pop("rig")
    blocks = [_tag("title", title), _tag("h1", title), *_warnings(found), _overview(found)]
    if found.faults:
        rows = [(_at(found, f.time_s), f.cause, f.detail, f.remedy) for f in found.faults]
        blocks += [
            _tag("h2", "Faults"),
            _table(rows, ("Time", "Cause", "Detail", "Remedy"), found.fault_count),
        ]
    blocks += _section(
        "Tracking",
        "Errors are as the robot's own sensors measure them. Dashed lines are references. "
        "Red lines mark faults; dotted ones, settings and gaps.",
        plots.over_time(found, plots.tracking_panels(found)),
    )
    if found.rig.chassis:
        blocks += _section("Path", "By the wheels' odometry.", plots.path(found))
    blocks += _section(
        "Effort", "As sent, after the limits.", plots.over_time(found, plots.effort_panels(found))
    )
    blocks += _section(
        "Learning",
        "How much of the recent motion each learned model explains (its R²), how far its predictions miss, "
        "and whether plain feedback had to take over. A model explains little of a robot that stands still.",
        plots.over_time(found, plots.learning_panels(found)),
    )
    blocks += _section(
        "Timing", "How late each tick began, and how much processor time it took.", plots.timing(found)
    )
    for close_up in found.close_ups:
        if picture := plots.around_fault(found, close_up):
            fault = close_up.fault
            blocks += _section(f"Before {fault.cause} at {_at(found, fault.time_s)}", fault.detail, picture)
    if found.events:
        rows = [(f"{time_s:.3f} s", _describe(event)) for time_s, event in found.events]
        blocks += [_tag("h2", "Goals, settings and gaps"), _table(rows, ("Time", "Event"), found.event_count)]
    blocks += [_tag("h2", "Versions and configuration"), _table(sorted(about.items()))]
    blocks.append(f"<details><summary>Rig file at the start</summary>{_tag('pre', rig_file)}</details>")
    return BEGINNING + _HEAD + "\n".join(blocks) + "\n</html>\n"


def _warnings(found: Digest) -> Iterable[str]:
    texts = {
        "Not closed: the daemon is still writing, was killed or lost power.": found.recording.is_cut,
        f"Gaps: {found.gaps}, with {found.lost_ticks} ticks not recorded.": found.gaps,
        "This rig was simulated.": found.rig.simulated,
        "The target was out of reach for some of the time.": "out_of_reach" in found.summary()["aim"],
        "An older gazed recorded this. Its error is the angle to the head's own reference, and the camera "
        "may have been further from the target.": found.rig.mechanism and not found.has_aim,
    }
    return (f'<p class="warning">{text}</p>' for text, applies in texts.items() if applies)


def _overview(found: Digest) -> str:
    summary = found.summary()
    began = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(found.recording.began_ns / 1e9))
    rows = [
        ("Recorded", f"{began}, for {found.duration_s:.1f} s"),
        ("Ticks", f"{found.ticks} at {found.rig.loop.rate_hz:g} Hz, {found.missed_ticks} missed"),
        ("Faults", str(found.fault_count)),
    ]
    if error := summary["error"].get("gaze"):
        figures = f"RMS {_angle(error['rms'])}, peak {_angle(error['peak'])}"
        rows.append((f"Angle to the {summary['gaze_error_to']}", figures))
    for aim, spent in summary["aim"].items():
        figures = f"{spent['duration_s']:.1f} s ({spent['share']:.0%}), RMS {_angle(spent['rms'])} off"
        rows.append((f"Aim: {aim.replace('_', ' ')}", figures))
    if error := summary["error"].get("drive"):
        rows.append(("Wheel-speed error", f"RMS {error['rms']:.3g} rad/s, peak {error['peak']:.3g} rad/s"))
    for name, key in (("Wake-up latency", "wake_latency_us"), ("Processor time of a tick", "tick_cpu_us")):
        rows.append((name, ", ".join(f"{share} {us:.0f} µs" for share, us in summary[key].items())))
    return _table(rows)


def _angle(angle_rad: float) -> str:
    return f"{1e3 * angle_rad:.4g} mrad ({math.degrees(angle_rad):.3g}°)"


def _section(heading: str, caption: str, svg: bytes) -> list[str]:
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return [_tag("h2", heading), _tag("p", caption), f'<img alt="{html.escape(heading)}" src="{source}">']


def _table(rows: Sequence[Sequence[str]], headings: Sequence[str] = (), total: int = 0) -> str:
    lines = ["".join(_tag("th", text) for text in headings)] if headings else []
    lines += ["".join(_tag("td", text[:MAX_CELL_CHARACTERS]) for text in row) for row in rows]
    omitted = (
        _tag("p", f"{total - len(rows)} more, from the middle, are not shown.") if total > len(rows) else ""
    )
    return "<table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>" + omitted


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _at(found: Digest, time_s: float) -> str:
    return f"{max(time_s - found.start_s, 0):.3f} s"


def _describe(event: Item | str) -> str:
    if not dataclasses.is_dataclass(event):
        return str(event)
    values = ", ".join(f"{name}={value}" for name, value in vars(event).items())
    return f"{type(event).__name__.lower()} {values}"
