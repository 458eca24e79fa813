"""Logs in the layouts that people publish give the motion that they were made from."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from gazed.config.errors import InputError
from gazed.tools.sim.pantilt.motion_file import read_motion

G = 9.80665
T = np.arange(201) / 100
RATE = np.column_stack([0.1 * np.sin(3 * T), 0.2 * np.cos(2 * T), 0.3 * np.sin(np.pi * T)])
FORCE = np.column_stack([np.sin(2 * np.pi * T), 0 * T, G + 0 * T])
DEGREES, FLIP = np.degrees(RATE), np.array([1, -1, -1])
X_UP = np.array([[0, 0, 1], [0, -1, 0], [1, 0, 0]])
NS = 1_500_000_000 * 10**9 + 10**7 * np.arange(201)
LATE_S = 1.5e9 + T + 0.004 * (np.arange(201) % 3)


def xyz(form, axes="xyz"):
    return ",".join(form.format(axis) for axis in axes)


ROS = xyz("@angular_velocity~{}") + "," + xyz("@linear_acceleration~{}")


def ros(prefix, dot):
    return ROS.replace("@", prefix).replace("~", dot)


LAYOUTS = {
    "EuRoC": (
        f"#timestamp [ns],{xyz('w_RS_S_{} [rad s^-1]')},{xyz('a_RS_S_{} [m s^-2]')}",
        [NS, RATE @ X_UP, FORCE @ X_UP],
    ),
    "PX4": (
        f"timestamp,{xyz('gyro_rad[{}]', '012')},gyro_integral_dt,accelerometer_timestamp_relative,"
        + xyz("accelerometer_m_s2[{}]", "012"),
        [7e8 + 1e6 * T, FLIP * RATE, 0 * T + 4000, 0 * T, FLIP * FORCE],
    ),
    "ArduPilot": (
        f"timestamp,TimeUS,I,{xyz('Gyr{}', 'XYZ')},{xyz('Acc{}', 'XYZ')},EG,T",
        [LATE_S, 1e6 * T, 0 * T, FLIP * RATE, FLIP * FORCE, 0 * T, 0 * T + 41],
    ),
    "rostopic": (
        f"%time,field.header.stamp,field.header.frame_id,{ros('field.', '.')},"
        "field.angular_velocity_covariance0",
        [1e9 * LATE_S, NS, np.full(201, "imu"), RATE, FORCE, 0 * T],
    ),
    "rostopic, unstamped": (f"%time,field.header.stamp,{ros('field.', '.')}", [NS, 0 * NS, RATE, FORCE]),
    "bagpy": (
        f"Time,header.stamp.secs,header.stamp.nsecs,{ros('', '.')}",
        [LATE_S, NS // 10**9, NS % 10**9, RATE, FORCE],
    ),
    "PlotJuggler": (
        f"__time,/gps/header/stamp,{xyz('/odom/twist/twist/angular/{}')},/imu/header/stamp,"
        + ros("/imu/", "/"),
        [LATE_S, 3 * T, FORCE, 1.5e9 + T, RATE, FORCE],
    ),
    "PlotJuggler, ROS 2": (
        f"__time,/imu/header/stamp/nanosec,/imu/header/stamp/sec,{ros('/imu/', '/')},"
        + xyz("/imu/angular_velocity_covariance[{}]", "012"),
        [LATE_S, NS % 10**9, NS // 10**9, RATE, FORCE, 0 * RATE],
    ),
    "x-io": (
        f"Time (s),{xyz('Gyroscope {} (deg/s)', 'XYZ')},{xyz('Accelerometer {} (g)', 'XYZ')},"
        "Magnetometer X (uT)",
        [T, DEGREES, FORCE / G, T],
    ),
    "x-IMU3": (
        f"Timestamp (µs),{xyz('Gyroscope {} (°/s)', 'XYZ')},{xyz('Accelerometer {} (g)', 'XYZ')}",
        [1e6 * T, DEGREES, FORCE / G],
    ),
    "UZH-FPV": (f"# id,timestamp,{xyz('ang_vel_{}')},{xyz('lin_acc_{}')}", [NS % 7, 1.5e9 + T, RATE, FORCE]),
    "MAVLink": (f"time_usec,{xyz('{}acc')},{xyz('{}gyro')}", [1e6 * T, FLIP * FORCE, FLIP * RATE]),
    "suffixes": (f"t_ms,{xyz('g{}_dps')},{xyz('a{}_mg')}", [1e3 * T, DEGREES, 1e3 * FORCE / G]),
    "filtered copies": (f"time,{xyz('w{}_lp')},{xyz('w{}')},{xyz('a{}_mps2')}", [T, 0 * RATE, RATE, FORCE]),
    "biases": (f"time,{xyz('gyro_bias_{}')},{xyz('gyro_{}')},{xyz('acc_{}')}", [T, FORCE, RATE, FORCE]),
    "g, unnamed": (f"time,{xyz('w{}')},{xyz('a{}')}", [T, RATE, FORCE / G]),
}
PLAIN = f"time,{xyz('w{}')},{xyz('a{}')}"


def saved(folder, header, columns):
    cells = np.column_stack([np.asarray(column).astype(str) for column in columns])
    (path := folder / "imu.csv").write_text("\n".join([header, *map(",".join, cells)]) + "\n")
    return path


def assert_is_the_motion(log, tolerance=1e-4):
    assert log.period_s == pytest.approx(0.01)
    assert log.rate_rad_s == pytest.approx(RATE, abs=tolerance)
    assert log.acceleration_m_s2 == pytest.approx(FORCE, abs=10 * tolerance)


@pytest.mark.parametrize("name", LAYOUTS)
def test_published_layouts(tmp_path, name):
    assert_is_the_motion(read_motion(saved(tmp_path, *LAYOUTS[name])))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_a_sensor_any_way_up_gives_the_motion_but_for_its_heading(tmp_path_factory, seed):
    mount = Rotation.random(random_state=seed)
    log = read_motion(
        saved(tmp_path_factory.mktemp("imu"), PLAIN, [T, mount.apply(RATE), mount.apply(FORCE)])
    )
    turn, misfit = Rotation.align_vectors(RATE, log.rate_rad_s)[:2]
    assert misfit < 1e-5
    assert turn.as_rotvec()[:2] == pytest.approx([0, 0], abs=1e-6)


def test_what_was_assumed_or_left_out_is_said(tmp_path, capsys):
    read_motion(saved(tmp_path, *LAYOUTS["PX4"]))
    read_motion(saved(tmp_path, f"time,{xyz('gyro_{}')},{xyz('a{}')}", [T, RATE, FORCE - [0, 0, G]]))
    said = capsys.readouterr().err
    for words in ("left out gyro_integral_dt", "took us", "up is (0, 0, -1)", "took rad/s", "not gravity's"):
        assert words in said
    assert read_motion(saved(tmp_path, PLAIN, [T, RATE, FORCE])).notes == ()


def test_a_short_dropout_is_bridged_and_a_long_one_leaves_the_longest_stretch(tmp_path):
    def without(rows):
        return read_motion(saved(tmp_path, PLAIN, [np.delete(a, rows, axis=0) for a in (T, RATE, 0 * FORCE)]))

    bridged, cut = without(slice(85, 115)), without(slice(30, 100))
    assert bridged.rate_rad_s == pytest.approx(RATE, abs=0.02)
    assert cut.rate_rad_s == pytest.approx(RATE[100:])
    assert "0.31 s, ends at line 87" in bridged.notes[0] and "1 s from line 32 to 132" in cut.notes[0]


def test_sensors_on_rows_of_their_own(tmp_path):
    """PlotJuggler gives each message a row, and leaves the other topics' cells empty."""
    times_s, empty = np.column_stack([T, T + 1e-6]).ravel(), np.full((201, 3), "")
    rate, force = (np.hstack(pair).reshape(-1, 3) for pair in ((RATE, empty), (empty, FORCE)))
    header = f"__time,{xyz('/gyro/angular_velocity/{}')},{xyz('/accel/linear_acceleration/{}')}"
    assert_is_the_motion(read_motion(saved(tmp_path, header, [times_s, rate, force])), 0.01)


def bag(path, encoding="cdr", little_endian=True, stamps_ns=NS, frame="imu", schema="sensor_msgs/msg/Imu"):
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.LATEST)
    kinds = {
        name.rsplit("/", 1)[1]: kind for name, kind in store.types.items() if name != "std_msgs/msg/Time"
    }
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=4000, compression=CompressionType.LZ4)
        writer.start()
        channel = writer.register_channel("/imu", encoding, writer.register_schema(schema, "", b""))
        for logged_ns, stamp_ns, rate, force in zip(
            NS.tolist(), stamps_ns.tolist(), RATE, FORCE, strict=True
        ):
            header = kinds["Header"](
                *[7] * (encoding == "ros1"), kinds["Time"](*divmod(stamp_ns, 10**9)), frame
            )
            rate, force, zeros = kinds["Vector3"](*FLIP * rate), kinds["Vector3"](*FLIP * force), np.zeros(9)
            message = kinds["Imu"](header, kinds["Quaternion"](0, 0, 0, 1), zeros, rate, zeros, force, zeros)
            if encoding == "ros1":
                data = store.serialize_ros1(message, message.__msgtype__)
            else:
                data = store.serialize_cdr(message, message.__msgtype__, little_endian=little_endian)
            writer.add_message(channel, logged_ns, bytes(data), logged_ns)
        writer.finish()
    return path


@pytest.mark.parametrize(
    "options",
    [{}, {"frame": "imu_link"}, {"little_endian": False}, {"encoding": "ros1"}, {"stamps_ns": 0 * NS}],
    ids=lambda options: "".join(options),
)
def test_a_bag(tmp_path, options):
    assert_is_the_motion(read_motion(bag(tmp_path / "run.mcap", **options)))


def test_a_bag_that_is_cut_damaged_or_has_no_imu(tmp_path):
    data = bag(path := tmp_path / "run.mcap").read_bytes()
    path.write_bytes(data[: len(data) // 2])
    assert "cut short" in read_motion(path).notes[0]
    path.write_bytes(data[:300] + bytes(50) + data[350:])
    with pytest.raises(InputError, match="damaged"):
        read_motion(path)
    with pytest.raises(InputError, match=r"no topic has .* Its topics: /imu"):
        read_motion(bag(path, schema="sensor_msgs/msg/Image"))
