"""URDF files are checked against MuJoCo's own reading of them."""

import json
import math

import mujoco
import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig, preset_names, read_rig_text, to_toml
from gazed.tools.cli.main import main
from gazed.tools.urdf.assume import Placed
from gazed.tools.urdf.rig_text import with_urdf
from gazed.tools.urdf.write import CAMERA_LINK, to_urdf
from support.heads import head_rig, random_mechanism

TURRET = """<?xml version="1.0" encoding="utf-8"?>
<!-- A pan-tilt on a cart. -->
<robot name="turret">
  <link name="cart"/> <link name="wheel"/> <link name="camera"/> <link name="camera_optical"/>
  <link name="yoke">
    <visual><geometry><mesh filename="package://absent/yoke.stl"/></geometry><material name="x"/></visual>
    <inertial><mass value="0.3"/>
      <inertia ixx="2e-4" iyy="2e-4" izz="2e-4" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <link name="cradle">
    <inertial><origin xyz="0 0 0.04"/><mass value="0.4"/>
      <inertia ixx="3e-4" iyy="3e-4" izz="3e-4" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="axle" type="continuous"><parent link="cart"/><child link="wheel"/></joint>
  <joint name="pan" type="continuous"><parent link="cart"/><child link="yoke"/>
    <origin xyz="0.1 0 0.3"/><axis xyz="0 0 1"/></joint>
  <joint name="tilt" type="revolute"><parent link="yoke"/><child link="cradle"/>
    <origin xyz="0.02 0 0.05"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="0.9" effort="30" velocity="3"/></joint>
  <joint name="mount" type="fixed"><parent link="cradle"/><child link="camera"/>
    <origin xyz="0 0 0.05"/></joint>
  <joint name="optics" type="fixed"><parent link="camera"/><child link="camera_optical"/>
    <origin rpy="-1.5707963267949 0 -1.5707963267949"/></joint>
  <transmission name="half written"/> <gazebo/> <ros2_control/>
</robot>
"""


@pytest.fixture
def imported(tmp_path):
    def load(text, link="camera", preset="pantilt"):
        (tmp_path / "in.urdf").write_bytes(text if isinstance(text, bytes) else text.encode())
        rig_text, load.notes = with_urdf(read_rig_text(preset), load_rig(preset), tmp_path / "in.urdf", link)
        (tmp_path / "rig.toml").write_text(rig_text)
        return load_rig(tmp_path / "rig.toml")

    return load


def words(values):
    return " ".join(map(str, values))


def random_urdf(seed):
    """A chain with fixed joints in it and branches on it. Half are square, with π rounded."""
    random = np.random.default_rng(seed)
    is_square, parts, tip = seed % 2, ['<link name="root"/>'], "root"

    def origin():
        rpy = 1.5708 * random.integers(-2, 3, 3) if is_square else random.uniform(-3, 3, 3)
        xyz = random.uniform(-0.1, 0.1, 3) * (random.random(3) < 0.6)
        return f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/>'

    def add(name, parent, kind):
        axis = np.eye(3)[random.integers(3)] * random.choice([-1, 1]) if is_square else random.normal(size=3)
        x, y, z = random.uniform(1e-4, 2e-4, 3)
        parts.append(f"""<link name="{name}"><inertial>{origin()}<mass value="{random.uniform(0.05, 0.5)}"/>
            <inertia ixx="{x}" iyy="{y}" izz="{z}" ixy="0" ixz="0" iyz="0"/></inertial></link>
            <joint name="to_{name}" type="{kind}"><parent link="{parent}"/><child link="{name}"/>{origin()}
            <axis xyz="{words(axis)}"/><limit lower="-2" upper="1.5" effort="50" velocity="9"/></joint>""")
        return name

    for j in range(1 + seed % 5):
        tip = add(f"turning{j}", add(f"fixed{j}", tip, "fixed"), "revolute")
        add(f"branch{j}", tip, random.choice(["fixed", "revolute", "prismatic"]))
    add("eye_optical", tip, "fixed")
    return f'<robot name="r">{"".join(parts)}</robot>'


def assert_same_machine(mechanism, text, joint_names, camera, within):
    text = text.replace("</robot>", '<mujoco><compiler fusestatic="false"/></mujoco></robot>')
    model = mujoco.MjModel.from_xml_string(text)
    data, placed, joints = mujoco.MjData(model), Placed(mechanism), [model.joint(n).id for n in joint_names]
    model.opt.gravity[2] = -9.805
    for q in np.random.default_rng(0).uniform(-2, 2, (3, len(joints))):
        data.qpos[joints] = q
        mujoco.mj_forward(model, data)
        assert placed.camera(q)[:3, 3] == pytest.approx(data.body(camera).xpos, abs=within)
        assert placed.camera(q)[:3, :3].ravel() == pytest.approx(data.body(camera).xmat, abs=within)
        assert placed.gravity_nm(q) == pytest.approx(data.qfrc_bias[joints], abs=10 * within)
        if mechanism.link_inertia_kg_m2:
            unit = np.eye(model.nv)[joints]
            momenta = np.zeros_like(unit)
            for row, speeds in zip(momenta, unit, strict=True):
                mujoco.mj_mulM(model, data, row, speeds)
            assert placed.inertia_kg_m2(q) == pytest.approx(momenta[:, joints].diagonal(), abs=within)


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 200), marks=pytest.mark.evidence)])
def test_any_tree_gives_the_same_camera_gravity_and_inertia(imported, seeds):
    taken = 0
    for seed in seeds:
        try:
            mechanism = imported(text := random_urdf(seed), "eye_optical").mechanism
        except InputError as error:
            assert "cannot aim" in str(error) and seed % 2, seed
            continue
        names = [f"to_turning{j}" for j in range(mechanism.joints)]
        assert_same_machine(mechanism, text, names, "eye_optical", 1e-4 if seed % 2 else 1e-8)
        taken += 1
    assert taken > 0.7 * len(seeds)


PRESETS = [name for name in preset_names() if load_rig(name).mechanism]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_goes_out_and_in_again_unchanged(imported, preset):
    rig = load_rig(preset)
    text = to_urdf(rig)
    assert imported(text, CAMERA_LINK, preset) == rig
    assert_same_machine(
        rig.mechanism, text, [f"joint_{j + 1}" for j in range(rig.mechanism.joints)], CAMERA_LINK, 1e-9
    )


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 5, 8, 11, 14])
def test_any_head_goes_out_and_in_again_unchanged(imported, seed):
    mechanism = random_mechanism(seed) | {
        "camera_rpy_deg": [20.0, 30.0, 40.0],
        "camera_trim_deg": [0.1, 0.0, 1.0],
    }
    joints = len(mechanism["dh_a_m"])
    mechanism |= {"dh_alpha_deg": [-70.0] * joints, "friction_nm": [0.02 * (seed % 2)] * joints}
    text = to_urdf(rig := head_rig(mechanism))
    again = imported(text, CAMERA_LINK)
    assert_same_machine(again.mechanism, text, [f"joint_{j + 1}" for j in range(joints)], CAMERA_LINK, 1e-8)
    for key, value in rig.mechanism:
        if isinstance(value, list) and key not in (
            "base_rpy_deg",
            "dh_theta_deg",
        ):  # Two spellings, one turn.
            assert np.array(getattr(again.mechanism, key)) == pytest.approx(np.array(value), abs=1e-8), key
        elif not isinstance(value, list):
            assert getattr(again.mechanism, key) == pytest.approx(value), key
    assert imported(to_urdf(again), CAMERA_LINK) == again


def test_a_turret_gets_what_its_file_lacks(imported):
    rig = imported(TURRET)
    mechanism = rig.mechanism
    assert (mechanism.head_axes, mechanism.endless) == (2, [True, False])
    assert mechanism.rest_rad == pytest.approx([0, 0.9], abs=1e-3)
    assert (mechanism.torque_limit_nm, mechanism.speed_limit_rad_s) == ([2, 2], [10, 6])
    assert rig.gaze.target_m == pytest.approx([2.12, 0, 0.4])
    assert imported(TURRET, "camera_optical") == rig
    assert any("rest_rad" in note for note in imported.notes)


def test_torque_limits_rise_for_a_heavy_load_but_not_past_the_files(imported):
    heavy = TURRET.replace('value="0.4"', 'value="5"')
    assert imported(heavy).mechanism.sustained_torque_nm[1] > 2 * 5 * 9.8 * 0.04 * math.sin(1)
    assert imported(heavy.replace('effort="30"', 'effort="1"')).mechanism.torque_limit_nm[1] == 1
    assert any("more than it may sustain" in note for note in imported.notes)


@pytest.mark.parametrize("inertia", ['ixx="9e-4"', 'ixx="-3e-4"', 'ixx="1"'])
def test_an_impossible_inertia_is_mended_and_said(imported, inertia):
    mechanism = imported(TURRET.replace('ixx="3e-4"', inertia)).mechanism
    least, middle, most = sorted(mechanism.link_inertia_kg_m2[1][:3])
    assert least >= 0 and most <= least + middle + 1e-9 < 0.01
    assert sum("'cradle'" in note and "inertia" in note for note in imported.notes) == 1


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + TURRET.encode(),
        TURRET.replace("\n", "\r\n"),
        "\n " + TURRET,
        TURRET.replace("utf-8", "utf-16").encode("utf-16"),
        TURRET.replace("0 0 1", " 0  0\t2 "),
        TURRET.replace("<robot", '<robot xmlns="http://www.ros.org" xmlns:xacro="http://ros.org/wiki/xacro"'),
    ],
    ids=["bom", "crlf", "blank", "utf-16", "spaces", "namespaces"],
)
def test_a_file_as_editors_save_it_gives_the_same_rig(imported, saved):
    assert imported(saved) == imported(TURRET)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</robot>", "", "not valid XML"),
        ("robot", "sdf", "<robot>"),
        ("0.1 0 0.3", "${x} 0 0", "xacro"),
        ("0.1 0 0.3", "0,1 0 0,3", "not valid URDF"),
        ("0.1 0 0.3", "0.1 0", "not valid URDF"),
        ("0.1 0 0.3", "nan 0 0", "'pan' has a number"),
        ("0.02 0 0.05", "20 0 50", "dh_"),
        ('value="0.4"', 'value="-1"', "negative mass"),
        ('xyz="0 1 0"', 'xyz="0 0 0"', "no direction"),
        ('xyz="0 1 0"', 'xyz="0 0 1"', "joints 1 and 2 are parallel"),
        ('xyz="0 1 0"', 'xyz="1 0 0"', "looks along joint 2"),
        ('lower="-1" upper="0.9"', "", "no range"),
        ('lower="-1" upper="0.9"', 'lower="-120" upper="120"', "not degrees"),
        ('lower="-1" upper="0.9"', 'lower="-60" upper="45"', "not degrees"),
        ("<limit", '<mimic joint="pan"/><limit', "mimics"),
        ('<link name="wheel"/>', "", "'wheel', which is missing"),
        ('<link name="wheel"/>', '<link name="cart"/>', "same name"),
        ('<child link="wheel"/>', '<child link="yoke"/>', "two joints"),
        ('<parent link="cart"/><child link="yoke"/>', '<parent link="camera"/><child link="yoke"/>', "loop"),
        ('"camera"', '"camera_link"', "no link 'camera'"),
        ("<gazebo/>", "<gazed>[</gazed>", "damaged"),
        ("<gazebo/>", "<a>" * 999 + "</a>" * 999, "not valid XML"),
    ],
    ids=lambda text: str(text)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(imported, old, new, cause):
    assert old in TURRET
    with pytest.raises(InputError, match=cause):
        imported(TURRET.replace(old, new))


def test_entities_are_not_read(imported, tmp_path):
    (tmp_path / "other").write_text("[")
    doctype = f'<!DOCTYPE robot [<!ENTITY x SYSTEM "{tmp_path}/other">]><robot'
    assert imported(TURRET.replace("<robot", doctype).replace("<gazebo/>", "<gazed>&x;</gazed>")).mechanism


def test_names_stay_inside_their_comments(imported):
    assert imported(TURRET.replace('"pan"', '"pan&#10;simulated = true"')) == imported(TURRET)


def test_a_rig_with_other_joints_is_refused(imported):
    for preset, cause in (("wam", "moves 7 joints"), ("rover", "no joints")):
        with pytest.raises(InputError, match=cause):
            imported(TURRET, preset=preset)


def test_the_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = change(load_rig("gimbal"), {"mechanism.servo_kp_nm_rad": [9.0, 8.0, 7.0]})
    (tmp_path / "mine.toml").write_text(to_toml(mine))
    assert main(["urdf", "mine.toml"]) == 0
    (tmp_path / "mine.urdf").write_text(capsys.readouterr().out)
    for start in ("pantilt", "mine.toml"):
        assert (
            main(
                ["init", start, f"{start}.new", "--urdf", "mine.urdf", "--camera-link", CAMERA_LINK, "--json"]
            )
            == 0
        )
        assert json.loads(capsys.readouterr().out)["assumed"]
        assert load_rig(f"{start}.new").mechanism == mine.mechanism
    assert main(["init", "pantilt", "no.toml", "--urdf", "mine.urdf", "--camera-link", "base_link"]) == 2
    assert main(["init", "pantilt", "no.toml", "--urdf", "mine.urdf"]) == 2
    assert not (tmp_path / "no.toml").exists()
