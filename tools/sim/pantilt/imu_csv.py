"""Finds an IMU's columns, and their units, in the CSV layouts that people publish."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....rt_loop.compiler import Floats
from ...table_file import TIME_UNITS, Table, spelled
from .imu_log import ImuLog, is_a_clock, usual_step

SLOWEST_HZ, FASTEST_HZ = 2.0, 20_000.0
BRISK_RAD_S, MOST_UNNAMED_RAD_S = 3.0, 12.0
"""Rates with no unit may be degrees above the first, and surely are no vehicle's radians above the second."""
UNIX_ERA_S = (1e9, 4e9)
GRAVITY_M_S2 = 9.80665

_UNITS = {
    "time": TIME_UNITS,
    "rate": spelled(
        ("rad rads rads1 radsec radps radpers radianss radianssec radianspersecond", 1.0),
        ("deg degs degs1 degsec degps degpers dps degreess degreessec degreespersecond", np.pi / 180),
        ("mrads", 1e-3),
        ("mdps mdegs", np.pi / 180e3),
    ),
    "acceleration": spelled(
        ("ms2 mss msec2 mps2 mpss mpers2", 1.0), ("g gs", GRAVITY_M_S2), ("mg millig", GRAVITY_M_S2 / 1e3)
    ),
}
_NAMES = {
    "rate": r"w_rs_s|ang(?:ular)?_?(?:vel(?:ocity)?|rate|speed)|rotation_rate|gyr(?:o|oscope)?|omega|[wg]",
    "acceleration": r"a_rs_s|lin(?:ear)?_?acc(?:el|eleration)?|acc(?:l|el|eleration|elerometer)?|a",
}
# These are in rad/s by the convention of ROS, EuRoC or gazed.
_IN_RADIANS = re.compile(r"w|w_rs_s|ang.*vel.*")
_SOURCE = r"(?P<source>(?:[^_]+_)*?)"
_VECTORS = [
    (quantity, re.compile(_SOURCE + form.format(names)))
    for quantity, names in _NAMES.items()
    for form in (
        r"(?P<name>{})(?P<number>_?\d)?_?(?P<axis>[xyz])(?:_(?P<unit>.+))?",  # gyro_x_dps
        r"(?P<name>{})(?P<number>)_(?:(?P<unit>.+)_)?(?P<axis>[xyz]|0?[012])",  # gyro_rad[0]
        r"(?P<axis>[xyz])_?(?P<name>{})(?P<number>)(?:_(?P<unit>.+))?",  # xgyro
    )
]
_TIME = re.compile(
    _SOURCE + r"(?P<name>time_?stamp|stamp|time|t|ts|seconds_elapsed|elapsed)(?:_?(?P<unit>[a-z]+))?"
)
_NOT_MEASURED = re.compile(r"(^|_)(b|bias|offset|cmd|des|desired|ref|setpoint|std|var|delta|gravity|mag)_")
_BRACKETED = re.compile(r"[(\[](?!\d\])(.*)[)\]]$")
_SAYS_DEGREES = re.compile(r"(?<![\d ]) *\b(deg(rees?)? ?(/|per) ?s|dps|°/s)", re.IGNORECASE)


@dataclass(frozen=True)
class _Heading:
    quantity: str
    source: str
    """The topic or sensor that the heading begins with."""
    name: str
    axis: int
    unit: str
    is_suffix: bool
    """The unit is in no brackets, so it may be something else, as in `wx_filtered`."""

    @property
    def scale(self) -> float | None:
        return _UNITS[self.quantity].get(self.unit)


def read_imu_csv(path: str | Path) -> ImuLog:
    table = Table(path, _parse)
    headings = {at: heading for at, text in enumerate(table.headings) if (heading := _parse(text))}
    rates = _vector(table, headings, "rate", "")
    source = headings[rates[0]].source if rates else ""
    clocks = _clocks(table, headings, source)
    if missing := ["time"] * (not clocks) + ["wx, wy, wz"] * (not rates):
        raise table.error(
            f"no column named {', '.join(missing)}. The header must name time,wx,wy,wz, and may add ax,ay,az"
        )
    vectors = rates + _vector(table, headings, "acceleration", source)
    columns = vectors + [at for clock in clocks for at in clock]
    lines, values = table.read(columns, may_lack=True)
    scaled = {at: (headings[at].scale or 1.0) * column for at, column in zip(columns, values.T, strict=True)}
    rate = np.column_stack([scaled[at] for at in rates])
    sampled = np.isfinite(rate).all(axis=1)

    def readings(clock: list[int]) -> Floats:
        return np.sum([scaled[at] for at in clock], axis=0)

    clock = next((clock for clock in clocks if is_a_clock(readings(clock)[sampled])), clocks[-1])
    times, notes = readings(clock), []
    if unused := [
        table.name(at) for at, text in enumerate(table.headings) if text and at not in vectors + clock
    ]:
        used = ", ".join(table.name(at) for at in clock + vectors)
        more = f" and {len(unused) - 6} more" if len(unused) > 6 else ""
        notes.append(f"read {used}; left out {', '.join(unused[:6])}{more}")
    if not headings[clock[0]].unit:
        times *= _time_unit_s(table, table.name(clock[0]), times[sampled & np.isfinite(times)], notes)
    if unnamed := [axis for axis, at in enumerate(rates) if not headings[at].unit]:
        rate[:, unnamed] *= _rate_unit_rad_s(table, headings[rates[0]], rate[sampled][:, unnamed], notes)
    acceleration = np.column_stack([scaled[at] for at in vectors[3:]]) if vectors[3:] else None
    return ImuLog(
        "line", lines, times, rate, acceleration, notes, any(headings[at].unit for at in vectors[3:])
    )


def _parse(text: str) -> _Heading | None:
    if len(text) > 200:
        return None
    text = unicodedata.normalize("NFKC", text).replace("μ", "u").replace("°", "deg").replace("ω", "w").strip()
    bracketed = _BRACKETED.search(text)
    bare = text[: bracketed.start()] if bracketed else text
    words = "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", bare).lower()))
    found = []
    for quantity, pattern in [*_VECTORS, ("time", _TIME)]:
        if (match := pattern.fullmatch(words)) and not _NOT_MEASURED.search(match["source"]):
            parts = match.groupdict("")
            unit = re.sub(r"[\W_]", "", (bracketed[1] if bracketed else parts["unit"]).lower())
            if bracketed and parts["unit"] and parts["unit"].replace("_", "") not in _UNITS[quantity]:
                parts["source"] += parts["unit"]
            axis = parts.get("axis", "x")
            axis = int(axis) if axis.isdigit() else "xyz".index(axis)
            source = parts["source"] + parts.get("number", "")
            found.append(_Heading(quantity, source, parts["name"], axis, unit, not bracketed))
    # Any word that begins with t would pass for a time in an unknown unit.
    found = [h for h in found if h.quantity != "time" or h.scale or not (h.unit and h.is_suffix)]
    return min(found, key=lambda h: (bool(h.unit) and not h.scale, len(h.source)), default=None)


def _vector(table: Table, headings: dict[int, _Heading], quantity: str, near: str) -> list[int]:
    """The columns of x, y and z. Of several sensors, the one whose name is most like `near`."""
    sensors: dict[tuple[str, str, str], list[int]] = {}
    for at, heading in headings.items():
        if heading.quantity == quantity:
            tag = heading.unit if heading.is_suffix and not heading.scale else ""
            sensors.setdefault((heading.source, heading.name, tag), []).append(at)

    def rank(sensor: tuple[str, str, str]) -> tuple[bool, bool, int, int, bool]:
        source, name, tag = sensor
        shared = len(set(source.split("_")) & set(near.split("_")))
        # gx is the gyro only if nothing else is, as it may be gravity.
        return len(sensors[sensor]) < 3, bool(tag), -shared, len(source), name == "g"

    if not sensors:
        return []
    columns = sensors[best := min(sensors, key=rank)]
    axes = [headings[at].axis for at in columns]
    if len(axes) < 3 and (best[0] != near or best[2]):
        return []
    letter = "w" if quantity == "rate" else "a"
    for axis, name in enumerate("xyz"):
        if axes.count(axis) > 1:
            raise table.error(f"two columns are named {letter}{name}. Remove one")
    if missing := [letter + name for axis, name in enumerate("xyz") if axis not in axes]:
        raise table.error(
            f"no column named {', '.join(missing)}, to go with {table.name(columns[0])}. Add it"
        )
    _require_known_units(table, headings, columns)
    return sorted(columns, key=lambda at: headings[at].axis)


def _clocks(table: Table, headings: dict[int, _Heading], source: str) -> list[list[int]]:
    """The ways to tell a sample's time, best first. Each is one column, or seconds and nanoseconds."""
    times = {at: h for at, h in headings.items() if h.quantity == "time"}
    stamps = [at for at, h in times.items() if h.name == "stamp" and h.source == f"{source}header_"]
    others = [at for at, h in times.items() if not h.source.endswith("header_")]
    others.sort(
        key=lambda at: (at not in table.numeric_columns, bool(times[at].source), times[at].name != "time")
    )
    if len(others) > 1 and times[others[0]] == times[others[1]]:
        raise table.error(f"two columns are named {table.name(others[0])}. Remove one")
    if (
        len(others) > 1
        and times[others[1]].scale
        and not times[others[0]].unit
        and times[others[0]].name != "time"
    ):
        del others[0]
    _require_known_units(table, headings, others[:1])
    return [clock for clock in (stamps, others[:1]) if clock]


def _require_known_units(table: Table, headings: dict[int, _Heading], columns: list[int]) -> None:
    for at in columns:
        if headings[at].unit and not headings[at].scale:
            raise table.error(
                f"the unit of column {table.name(at)!r} is not known. "
                "Use s, ms, us or ns; rad/s or deg/s; and m/s^2, g or mg"
            )


def _time_unit_s(table: Table, name: str, times: Floats, notes: list[str]) -> float:
    """Seconds if they can be. Else the unit that makes the times dates, or the one that suits an IMU."""
    step = usual_step(times)
    if step * SLOWEST_HZ <= 1:
        return 1.0
    units = {unit: TIME_UNITS[unit] for unit in ("s", "ms", "us", "ns")}
    dated = [unit for unit, scale in units.items() if UNIX_ERA_S[0] < scale * times[0] < UNIX_ERA_S[1]]
    suited = [unit for unit, scale in units.items() if SLOWEST_HZ <= 1 / (scale * step) <= FASTEST_HZ]
    # Steps of 1 may as well count rows or seconds.
    choices = [unit for unit in dated if unit in suited] or (suited if step > 1.5 else [])
    if len(choices) != 1:
        rates = " or ".join(f"{1 / (units[unit] * step):.4g} Hz in {unit}" for unit in choices or units)
        raise table.error(
            f"the unit of {name} is ambiguous: its steps of {step:g} are {rates}. "
            "Name the unit in the header, as in time (ms)"
        )
    notes.append(
        f"{name} names no unit; took {choices[0]}, which gives {1 / (units[choices[0]] * step):.4g} Hz"
    )
    return units[choices[0]]


def _rate_unit_rad_s(table: Table, heading: _Heading, rates: Floats, notes: list[str]) -> float:
    remedy = "name the unit in the header, as in wx (deg/s)"
    if any(_SAYS_DEGREES.search(f":{remark[:1000]}") for remark in table.remarks):
        if any(re.search(r"\brad(ians?)?\b", remark, re.IGNORECASE) for remark in table.remarks):
            raise table.error(
                f"the unit of the rates is ambiguous, as the text above them has both; {remedy}"
            )
        notes.append("took the rates as deg/s, as the text above them says")
        return np.pi / 180
    peak = float(np.abs(rates).max(initial=0))
    if peak > MOST_UNNAMED_RAD_S and not heading.name.startswith("ang"):
        raise table.error(
            f"the unit of the rates is ambiguous: they reach {peak:g}, too much for rad/s; {remedy}"
        )
    if peak > BRISK_RAD_S or not _IN_RADIANS.fullmatch(heading.name):
        notes.append(f"the rates name no unit and reach {peak:.3g}; took rad/s. If that is wrong, {remedy}")
    return 1.0
