import json
import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig
from gazed.daemon import protocol
from gazed.daemon.commands import checked_settings
from gazed.daemon.messages import MAX_PACKET_BYTES, with_values
from gazed.daemon.requests import parse_request
from gazed.rt_loop.goals import MAX_WAYPOINTS

quick = settings(derandomize=True, deadline=None, max_examples=150)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=6
)
WAM = load_rig("wam")


def parse(**request):
    return parse_request(json.dumps({"expires_s": 0} | request).encode())


@quick
@given(st.binary(max_size=60))
@example(b'{"command": "look", "expires_s": 0, "target_m": [1e999, 0, 0]}')
@example(b'{"command": "subscribe", "after": ' + b"9" * 5000 + b"}")
@example(b'{"command": "' + b"x" * 5000 + b'"}')
@example(b'{"command": ["arm"]}')
def test_junk_gets_a_short_error(line):
    with pytest.raises(InputError, match=r"(?s)^.{1,400}$"):
        parse_request(line)


@quick
@given(values, values, values)
def test_only_finite_bounded_numbers_make_a_goal(a, b, c):
    for request in (
        {"command": "look", "target_m": [a, b, c]},
        {"command": "drive", "speed_m_s": a, "turn_rad_s": b, "lasts_s": c},
        {"command": "follow", "waypoints": [[1, a, b, c]]},
        {"command": "follow", "waypoints": [[a, b], [0, c]]},
        {"command": "turn", "pan_rad_s": a, "tilt_rad_s": b, "lasts_s": c},
        {"command": "point", "angles_rad": [a, b, c]},
    ):
        try:
            parse(**request)
        except InputError:
            continue
        assert all(type(x) in (int, float) and math.isfinite(x) and abs(x) <= 1e6 for x in (a, b, c))


@pytest.mark.parametrize("command", ["arm", "reset", "home", "dock"])
def test_what_can_start_motion_needs_an_expiry(command):
    assert parse(command=command).command == command
    with pytest.raises(InputError, match="expires_s"):
        parse_request(json.dumps({"command": command}).encode())


def test_a_direction_needs_a_length():
    with pytest.raises(InputError, match="zeros"):
        parse(command="look", target_m=[0, 0, 0], is_direction=True)


def test_the_longest_route_fits_a_request_and_a_packet():
    waypoints = [[-1.2345678901234567e-100] * 4] * MAX_WAYPOINTS
    line = protocol.encode(parse(command="follow", waypoints=waypoints).model_dump())
    assert len(line) < protocol.MAX_REQUEST_BYTES < MAX_PACKET_BYTES


KEYS = [
    "gaze.law",
    "gaze.kp_scale",
    "gaze.target_m",
    "gaze.learning",
    "mechanism.carrier",
    "drive.pi.ki_v_rad",
]
KEYS += ["gaze", "gaze.law.x", "gaze.target_m.0", "loop.rate_hz", "devices.imu.driver", "", ".", "simulated"]
TEXTS = st.sampled_from(
    ["PID", "float", "2", "[1, 2, 3]", "false", "nan", "{}", "1979-05-27", "{law = 'pd'}"]
)


@quick
@given(st.lists(st.tuples(st.sampled_from(KEYS), TEXTS | st.text(max_size=4)), min_size=1, max_size=2))
def test_the_loops_unchecked_copy_equals_the_validated_rig(pairs):
    try:
        checked = checked_settings(WAM, [f"{key}={text}" for key, text in pairs])
    except InputError:
        return
    assert checked.keys() <= set(KEYS[:6])
    assert with_values(WAM, json.loads(json.dumps(checked))) == change(WAM, checked)


def test_settings_arrive_as_the_schema_leaves_them():
    assert checked_settings(WAM, ["gaze.law = PID", "gaze.kp_scale=2"]) == {
        "gaze.law": "pid",
        "gaze.kp_scale": 2.0,
    }


@pytest.mark.parametrize("setting", ["loop.rate_hz=400", "drive.law=pi", "dock.law=image"])
def test_a_setting_that_would_have_no_effect_now_is_refused(setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        checked_settings(WAM, [setting])
