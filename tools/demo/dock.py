"""One docking run, from rendered pictures."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...config.errors import InputError, Refusal
from ...config.rig import Rig
from ...drivers.camera.features import Spotter
from ...drivers.camera.sighting import SIGHTING
from ...rt_loop.compiler import Floats
from ...rt_loop.tick import Part
from ..sim.camera.camera import fixed_camera_pose, room_for
from ..sim.camera.render import LENS, Renderer
from ..sim.camera.room import Room
from .gaze import COLOURS
from .stage import Row, Stage, Stopped

SETTLE_S, TIMEOUT_S, ARROW_EVERY_S = 0.5, 120.0, 1.0


def show_dock(
    rig: Rig, seed: int, open_stage: Callable[[Rig], AbstractContextManager[Stage]], picture: Path
) -> tuple[dict[str, Any], str]:
    """Returns the result as a document and as text."""
    if rig.devices.camera is None:
        raise InputError("This demo docks, which needs a camera. Add [devices.camera] to the rig file.")
    with open_stage(rig) as stage:
        if rig.mechanism:
            stage.wait_until("Arming and unfolding", lambda: stage.phase(Part.GAZE) == "tracking")
        _start(stage)
        start_s = stage.now_s()
        stage.wait_until(
            "Docking", lambda: stage.phase(Part.DRIVE) in ("docked", "blocked", "gave_up"), TIMEOUT_S
        )
        time_s, phase = stage.now_s() - start_s, stage.phase(Part.DRIVE)
        if phase != "docked":
            raise Stopped(f"the rover did not dock ({phase.replace('_', ' ')}); `gazed eval` tells why")
        _, end_s = stage.wait("Settling", SETTLE_S)
    room, rows = room_for(rig, seed), [row for row in stage.trace if start_s <= row["t"] <= end_s]
    position_m, heading_rad = room.docking_errors(rows[-1]["pose"], rig.dock.standoff_m)
    miss = f"{1e3 * position_m:.1f} mm and {math.degrees(heading_rad):.2f}°"
    text = f"The simulated {rig.name} docked in {time_s:.1f} s, {miss} from the goal."
    _draw(text, rig, room, seed, rows).savefig(picture, dpi=100)
    result = {"docked": True, "position_error": position_m, "heading_error": heading_rad, "time": time_s}
    return result | stage.timing, text


def _start(stage: Stage) -> None:
    """Docking is refused until the rover is armed and the camera's first frame has come."""
    refusals: list[Refusal] = []

    def accepted() -> bool:
        try:
            stage.dock()
        except Refusal as refusal:
            refusals.append(refusal)
            return False
        return True

    try:
        stage.wait_until("Waiting for the camera", accepted)
    except Stopped as stop:
        raise Stopped(f"{stop}. {refusals[-1]}") from None


def _camera_pose(rig: Rig, row: Row) -> Floats:
    if rig.mechanism:
        return np.column_stack([row["camera_rotation"], row["camera_position_m"]])
    return fixed_camera_pose(rig, np.array(row["pose"]))()


def _draw(title: str, rig: Rig, room: Room, seed: int, rows: list[Row]) -> Figure:
    figure = Figure(figsize=(10, 6), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplot_mosaic([["path", "first"], ["path", "last"]], width_ratios=[1.5, 1])
    poses = np.array([_camera_pose(rig, row) for row in rows])
    _draw_path(axes["path"], rig, room, rows, poses)
    renderer, spotter = Renderer(room, seed), Spotter(rig)
    for name, pose, label in (("first", poses[0], "at the start"), ("last", poses[-1], "when docked")):
        frame = renderer.render(pose, 0.0)
        axes[name].imshow(frame.color[..., ::-1])
        axes[name].set(title=f"The camera's view {label}", xticks=[], yticks=[])
        sighting = np.frombuffer(spotter.sighting(frame), SIGHTING)[0]
        if sighting["found"]:
            u, v = LENS.focal_px * sighting["ray"] + LENS[1:]
            axes[name].plot(u, v, "s", markersize=32, markerfacecolor="none", markeredgecolor="yellow")
    return figure


def _draw_path(axes: Any, rig: Rig, room: Room, rows: list[Row], poses: Floats) -> None:
    """Seen from above, with the wall at the top."""
    turn = 1j * np.exp(-1j * room.facing_rad)
    x_m, y_m, heading = np.array([row["pose"] for row in rows]).T
    path = turn * (x_m + 1j * y_m - complex(*room.target_m[:2]))
    axes.axhline(0, color="0.4", linewidth=4)
    axes.plot(0, 0, "o", color=COLOURS[0], markersize=10, label="target")
    axes.plot(path.real, path.imag, color=COLOURS[1], label="path of the axle")
    axes.plot(0, -rig.dock.standoff_m, "k+", markersize=14, label="goal")
    marked = np.unique(
        (np.array([row["t"] for row in rows]) - rows[0]["t"]) // ARROW_EVERY_S, return_index=True
    )[1]
    arrows = [(np.exp(1j * heading), COLOURS[1], "heading, each second")]
    if rig.mechanism:
        arrows.append((poses[:, 0, 2] + 1j * poses[:, 1, 2], COLOURS[0], "gaze"))
    for direction, colour, label in arrows:
        at, along = path[marked], turn * direction[marked]
        axes.quiver(
            at.real, at.imag, along.real, along.imag, color=colour, width=0.005, scale=14, label=label
        )
    axes.set(xlabel="along the wall, m", ylabel="from the wall, m")
    axes.margins(0.15)
    axes.axis("equal")
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3)
