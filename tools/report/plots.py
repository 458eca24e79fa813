"""The page's pictures, as SVG."""

import io
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...rt_loop.tick import Aim, Part, State
from .digest import CloseUp, Digest
from .series import STEPS_PER_DECADE, Floats

WIDTH_IN, PANEL_HEIGHT_IN, TIME_AXIS_IN = 11.0, 1.9, 0.55
BARS_PER_DECADE = 10
_EXPLAINED, _TAKEN_OVER = "motion explained (%)", "plain feedback\ntook over"
_NAMED_LEVELS = {"state": list(State), "aim": list(Aim)[1:]}


@dataclass(frozen=True)
class Panel:
    label: str
    lines: dict[str, tuple[str, int]]
    """Legend entry: field and column."""
    wanted: list[tuple[str, int]] = field(default_factory=list)
    """Drawn dashed, over the lines."""
    logarithmic: bool = False
    scale: float = 1.0


def tracking_panels(found: Digest) -> list[Panel]:
    panels = []
    if found.rig.mechanism:
        label = f"angle to the\n{'target' if found.has_aim else 'reference'} (mrad)"
        panels.append(Panel(label, {"": ("error", Part.GAZE)}, logarithmic=True, scale=1e3))
    if found.has_aim:
        panels.append(Panel("aim", {"": ("aim", 0)}))
    if found.rig.chassis:
        panels.append(Panel("wheel speed\nerror (rad/s)", {"": ("error", Part.DRIVE)}, logarithmic=True))
    for part in found.parts:
        measured, label = (("position_rad", "angle (rad)"), ("speed_rad_s", "wheel speed (rad/s)"))[part]
        lines = _per_axis(found, part, measured)
        panels.append(Panel(label, lines, [("reference", axis) for _, axis in lines.values()]))
    return [*panels, Panel("state", {"": ("state", 0)})]


def effort_panels(found: Digest) -> list[Panel]:
    mechanism, panels = found.rig.mechanism, []
    if mechanism:
        # A wrist's torque would vanish beside a shoulder's.
        joints = list(_per_axis(found, Part.GAZE, "effort").items())
        groups = (joints[mechanism.carrier_axes], joints[mechanism.head])
        label = "speed sent (rad/s)" if found.rig.takes_speeds else "torque (N·m)"
        panels += [Panel(label, dict(group)) for group in groups if group]
    if found.rig.chassis:
        panels.append(Panel("voltage (V)", _per_axis(found, Part.DRIVE, "effort")))
    return panels


def learning_panels(found: Digest) -> list[Panel]:
    def lines(name: str) -> dict[str, tuple[str, int]]:
        return {part.name.lower(): (name, part) for part in found.parts}

    return [
        Panel(_EXPLAINED, lines("learner_r2"), scale=100),
        Panel("mean squared\nprediction error", lines("learner_mse"), logarithmic=True),
        Panel(_TAKEN_OVER, lines("fallback")),
    ]


def over_time(found: Digest, panels: list[Panel]) -> bytes:
    envelope = found.envelope
    # Going to each bin's lowest and highest value in turn draws what every tick would have.
    signals = np.stack([envelope.low, envelope.high], axis=-1).reshape(len(found.rows), -1)
    faults_s = [fault.time_s - found.start_s for fault in found.faults]
    figure = _stack(found, panels, envelope.time_s.repeat(2), signals, faults_s)
    for axes in figure.axes:
        for time_s in (time_s for time_s, event in found.events if isinstance(event, str)):
            axes.axvline(time_s, color="grey", linewidth=1, linestyle=":")
    figure.axes[-1].set(xlabel="time (s)", xlim=(0, max(found.duration_s, envelope.bin_s)))
    return _svg(figure)


def around_fault(found: Digest, close_up: CloseUp) -> bytes | None:
    if close_up.time_s is None or close_up.signals is None or not len(close_up.time_s):
        return None
    panels = tracking_panels(found)[:-1] + effort_panels(found)
    if found.rig.mechanism:
        panels.append(Panel("speed (rad/s)", _per_axis(found, Part.GAZE, "speed_rad_s")))
    figure = _stack(found, panels, close_up.time_s, close_up.signals, [0.0])
    figure.axes[-1].set_xlabel("time from the fault (s)")
    return _svg(figure)


def timing(found: Digest) -> bytes:
    figure = Figure((WIDTH_IN, 2.8))
    figure.subplots_adjust(left=0.1, right=0.98, bottom=0.2, top=0.95)
    histograms = {"wake-up latency (µs)": found.wake_latency, "processor time of a tick (µs)": found.tick_cpu}
    step = STEPS_PER_DECADE // BARS_PER_DECADE
    period_us = 1e6 * found.rig.loop.period_s
    for axes, (label, durations) in zip(figure.subplots(1, 2), histograms.items(), strict=True):
        counts, edges_us = durations.counts.reshape(-1, step).sum(axis=1), durations.edges_us[::step]
        used_us = edges_us[np.flatnonzero(counts)]
        axes.stairs(counts, edges_us, fill=True)
        axes.axvline(period_us, color="black", linestyle="--", linewidth=1, label="one period")
        axes.set(xscale="log", yscale="log", xlabel=label, ylabel="ticks", ylim=(0.5, 2 * counts.max()))
        axes.set_xlim(min(used_us[0], period_us) / 2, 2 * max(used_us[-1], period_us))
        axes.legend(frameon=False)
    return _svg(figure)


def path(found: Digest) -> bytes:
    figure = Figure((WIDTH_IN, 5))
    axes, (x_m, y_m, _) = figure.subplots(), found.path.T
    axes.plot(x_m, y_m)
    axes.plot(x_m[0], y_m[0], "o", label="start")
    axes.plot(x_m[-1], y_m[-1], "s", label="end")
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", adjustable="datalim")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return _svg(figure)


def _per_axis(found: Digest, part: Part, name: str) -> dict[str, tuple[str, int]]:
    joints = found.rig.joint_axes.stop
    if part == Part.GAZE:
        return {f"joint {axis + 1}": (name, axis) for axis in range(joints)}
    return {"right": (name, joints), "left": (name, joints + 1)}


def _stack(
    found: Digest, panels: list[Panel], time_s: Floats, signals: Floats, marks_s: list[float]
) -> Figure:
    height_in = PANEL_HEIGHT_IN * len(panels) + TIME_AXIS_IN
    figure = Figure((WIDTH_IN, height_in))
    figure.subplots_adjust(0.1, TIME_AXIS_IN / height_in, 0.89, 1 - 0.1 / height_in, hspace=0.12)
    rows = dict(zip(found.rows, signals, strict=True))
    for axes, panel in zip(
        figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True
    ):
        _draw(axes, panel, time_s, rows)
        for mark_s in marks_s:
            axes.axvline(mark_s, color="crimson", linewidth=1)
    return figure


def _draw(axes: Axes, panel: Panel, time_s: Floats, rows: dict[tuple[str, int], Floats]) -> None:
    for label, row in panel.lines.items():
        axes.plot(time_s, panel.scale * rows[row], color=f"C{row[1]}", linewidth=0.9, label=label)
    for row in panel.wanted:
        axes.plot(time_s, rows[row], color="black", linewidth=0.5, linestyle="--")
    if panel.logarithmic and any((rows[row] > 0).any() for row in panel.lines.values()):
        axes.set_yscale("log", nonpositive="mask")
    if panel.label == _EXPLAINED:
        axes.set_ylim(-20, 105)
    elif levels := _NAMED_LEVELS.get(panel.label):
        axes.set_yticks(levels, [level.name.lower().replace("_", " ") for level in levels])
        axes.set_ylim(min(levels) - 0.3, max(levels) + 0.3)
    elif panel.label == _TAKEN_OVER:
        axes.set_yticks([0, 1], ["no", "yes"])
        axes.set_ylim(-0.2, 1.2)
    if len(panel.lines) > 1 or "" not in panel.lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.04), frameon=False, fontsize="small")
    axes.set_ylabel(panel.label)
    axes.grid(alpha=0.3)


def _svg(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()
