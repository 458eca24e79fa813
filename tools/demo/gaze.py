"""Tuned PID against the rig's own law, on one run with late feedback."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...config.load import change
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ...rt_loop.tick import Part
from ..evaluation import gaze
from ..evaluation.measures import jitter, rms
from .stage import Row, Stage

DELAY_MS = 100.0
SETTLING_S, LEARNING_S, SCORED_S = 2.0, 14.0, 8.0
# A 640×480 image of a Kinect's field of view.
FOCAL_PX, HALF_WIDTH_PX, HALF_HEIGHT_PX = 525, 320, 240
COLOURS = ("#d1495b", "#00798c")


def show_gaze(
    rig: Rig, seed: int, open_stage: Callable[[Rig], AbstractContextManager[Stage]], picture: Path
) -> tuple[dict[str, Any], str]:
    """Returns the result as a document and as text."""
    law = rig.gaze.law if rig.gaze.law != "pid" else "predictive"
    real_delay_ms = 1e3 * rig.link_delays_s()[-1]
    delay_ms = rig.loop.inject_delay_ms + real_delay_ms or DELAY_MS
    rig = change(gaze.stage(rig, seed), {"gaze.law": "pid", "loop.inject_delay_ms": delay_ms - real_delay_ms})
    with open_stage(rig) as stage:
        stage.wait_until("Arming and unfolding", lambda: stage.phase(Part.GAZE) == "tracking")
        start_s, _ = stage.wait("Finding the target", SETTLING_S)
        spans_s = {"pid": stage.wait(f"Tracking with pid, {delay_ms:g} ms late", SCORED_S)}
        stage.set("gaze.law", law)
        stage.wait(f"Learning, with {law}", LEARNING_S)
        spans_s[law] = stage.wait(f"Tracking with {law}", SCORED_S)
        stage.disarm()
        stage.wait_until("Parking", lambda: stage.phase(Part.GAZE) == "off")
    time_s, seen_m = target_in_camera_frame(stage.trace, rig.gaze.target_m)
    assert rig.mechanism
    errors_rad, head = gaze.image_angles_rad(seen_m), rig.mechanism.head
    effort_nm = np.array([row["effort"] for row in stage.trace])[:, head]
    during = {name: (start <= time_s) & (time_s <= end) for name, (start, end) in spans_s.items()}
    result = {
        "jitter": {name: jitter(errors_rad[rows]) for name, rows in during.items()},
        "rms_error": {name: rms(np.linalg.norm(errors_rad[rows], axis=1)) for name, rows in during.items()},
        "rms_effort": {name: max(map(rms, effort_nm[rows].T)) for name, rows in during.items()},
    }
    jitters_rad = result["jitter"]
    scores = {
        n: f"{1e3 * jitters_rad[n]:.1f} mrad of jitter for {result['rms_effort'][n]:.2f} N·m" for n in during
    }
    shown = (start_s <= time_s) & (time_s <= spans_s[law][1])
    title = f"Where the target sat in the image ({rig.name}, simulated, feedback {delay_ms:g} ms late)"
    _draw(title, time_s - start_s, seen_m, effort_nm, during, scores, shown).savefig(picture, dpi=100)
    lines = [f"{name:<12}{score} RMS" for name, score in scores.items()]
    ratio = jitters_rad["pid"] / jitters_rad[law]
    lines.append(f"{law} has 1/{ratio:.0f} of the jitter after {LEARNING_S:g} s of learning.")
    return {"delay_ms": delay_ms} | result | stage.timing, "\n".join(lines)


def target_in_camera_frame(trace: list[Row], target_m: list[float]) -> tuple[Floats, Floats]:
    position_m, rotation, time_s = (
        np.array([row[key] for row in trace]) for key in ("camera_position_m", "camera_rotation", "t")
    )
    return time_s, np.einsum("ti,tij->tj", target_m - position_m, rotation)


def _draw(
    title: str,
    time_s: Floats,
    seen_m: Floats,
    effort_nm: Floats,
    during: dict[str, Any],
    scores: dict[str, str],
    shown: Any,
) -> Figure:
    figure = Figure(figsize=(9, 7.5), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplot_mosaic([list(during), ["history"] * 2, ["effort"] * 2], height_ratios=[2.2, 1, 1])
    history, effort = axes["history"], axes["effort"]
    history.sharex(effort)
    error_rad = np.linalg.norm(gaze.image_angles_rad(seen_m), axis=1)
    effort.plot(time_s[shown], effort_nm[shown], color="0.65", linewidth=0.6)
    history.semilogy(
        time_s[shown], 1e3 * error_rad[shown], color="0.65", linewidth=0.7, label="settling, learning"
    )
    for (law, rows), colour in zip(during.items(), COLOURS, strict=True):
        u_px, v_px = FOCAL_PX * seen_m[rows, :2].T / seen_m[rows, 2]
        image = axes[law]
        image.axhline(0, color="0.88", zorder=0)
        image.axvline(0, color="0.88", zorder=0)
        image.plot(u_px, v_px, color=colour, linewidth=1.2)
        image.set(
            xlim=(-HALF_WIDTH_PX / 2, HALF_WIDTH_PX / 2), ylim=(HALF_HEIGHT_PX / 2, -HALF_HEIGHT_PX / 2)
        )
        image.set(aspect="equal", title=f"{law}: {scores[law]}")
        image.set_xlabel("pixels from the centre of a 640×480 image")
        history.semilogy(time_s[rows], 1e3 * error_rad[rows], color=colour, linewidth=0.9, label=law)
        effort.plot(time_s[rows], effort_nm[rows], color=colour, linewidth=0.6)
    effort.set(xlabel="time, s", ylabel="each joint's torque, N·m")
    history.set(ylabel="error, mrad", ylim=(0.1, None))
    history.legend(loc="upper right", ncols=3, frameon=False)
    return figure
