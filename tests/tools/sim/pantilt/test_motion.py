import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.errors import InputError
from gazed.tools import table_file
from gazed.tools.sim.pantilt.motion import GeneratedMotion, RecordedMotion
from gazed.tools.sim.pantilt.motion_file import MotionLog, read_motion

ROWS = [f"{t / 10},0.25,-0.5,{t / 8}" for t in range(8)]
CLEAN = "\n".join(["time,wx,wy,wz", *ROWS, ""])


def read(tmp_path, text):
    (path := tmp_path / "motion.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_motion(path)


def table(header, row):
    return "\n".join([header, *(row(*map(float, line.split(","))) for line in ROWS)])


def rates_of(motion, times_s):
    attitudes = Rotation.from_quat(motion.poses(times_s)[1])
    return (attitudes[:-1].inv() * attitudes[1:]).as_rotvec() / np.diff(times_s)[:, None]


SAME = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "numpy": "# " + CLEAN.replace(",", "  "),
    "title and empty rows": "Run 7, loam\n\n" + CLEAN.replace("\n", "\n,,,\n"),
    "padded capitals": CLEAN.upper().replace(",", " , "),
    "repeated header": CLEAN.replace(ROWS[4], "time,wx,wy,wz\n# paused\n" + ROWS[4]),
    "other columns": table(",wz,note,wy,wx,time,", lambda t, x, y, z: f'0,{z},"a, b",{y},{x},{t},'),
    "epoch": table("time,wx,wy,wz", lambda t, x, y, z: f"{1.8e9 + t},{x},{y},{z}"),
    "units": table(
        "Time (ms),wx [deg/s],wy_rad_s,wz (rad/s)", lambda t, x, y, z: f"{1e3 * t},{np.degrees(x)},{y},{z}"
    ),
    "a row of units": table("time,wx,wy,wz\n[ms],rad/s,-,", lambda t, x, y, z: f"{1e3 * t},{x},{y},{z}"),
    "units in a comment": table(
        "time,wx,wy,wz\n# s,deg/s,rad/s,", lambda t, x, y, z: f"{t},{np.degrees(x)},{y},{z}"
    ),
    "units in words": table(
        "Gyro in deg/s\ntime,wx,wy,wz", lambda t, *rates: ",".join(map(str, [t, *np.degrees(rates)]))
    ),
    "a range in the title": "Gyro range: 2000 dps\nSample rate,10\n" + CLEAN,
    "dates": table("time,wx,wy,wz", lambda t, x, y, z: f"2026-03-01T12:00:0{t}Z,{x},{y},{z}"),
    "newest first": "\n".join(["time,wx,wy,wz", *ROWS[::-1]]),
    "a repeated row": CLEAN + ROWS[7],
    "lacking values": CLEAN.replace("0.2,0.25", "0.2,nan").replace("\n0.5,", "\n#N/A,"),
    "a first row of NaN": CLEAN.replace("wz\n", "wz\nnan,nan,nan,nan\n"),
    "cut off": CLEAN + "0.8,0.25,-0",
    "a late straggler": CLEAN + "5,0,0,0",
    "a clock that restarts": CLEAN + "0,1,1,1\n0.1,1,1,1",
    "a lost row": CLEAN.replace(ROWS[3] + "\n", ""),
}
REFUSED = {
    "no column named time, wx, wy, wz": "",
    "no column named wz": CLEAN.replace("wz", "yaw"),
    "no column named ay, az": CLEAN.replace("wz", "wz,ax"),
    "two columns are named wx": CLEAN.replace("wz", "wz,WX"),
    r"unit of column 'wx \(rpm\)'": CLEAN.replace("wx", "wx (rpm)"),
    "only 1 rows": "time,wx,wy,wz\n0,0,0,0",
    "line 2: wx is 'fast'": CLEAN.replace("0.25", "fast", 1),
    "line 2: time is '#REF!'": CLEAN.replace("0.0", "#REF!", 1),
    "unit of column 'ax_counts'": CLEAN.replace("wz", "wz,ax_counts,ay_counts,az_counts"),
    "line 3: wx is '1,250', which is ambiguous": CLEAN.replace("0.1,0.25", '0.1,"1,250"'),
    "line 2 has more values": CLEAN.replace(".", ","),
    "line 3: time does not increase": table("time,wx,wy,wz", lambda t, x, y, z: f"1.5E+18,{x},{y},{z}"),
    "line 2: a rate of -90 rad/s": CLEAN.replace("wy", "wy (rad/s)").replace("-0.5", "-90"),
    "rates is ambiguous, as the text": "# deg/s or rad/s\n" + CLEAN,
    "rates is ambiguous: they reach 28.6": CLEAN.replace("-0.5", "-28.6"),
    "line 2: wx is too large": CLEAN.replace("0.25", "1e999", 1),
    "time is ambiguous: .* 10 Hz in ms or 1e\\+04 Hz in us": table(
        "time,wx,wy,wz", lambda t, x, y, z: f"{1e3 * t},{x},{y},{z}"
    ),
    "it lasts 0.07 s": table("time,wx,wy,wz", lambda t, x, y, z: f"{t / 10},{x},{y},{z}"),
    "not UTF-8": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(tmp_path, name):
    log = read(tmp_path, SAME[name])
    assert log.period_s == pytest.approx(0.1)
    assert log.rate_rad_s == pytest.approx(np.array([[0.25, -0.5, t / 8] for t in range(8)]), abs=1e-5)
    assert log.acceleration_m_s2 is None


@pytest.mark.parametrize("message", REFUSED)
def test_bad_files_name_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=f"motion.csv: .*{message}"):
        read(tmp_path, REFUSED[message])


def test_a_missing_or_huge_file(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_motion(tmp_path / "absent.csv")
    monkeypatch.setattr(table_file, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="the limit is"):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize("rate_hz", [20, 1000])
def test_recorded_rates_are_played_then_looped_without_a_jerk_or_a_net_turn(rate_hz):
    def rates(times_s):
        return np.column_stack([0.3 * np.sin(5 * times_s), 0.2 * np.cos(3 * times_s), 0.1 + 0 * times_s])

    motion = RecordedMotion(MotionLog(1 / rate_hz, rates(np.linspace(0, 6, 6 * rate_hz + 1)), None))
    times_s = np.arange(0, 30, 0.002)
    played = rates_of(motion, times_s)
    assert played[500:3000] == pytest.approx(rates(times_s[500:3000] + 0.001 - 0.5), abs=1e-3)
    assert np.abs(np.diff(played, axis=0)).max() / 0.002 < 2.5
    assert played[0] == pytest.approx([0, 0, 0], abs=1e-5)
    assert motion.poses(np.array([28.0]))[1][0] == pytest.approx([0, 0, 0, 1])


def test_recorded_acceleration_shakes_the_body_and_its_bias_does_not_move_it():
    times_s = np.arange(2000) / 200
    acceleration = np.column_stack([0.3 + 0 * times_s, 0 * times_s, 9.81 + 2 * np.cos(40 * times_s)])
    motion = RecordedMotion(MotionLog(0.005, np.zeros((2000, 3)), acceleration))
    positions_m = motion.poses(np.arange(3, 7, 0.001))[0]
    assert np.ptp(positions_m, axis=0) == pytest.approx([0, 0, 2 * 2 / 40**2], abs=1e-4)


def test_generated_motion_is_as_rough_as_the_wams():
    attitudes = Rotation.from_quat(GeneratedMotion(0).poses(np.arange(0, 300, 0.1))[1])
    off_rad = np.arccos(attitudes.apply([1, 0, 0])[:, 0].clip(-1, 1))
    assert np.sqrt(np.mean(off_rad**2)) == pytest.approx(0.145, rel=0.1)
