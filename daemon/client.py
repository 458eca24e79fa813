"""A client for the control socket. It needs only the standard library.

with Client() as robot:
    robot.arm()
    robot.look(2.0, 0.3, 0.8)
"""

import contextlib
import json
import math
import select
import socket
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ..config.errors import InputError, NoDaemon, Refusal
from . import protocol
from .frames import CAMERA, Description, Pose
from .places import control_socket, last_words, short_address, stop_socket
from .protocol import Document
from .states import State, StateReader
from .status import GoalReport, Sample, Status

_RESULT_POLL_S = 0.005


class Client:
    """Every method returns once the loop has acted, or raises Refusal, InputError or NoDaemon.

    A command that takes longer than `lifetime_s` to get there is refused. A lost connection is made anew
    by the next call. One client serves one thread.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        lifetime_s: float = protocol.DEFAULT_LIFETIME_S,
        timeout_s: float = protocol.DEFAULT_TIMEOUT_S,
    ) -> None:
        self.path = Path(path) if path else control_socket()
        self._lifetime_s, self._timeout_s = lifetime_s, timeout_s + lifetime_s
        self._connection: _Connection | None = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def status(self) -> Status:
        return self._ask("status")

    def arm(self) -> Status:
        """The state is `arming` until the devices have taken power."""
        return self._ask("arm")

    def disarm(self) -> Status:
        """The state is `stopping` until the robot is parked."""
        return self._ask("disarm")

    def estop(self, cut: bool = False) -> Status:
        """Goes straight to the loop first, so it works even if the daemon is frozen or gone."""
        reached_loop = signal_stop(self.path, cut)
        try:
            return self._ask("estop", cut=cut)
        except NoDaemon as error:
            if reached_loop:
                raise Refusal(
                    f"The stop went to the loop, but the daemon did not confirm it. {error}"
                ) from None
            raise

    def reset(self) -> Status:
        return self._ask("reset")

    def home(self) -> Status:
        return self._ask("home")

    def stop(self) -> Status:
        """The daemon parks the robot, then exits. Refused while a fault has locked the hold."""
        return self._ask("stop")

    def pursue(self, name: str, **fields: Any) -> Status:
        """Sends any goal of `rt_loop/goals.py`. The status's `goal` has its id."""
        return self._ask(name, **{key: value for key, value in fields.items() if value is not None})

    def look(
        self,
        x_m: float,
        y_m: float,
        z_m: float,
        is_direction: bool = False,
        frame: str = "world",
        velocity_m_s: Sequence[float] | None = None,
        captured_unix_s: float | None = None,
    ) -> Status:
        """`captured_unix_s` is when a moving point was there, by this computer's `time.time()`."""
        return self.pursue(
            "look",
            target_m=_floats((x_m, y_m, z_m)),
            is_direction=is_direction,
            frame=frame,
            velocity_m_s=None if velocity_m_s is None else _floats(velocity_m_s),
            captured_s=None if captured_unix_s is None else self._connected().robot_time_s(captured_unix_s),
        )

    def sight(self, u: float, v: float, captured_unix_s: float, range_m: float | None = None) -> Status:
        """The pixel at which your own detector saw the target, in a picture that `[lens]` describes."""
        captured_s = self._connected().robot_time_s(float(captured_unix_s))
        range_m = None if range_m is None else float(range_m)
        return self.pursue("sight", u=float(u), v=float(v), captured_s=captured_s, range_m=range_m)

    def track(
        self, box: Sequence[float] | None = None, marker: int | None = None, color: str | None = None
    ) -> Status:
        """Follows one of these with the head's camera. A box is left, top, width and height in pixels."""
        return self.pursue("track", box=None if box is None else _floats(box), marker=marker, color=color)

    def locate(
        self, position_m: Sequence[float], quaternion_xyzw: Sequence[float], captured_unix_s: float
    ) -> Status:
        """The body's pose in your map, from SLAM or GNSS. Then `look` takes `frame="map"`."""
        return self._ask(
            "locate",
            position_m=_floats(position_m),
            quaternion_xyzw=_floats(quaternion_xyzw),
            captured_s=self._connected().robot_time_s(float(captured_unix_s)),
        )

    def feed_imu(
        self,
        attitude_xyzw: Sequence[float],
        rate_rad_s: Sequence[float],
        acceleration_m_s2: Sequence[float],
        captured_unix_s: float,
    ) -> Status:
        """A sample as ROS has it, for an IMU with the driver `client`. Its time is by the robot's clock."""
        return self._ask(
            "imu",
            attitude_xyzw=_floats(attitude_xyzw),
            rate_rad_s=_floats(rate_rad_s),
            acceleration_m_s2=_floats(acceleration_m_s2),
            captured_unix_s=float(captured_unix_s),
        )

    def turn(self, pan_rad_s: float, tilt_rad_s: float, lasts_s: float | None = None) -> Status:
        """The line of sight turns left and down, for 0.5 s or `lasts_s` unless another goal arrives."""
        return self.pursue("turn", pan_rad_s=float(pan_rad_s), tilt_rad_s=float(tilt_rad_s), lasts_s=lasts_s)

    def point(self, *angles_rad: float) -> Status:
        """One angle for each joint of the head."""
        return self.pursue("point", angles_rad=_floats(angles_rad))

    def drive(self, speed_m_s: float, turn_rad_s: float, lasts_s: float | None = None) -> Status:
        """The wheels brake after 0.5 s or `lasts_s`, unless another goal arrives."""
        return self.pursue("drive", speed_m_s=float(speed_m_s), turn_rad_s=float(turn_rad_s), lasts_s=lasts_s)

    def follow(self, waypoints: Sequence[Sequence[float]], lasts_s: float | None = None) -> Status:
        """Each waypoint is x and y, or each is time from now, x, y and heading; in the odometry frame."""
        return self.pursue("follow", waypoints=[_floats(waypoint) for waypoint in waypoints], lasts_s=lasts_s)

    def dock(self, teach: bool = False, lasts_s: float | None = None) -> Status:
        return self.pursue("dock", teach=teach, lasts_s=lasts_s)

    def renew(self, answer: Status, lasts_s: float) -> Status:
        """Takes what `follow` or `dock` returned. Given `lasts_s`, those brake unless renewed in time."""
        return self._ask("renew", goal=_goal_of(answer)["id"], lasts_s=float(lasts_s))

    def wait(self, answer: Status, timeout_s: float = math.inf) -> GoalReport:
        """Takes what a goal's method returned. Returns that goal once it has ended, or at the timeout."""
        goal, deadline_s = _goal_of(answer), time.monotonic() + timeout_s
        while goal["result"] == "active" and time.monotonic() < deadline_s:
            time.sleep(_RESULT_POLL_S)
            goal = goal_in(self.status(), goal)
        return goal

    def set(self, *settings: str | Mapping[str, Any]) -> Status:
        """Changes live settings, all or none. Each is `"gaze.law=pid"` or `{"gaze.law": "pid"}`."""
        texts: list[str] = []
        for given in settings:
            texts += [given] if isinstance(given, str) else [f"{k}={json.dumps(v)}" for k, v in given.items()]
        return self._ask("set", settings=texts)

    def subscribe(self, after: int | None = None) -> Iterator[Sample]:
        """Yields the downlink until the daemon exits, on a connection of its own.

        `after` is the `sequence` of the last sample seen before an outage; the backlog then comes first.
        """
        return cast(Iterator[Sample], self._listen({"command": "subscribe", "after": after}))

    def stream(self, every: int = 1, backlog_s: float = protocol.DEFAULT_BACKLOG_S) -> Iterator[State]:
        """Yields every tick, or every nth, until the daemon exits, on a connection of its own.

        A reader that falls more than `backlog_s` behind loses samples, and the next one counts them.
        """
        batches = self._listen({"command": "stream", "every": every, "backlog_s": backlog_s})
        with contextlib.closing(batches):
            if heading := next(batches, None):
                reader = StateReader(heading, every)
                for batch in batches:
                    yield from reader.read(batch)

    def describe(self) -> Description:
        return self._request("describe")["robot"]

    def frames(self, unix_s: float | None = None) -> dict[str, Pose]:
        """Each frame's pose in the world at an instant of the last minute, or the newest that is known."""
        reply = self._request("frames", unix_s=None if unix_s is None else float(unix_s))
        return {name: Pose(*pose) for name, pose in reply["frames"].items()}

    def camera_pose(self, unix_s: float | None = None) -> Pose:
        """In the world, at a time by the robot's `time.time()`."""
        if not (pose := self.frames(unix_s).get(CAMERA)):
            raise Refusal("This rig has no camera. `frames` gives the pose of its body.")
        return pose

    def _listen(self, request: Document) -> Generator[Document, None, None]:
        with contextlib.closing(_Connection(self.path, self._timeout_s)) as connection:
            connection.ask(request, self._lifetime_s)
            connection.wait_for_ever()
            with contextlib.suppress(NoDaemon):
                while True:
                    yield connection.receive()

    def _connected(self) -> "_Connection":
        if self._connection and self._connection.was_dropped():
            self.close()
        self._connection = self._connection or _Connection(self.path, self._timeout_s)
        return self._connection

    def _ask(self, command: str, **arguments: Any) -> Status:
        return self._request(command, **arguments)["status"]

    def _request(self, command: str, **arguments: Any) -> Document:
        try:
            return self._connected().ask({"command": command, **arguments}, self._lifetime_s)
        except (NoDaemon, KeyboardInterrupt):
            # An answer may still be on its way, and must not pass for the next one.
            self.close()
            raise


def goal_in(status: Status, goal: GoalReport) -> GoalReport:
    """How an earlier goal stands in `status`."""
    forgotten: GoalReport = {**goal, "result": "cancelled", "message": "Later goals took over."}
    return next((each for each in status["goals"] if each["id"] == goal["id"]), forgotten)


def _goal_of(answer: Status) -> GoalReport:
    if "goal" not in answer:
        raise InputError("Pass the status that a goal's method returned, such as `look` or `dock`.")
    return answer["goal"]


def _floats(values: Sequence[float]) -> list[float]:
    return [float(value) for value in values]


def signal_stop(control: Path, cut: bool) -> bool:
    """Sends the loop an emergency stop without waiting. False if no loop took it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
        try:
            with short_address(stop_socket(control)) as address:
                sender.sendto(protocol.CUT if cut else protocol.HOLD, address)
        except OSError:
            return False
    return True


class _Connection:
    def __init__(self, path: Path, timeout_s: float) -> None:
        self._path = path
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout_s)
        self._lines = self._socket.makefile("rb")
        try:
            self._connect()
            greeting = self.receive()
            if greeting.get("protocol") != protocol.VERSION:
                raise Refusal(f"The daemon on {path} is another version of gazed. Use its own client.")
        except BaseException:
            self.close()
            raise
        self._set_clock(greeting)

    def ask(self, request: Document, lifetime_s: float) -> Document:
        line = protocol.encode(request | {"expires_s": time.monotonic() + self._clock_offset_s + lifetime_s})
        if len(line) > protocol.MAX_REQUEST_BYTES:
            raise InputError(f"A request may have {protocol.MAX_REQUEST_BYTES} bytes. Send less at a time.")
        try:
            self._socket.sendall(line)
        except OSError as error:
            raise self._lost(error) from None
        reply = self.receive()
        self._set_clock(reply)
        return protocol.raise_if_error(reply)

    def receive(self) -> Document:
        try:
            line = self._lines.readline()
        except OSError as error:
            raise self._lost(error) from None
        if not line.endswith(b"\n"):
            raise self._lost("it hung up")
        return json.loads(line)

    def robot_time_s(self, unix_s: float) -> float:
        return unix_s - protocol.unix_epoch_s() + self._clock_offset_s

    def was_dropped(self) -> bool:
        """Between two requests, only a hang-up makes the socket readable."""
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(0))

    def wait_for_ever(self) -> None:
        self._socket.settimeout(None)

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def _connect(self) -> None:
        try:
            with short_address(self._path) as address:
                self._socket.connect(address)
        except PermissionError:
            raise Refusal(f"You may not use {self._path}. Join the group that owns it.") from None
        except (BlockingIOError, TimeoutError) as error:
            raise self._lost(error) from None
        except OSError:
            message = f"No daemon is running on {self._path}. Start one with `gazed start RIG`."
            with contextlib.suppress(OSError):
                message += "\n" + last_words(self._path).read_text(encoding="utf-8")
            raise NoDaemon(message) from None

    def _set_clock(self, message: Document) -> None:
        # The message's own delay makes this err towards an earlier expiry, never a later one.
        self._clock_offset_s = message["clock_s"] - time.monotonic()

    def _lost(self, reason: object) -> NoDaemon:
        return NoDaemon(f"The daemon on {self._path} does not answer: {reason}. Read its log.")
