"""A tuned PID on the picture against gazed's own following, from rendered pixels."""

import dataclasses
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from rich.progress import Progress

from ...config.rig import Rig
from ..evaluation.follow import camera_of, follow_run, score_follow
from ..sim.rigs import Setting

DURATION_S = 18.0


def show_follow(rig: Rig, setting: Setting, progress: Progress, picture: Path) -> tuple[dict[str, Any], str]:
    """Returns the result as a document and as text."""
    baseline = "stabilised-pid" if rig.mechanism and rig.mechanism.carrier_axes.stop else "image-pid"
    figure, rms_rad, latency_ms = Figure(figsize=(10, 4.4), layout="constrained"), {}, 0.0
    for axes, each in zip(figure.subplots(1, 2), (baseline, None), strict=True):
        name = each or "gazed"
        task = progress.add_task(f"Following with {name}", total=None)
        with follow_run(rig, dataclasses.replace(setting, baseline=each)) as run:
            result, errors_rad = score_follow(run, DURATION_S, each)
            camera, feed = camera_of(run)
        progress.update(task, total=1, completed=1)
        assert feed.watcher.frame
        rms_rad[name], latency_ms, frame = result["rms_error"], 1e3 * camera.latency_s, feed.watcher.frame
        axes.imshow(frame.color[..., ::-1], alpha=0.6)
        axes.plot(*(camera.scenery.focal_px * errors_rad + frame.lens[1:]).T, color="#d1002b", linewidth=1.5)
        axes.set(title=f"{name}: {1e3 * rms_rad[name]:.1f} mrad RMS", xticks=[], yticks=[])
    figure.suptitle(
        f"Where the target sat in the image ({rig.name}, simulated, camera {latency_ms:g} ms late)"
    )
    figure.savefig(picture, dpi=100)
    lines = [f"{name:<16}{1e3 * rms:6.1f} mrad RMS off the target" for name, rms in rms_rad.items()]
    return {"camera_latency_ms": latency_ms, "rms_error": rms_rad}, "\n".join(lines)
