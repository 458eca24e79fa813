"""Reads attitude, rates and acceleration from a VN-100. It is set up on each connection; nothing is saved."""

from ...config.devices.vn100 import Vn100Section
from ...config.errors import InputError
from ...rt_loop.device import Link
from ...rt_loop.faults import Cause, DeviceError
from ..budget import byte_time_s, check_latency_timer, check_load, give_up_after_s
from ..context import DriverContext
from ..ports import SerialPort
from ..session import SessionDevice, Steps
from . import codec
from .clock import DeviceClock

FACTORY_BAUD = 115_200
OTHER_BAUDS = (921_600, 460_800, 230_400, 57_600, 38_400, 19_200, 9600)
NO_ROTATION = [1, 0, 0, 0, 1, 0, 0, 0, 1]
ANSWER_WITHIN_S = 0.05
ATTEMPTS = 4
MEASURE_RATE_S = 0.2
MIN_SHARE_OF_RATE = 0.8
FILTER_SETTLES_S = 3.0
OVERTAKEN_WITHIN_S = 0.1


class Vn100Driver(SessionDevice):
    def __init__(self, section: Vn100Section, context: DriverContext) -> None:
        role, frame_s = context.role, codec.FRAME_BYTES * byte_time_s(section.link)
        check_load(frame_s * section.rate_hz, role, section.rate_hz, "Raise link.baud or lower rate_hz")
        if section.stale_after_ms <= (shortest_ms := 3e3 / section.rate_hz):
            raise InputError(f"devices.{role}.stale_after_ms must exceed three samples, {shortest_ms:g} ms.")
        self._section, self._ports = section, context.ports
        self.period_s = context.rig.loop.period_s
        self._transit_s = frame_s + section.link_delay_ms[0] / 1e3
        self._give_up_after_s = give_up_after_s(section)
        self._captured_s = context.ticks["imu_captured_s"]
        self._attitude = context.ticks["imu_attitude"][0]
        self._rate_rad_s = context.ticks["imu_rate_rad_s"][0]
        self._acceleration_m_s2 = context.ticks["imu_acceleration_m_s2"][0]
        self._port: SerialPort | None = None
        self._reader, self._clock = codec.StreamReader(), DeviceClock()
        self._samples = 0

    def session(self) -> Steps[None]:
        try:
            check_latency_timer(self._section.link)
            self._port = port = self._ports.open_serial(self._section.link)
            self._reader, self._clock = codec.StreamReader(), DeviceClock()
            model = yield from self._set_up(port)
            yield from self._await_stream(port)
            self.link, self.note = Link.READY, f"{model} at {self._section.rate_hz} Hz"
            while self.silent_s(self.heard_s) <= self._give_up_after_s:
                yield
                self._listen(port)
            raise DeviceError("the VN-100 has fallen silent, or restarted. Check its power and cable.")
        except DeviceError as error:
            # The joints can still hold without the IMU, which other causes would forbid.
            raise DeviceError(str(error), Cause.SENSOR_LOST) from None

    def hang_up(self) -> None:
        if self._port is not None:
            self._port.close()
        self._port = None

    def _set_up(self, port: SerialPort) -> Steps[str]:
        section, baud = self._section, self._section.link.baud
        likely = (baud, FACTORY_BAUD)
        for present_baud in dict.fromkeys((*likely, *OTHER_BAUDS)):
            port.set_baud(present_baud)
            if (yield from self._ask(port, codec.PAUSE, ATTEMPTS if present_baud in likely else 2)):
                break
        else:
            raise DeviceError(
                f"no VN-100 answers on {section.link.port} at any standard baud rate. "
                "Check its power and cable, and switch it off and on."
            )
        model = (yield from self._require(port, codec.READ_MODEL)).split(",")[-1]
        if not model.startswith("VN-100"):
            raise DeviceError(f"{section.link.port} leads to a {model!r}, not a VN-100. Check link.port.")
        yield from self._require(port, codec.ASCII_OFF)
        if present_baud != baud:
            # The reply comes at the old speed. If it is lost, the next command shows whether this one was.
            yield from self._ask(port, codec.set_baud(baud))
            port.set_baud(baud)
        if codec.numbers_in((yield from self._require(port, codec.READ_ROTATION))) != NO_ROTATION:
            raise DeviceError(
                "the VN-100 has a rotation of its axes saved in register 26, which would add to rpy_deg. "
                "Restore its factory settings, and give the mounting in rpy_deg."
            )
        for register in codec.OTHER_OUTPUTS:
            if any(codec.numbers_in((yield from self._require(port, codec.read_output(register))))[:1]):
                yield from self._require(port, codec.stop_output(register))
        yield from self._require(port, codec.RELATIVE_HEADING)
        yield from self._require(port, codec.set_output(section.output_port, section.rate_hz))
        yield from self._require(port, codec.RESUME)
        return model

    def _await_stream(self, port: SerialPort) -> Steps[None]:
        self._samples, started_s = 0, self.now_s
        for _ in self.pause(MEASURE_RATE_S):
            yield
            self._listen(port)
        if not self._samples:
            raise DeviceError(
                f"the VN-100 answers, but sends no samples on its port {self._section.output_port}. "
                "Set output_port to the one that the cable is on."
            )
        rate_hz = self._samples / (self.now_s - started_s)
        if rate_hz < MIN_SHARE_OF_RATE * self._section.rate_hz:
            raise DeviceError(
                f"the VN-100 delivers {rate_hz:.0f} samples a second, not {self._section.rate_hz}. "
                "Check its cable and adapter, or lower rate_hz."
            )
        self.note = "the VN-100 has just started; waiting for its filter to settle"
        for _ in self.pause(FILTER_SETTLES_S - self._clock.device_s):
            yield
            self._listen(port)

    def _require(self, port: SerialPort, command: str) -> Steps[str]:
        reply = yield from self._ask(port, command)
        if not reply:
            raise DeviceError(f"the VN-100 does not answer {command}. Check its cable.")
        return reply

    def _ask(self, port: SerialPort, command: str, attempts: int = ATTEMPTS) -> Steps[str]:
        """The reply, or an empty string if none comes."""
        error = None
        for _ in range(attempts):
            port.write(codec.encode(command))
            for _ in self.pause(ANSWER_WITHIN_S + self._transit_s):
                yield
                for reply in [item for item in self._reader.feed(port.read()) if isinstance(item, str)]:
                    if codec.answers(reply, command):
                        return reply
                    error = codec.error_in(reply) or error
        if error:
            raise DeviceError(f"the VN-100 refuses {command}: {error}.")
        return ""

    def _listen(self, port: SerialPort) -> None:
        data, newest, captured_s = port.read(), None, 0.0
        if not data:
            return
        for item in self._reader.feed(data):
            if isinstance(item, codec.Sample):
                if item.time_s < self._clock.device_s - OVERTAKEN_WITHIN_S:
                    raise DeviceError("the VN-100 has restarted. Check its supply.")
                if item.time_s < self._clock.device_s:
                    self.bad_frames += 1
                    continue
                newest, captured_s = item, self._clock.to_host_s(item.time_s, self.now_s - self._transit_s)
                self._samples += 1
        self.bad_frames += self._reader.bad_frames
        self._reader.bad_frames = 0
        if newest is not None:
            self._captured_s[0], self.heard_s = captured_s, self.now_s
            self._attitude[:], self._rate_rad_s[:] = newest.attitude, newest.rate_rad_s
            self._acceleration_m_s2[:] = newest.acceleration_m_s2
