"""What a link can carry, and how late a USB adapter hands it over."""

from pathlib import Path

from ..config.base import DeviceSection, SerialLink
from ..config.errors import InputError
from ..rt_loop.faults import DeviceError

BITS_PER_BYTE = 10
MAX_LOAD = 0.8
MIN_GIVE_UP_S = 0.25
USB_SERIAL_DEVICES = Path("/sys/bus/usb-serial/devices")


def byte_time_s(link: SerialLink) -> float:
    return BITS_PER_BYTE / link.baud


def check_load(load: float, role: str, rate_hz: float, remedy: str) -> None:
    """`load` is the share of the time for which the link would be busy."""
    if load > MAX_LOAD:
        raise InputError(
            f"devices.{role}: {rate_hz:g} Hz needs {load:.0%} of the link's time, "
            f"and {MAX_LOAD:.0%} is the limit. {remedy}."
        )


def check_latency_timer(link: SerialLink) -> None:
    """An FTDI adapter holds received bytes back for this long: 16 ms unless it has been told otherwise."""
    setting = USB_SERIAL_DEVICES / Path(link.port).resolve().name / "latency_timer"
    try:
        latency_ms = int(setting.read_text())
    except OSError:
        return
    if latency_ms > 1:
        raise DeviceError(f"{link.port} holds data back for {latency_ms} ms. Write 1 to {setting}.")


def give_up_after_s(section: DeviceSection) -> float:
    """How long a silence makes a driver reconnect. The loop has stopped the robot well before."""
    return max(MIN_GIVE_UP_S, 2 * section.stale_after_ms / 1e3)
