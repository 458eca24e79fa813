import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazed.config.errors import InputError
from gazed.config.load import change, is_live, load_rig, preset_names, read_rig_text, to_document, to_toml


def saved(tmp_path, data):
    path = tmp_path / "rig.toml"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def leaves(table, prefix=""):
    for key, value in table.items():
        yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}"]


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_survives_being_written_out(name, tmp_path):
    rig = load_rig(name)
    assert rig.name == name
    assert load_rig(saved(tmp_path, to_toml(rig))) == rig


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("loop.rate=3", ["loop.rate", "unknown key", "rate_hz"]),
        ("rate_hz=3", ["loop.rate_hz"]),
        ("Loop.rate_hz=3", ["unknown key", "loop"]),
        ("devices.joints.link.chanel=x", ["devices.joints.link.chanel", "channel"]),
        ("devices.joints.driver=wamm", ["devices.joints.driver", "Did you mean wam?"]),
        ("loop.rate_hz=nan", ["loop.rate_hz", "finite"]),
        ("loop.rate_hz=1e9", ["loop.rate_hz", "2000"]),
        ("loop.rate_hz=true", ["loop.rate_hz", "number"]),
        ('loop.rate_hz="500"', ["loop.rate_hz", "number"]),
        ("loop.rate_hz.x=1", ["not a table"]),
        ("gaze.law=pdi", ["gaze.law", "Did you mean"]),
        ("mechanism.mass_kg=[1]", ["mass_kg", "give 7"]),
        ("mechanism.ready_rad=[0,0,0,0,0,3,0]", ["ready_rad[5]", "1.55"]),
        ("devices.joints.link_delay_ms=[1,2]", ["link_delay_ms", "each axis"]),
        ("loop.inject_delay_ms=251", ["250"]),
        ("name=../x", ["name"]),
        ("simulated=true", ["real"]),
        ("loop.rate_hz", ["KEY=VALUE"]),
    ],
)
def test_a_bad_setting_is_refused_by_name(setting, words):
    with pytest.raises(InputError) as refusal:
        load_rig("wam", [setting])
    assert [word for word in words if word not in str(refusal.value)] == []


def test_an_error_in_a_file_names_the_file(tmp_path):
    path = saved(tmp_path, read_rig_text("wam").replace("rate_hz", "rate_hertz"))
    with pytest.raises(InputError, match=r"rig\.toml: loop\.rate_hertz: unknown key\. Did you mean rate_hz"):
        load_rig(path)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace('"hold"', '"Hold"').replace('"socketcan"', '"SocketCAN"'),
        lambda text: text.replace('driver = "wam"', 'driver = "WAM"'),
    ],
)
def test_a_file_as_editors_save_it_gives_the_same_rig(resave, tmp_path):
    assert load_rig(saved(tmp_path, resave(read_rig_text("wam")))) == load_rig("wam")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("name = 1\n".encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "nested"),
        ("a." * 120_000 + "a = 1", "nested more than 16 deep .at line 1"),
        ("\n[" + "'a' . \"b\"." * 20_000 + "a]", "nested more than 16 deep .at line 2"),
        ("a = {" + "a." * 100_000 + "a = 1}", "nested"),
        ("a = " + "{a.a.a = " * 100 + "1" + "}" * 100, "nested"),
        ("name = 0x" + "f" * 200_000, "name has more than the 64 bits"),
        ("#" * 300_000, "larger"),
        ("name = \n", "line 1"),
        ("name =\xa0'a'", "no-break spaces"),
        ("", "name: missing"),
        ("format = 2", "format"),
    ],
    ids=range(12),
)
def test_an_unreadable_file_names_the_cause(data, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load_rig(saved(tmp_path, data))


def test_a_misspelt_preset_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean rover"):
        load_rig("rovr")


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
)


@pytest.mark.parametrize("name", preset_names())
@given(data=st.data(), value=VALUES)
def test_any_value_is_taken_or_refused_cleanly(name, data, value):
    rig = load_rig(name)
    key = data.draw(st.sampled_from(list(leaves(to_document(rig)))))
    try:
        changed = change(rig, {key: value})
    except InputError as error:
        assert str(error).startswith(name)
    else:
        assert tomllib.loads(to_toml(changed)) == to_document(changed)


def test_only_marked_settings_are_live():
    rig = load_rig("wam")
    assert is_live(rig, "gaze.law") and is_live(rig, "mechanism.carrier")
    assert not any(is_live(rig, key) for key in ("loop.rate_hz", "mechanism.torque_limit_nm", "gaze", "x.y"))
