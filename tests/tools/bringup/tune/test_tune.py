import json

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.daemon.recording.recorder import Recorder
from gazed.rt_loop.tick import Part
from gazed.tools.bringup.calibrate.estimate import Undetermined
from gazed.tools.bringup.tune.head_model import identify_head
from gazed.tools.bringup.tune.procedure import tune
from gazed.tools.bringup.tune.verdict import Contest, Score
from gazed.tools.bringup.tune.wheels import identify_wheels
from gazed.tools.cli.main import main
from gazed.tools.sim.rigs import Setting, build_world
from support.tuning import heavy_world, shaken, true_error


@pytest.fixture(scope="module")
def rover():
    """Its link is 30 ms late, and its rig file does not know."""
    rig = change(load_rig("rover"), {"devices.camera": None, "drive.law": "pi"})
    world = heavy_world(change(rig, {"devices.wheels.link_delay_ms": 30.0}), 0)
    return rig, world.plant, shaken(rig, world)[Part.DRIVE]


def test_a_rover_is_identified_in_volts(rover):
    rig, plant, ticks = rover
    model, _ = identify_wheels(rig, rig, ticks)
    volts_per_nm = plant["resistance_ohm"][0] / plant["kt_nm_a"][0]
    inertia = plant["wheel_inertia_kg_m2"][0] + plant["mass_kg"][0] * plant["radius_m"][0] ** 2 / 2
    assert model.straight_v_s2_rad == pytest.approx(volts_per_nm * inertia, rel=0.1)
    assert model.friction_v == pytest.approx(volts_per_nm * plant["coulomb_nm"][0], rel=0.2)
    assert model.delay_s == pytest.approx(0.03, abs=0.005)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda ticks: ticks["position_rad"].fill(0), "hardly moved"),
        (lambda ticks: np.random.default_rng(0).shuffle(ticks["effort"]), "do not explain"),
        (lambda ticks: ticks["effort"][5].fill(np.nan), "impossible"),
        (lambda ticks: ticks["captured_s"].fill(1e300), "too few"),
    ],
)
def test_a_recording_that_shows_nothing_is_refused(rover, spoil, cause):
    rig, _, ticks = rover
    spoil(ticks := ticks.copy())
    with pytest.raises(Undetermined, match=cause):
        identify_wheels(rig, rig, ticks)


def test_a_pause_of_a_day_changes_nothing(rover):
    rig, _, ticks = rover
    paused = np.concatenate([ticks[:500], ticks[650:]])
    for name in ("time_s", "written_s", "captured_s"):
        paused[name][500:] += 86400
    whole, pieces = (identify_wheels(rig, rig, tape)[0] for tape in (ticks, paused))
    assert pieces.straight_v_s2_rad == pytest.approx(whole.straight_v_s2_rad, rel=0.02)


def as_commanded(rig, world):
    """Inertia and dry friction in the torque that is asked for, which a real drive misses by up to 15%."""
    drives = world.plant.drives
    inertia_kg_m2 = drives["rotor_kg_m2"] + world.plant.mass_matrix(rig.mechanism.rest_rad).diagonal()
    return np.array([inertia_kg_m2, drives["coulomb_nm"]]) / drives["torque_gain"]


@pytest.mark.slow
def test_a_head_is_identified_on_a_swaying_body_with_a_wrong_delay():
    rig = load_rig("pantilt")
    world = heavy_world(change(rig, {"devices.joints.link_delay_ms": 8.0}), 0, scenario="real")
    model, _ = identify_head(rig, rig, shaken(rig, world)[Part.GAZE])
    inertia_kg_m2, coulomb_nm = as_commanded(rig, world)
    assert model.inertia_kg_m2 == pytest.approx(inertia_kg_m2, rel=0.1)
    assert model.coulomb_nm == pytest.approx(coulomb_nm, rel=0.15)
    assert model.delay_s == pytest.approx(0.008, abs=0.002)


@pytest.mark.slow
def test_a_stiff_head_is_moved_and_identified_within_the_torque_that_it_can_sustain():
    rig = load_rig("pantilt-serial")
    ticks = shaken(rig, heavy_world(rig, 0, swaying=False))[Part.GAZE]
    model, _ = identify_head(rig, rig, ticks)
    assert model.inertia_kg_m2 == pytest.approx(3 * np.array(rig.mechanism.inertia_kg_m2), rel=0.07)
    assert (np.sqrt(np.mean(ticks["effort"][:, :2] ** 2, axis=0)) < rig.mechanism.sustained_torque_nm).all()


@pytest.mark.slow
def test_a_link_that_rattles_in_its_play_does_not_seem_much_lighter():
    rig = load_rig("pantilt-serial")
    world = heavy_world(rig, 0, swaying=False, scenario="real")
    model, _ = identify_head(rig, rig, shaken(rig, world)[Part.GAZE])
    assert model.inertia_kg_m2 == pytest.approx(as_commanded(rig, world)[0], rel=0.3)


@pytest.mark.slow
def test_a_slow_speed_servo_is_identified():
    rig = load_rig("pantilt-speed")
    world = build_world(change(rig, {"mechanism.servo_lag_ms": [100.0, 50.0]}), Setting(is_still=True))
    (result,) = tune(rig, rig, shaken(rig, world), print)
    # Viscous friction adds to the motor's own back EMF, and so to its lag.
    drag = 1 + world.plant.drives["viscous_nm_s_rad"] * 6.39 / 1.5
    assert result.changes == {"mechanism.servo_lag_ms": pytest.approx(drag * [100, 50], rel=0.25)}


def judged(score, *scales):
    contest = Contest(
        "head", "gaze.law", "mrad", lambda rig, _, factors: score(rig.gaze.kp_scale, factors[0]), {}
    )
    return contest.judge(load_rig("pantilt"), [], {"pid": [{"gaze.kp_scale": scale} for scale in scales]})


def test_gains_that_a_lighter_plant_cannot_bear_give_way_to_milder_ones():
    assert judged(lambda kp, inertia: Score(1 / kp, kp < 3 * inertia), 2.9, 2.0).changes == {
        "gaze.kp_scale": 2.0
    }


@pytest.mark.parametrize(
    "score",
    [
        lambda kp, inertia: Score(1 - kp / 100, True),
        lambda kp, inertia: Score(1 / kp, False),
        lambda kp, inertia: Score(1 / kp if inertia == 1 else kp, True),
    ],
    ids=["no better", "unstable", "worse when perturbed"],
)
def test_other_gains_are_refused(score):
    result = judged(score, 2.0)
    assert not result.changes
    assert "Those stay" in result.shortfall


def test_what_was_measured_is_offered_even_where_no_gains_are_better():
    facts = {"mechanism.inertia_kg_m2": [0.02, 0.02]}
    contest = Contest("head", "gaze.law", "mrad", lambda *_: Score(1.0, True), facts)
    result = contest.judge(load_rig("pantilt"), [], {"pid": [{"gaze.kp_scale": 2.0}]})
    assert (result.changes, result.shortfall) == (facts, "")


def test_gains_that_are_only_as_good_serve_where_the_old_ones_cannot_bear_the_facts():
    def score(rig, *_):
        if rig.gaze.law == "pid":
            return Score(1 / rig.gaze.kp_scale, True)
        return Score(1.0, is_stable=rig.mechanism.inertia_kg_m2[0] < 0.01 or rig.gaze.control_scale > 1)

    facts = {"mechanism.inertia_kg_m2": [0.02, 0.02]}
    gains = {"pid": [{"gaze.kp_scale": 2.0}], "predictive": [{"gaze.control_scale": 2.0}]}
    result = Contest("head", "gaze.law", "mrad", score, facts).judge(load_rig("pantilt"), [], gains)
    assert result.changes == facts | {"gaze.kp_scale": 2.0, "gaze.control_scale": 2.0}


def test_gains_that_the_motors_cannot_sustain_are_not_passed_over_in_silence():
    result = judged(lambda kp, inertia: Score(1 / kp, True, load=1.2), 2.0)
    assert "1.20 times mechanism.sustained_torque_nm" in result.shortfall


def write_recording(path, rig, ticks):
    recorder = Recorder(rig, path.parent, path)
    recorder.add_checkpoint({"tick": ticks[:1]})
    recorder.add_ticks(ticks.tobytes())
    recorder.close()
    return str(path)


def test_a_recording_of_another_robot_or_of_idling_gives_no_gains(rover, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig, _, ticks = rover
    path = write_recording(tmp_path / "short.mcap", rig, ticks[:100])
    for words, code, cause in (
        (["wam"], 2, "other axes"),
        (["rover", "--set", "name=mine"], 2, "not mine"),
        (["rover"], 1, "under 3 s"),
    ):
        assert main(["tune", *words, path]) == code
        assert cause in "".join(capsys.readouterr())
    assert not list(tmp_path.glob("*.toml"))


@pytest.mark.slow
def test_the_command_tunes_a_rover_from_a_file(rover, tmp_path, capsys):
    rig, _, ticks = rover
    path, output = write_recording(tmp_path / "drive.mcap", rig, ticks), tmp_path / "new.toml"
    capsys.readouterr()
    assert main(["tune", "rover", path, "--output", str(output), "--json"]) == 0
    errors = [r for r in json.loads(capsys.readouterr().out)["parts"][0]["readings"] if "error" in r["name"]]
    assert [reading["measured"] < reading["stated"] for reading in errors] == [True] * 4
    assert load_rig(output).devices.wheels.link_delay_ms == pytest.approx([30], abs=5)


@pytest.mark.slow
def test_tuned_pid_does_better_through_the_real_driver():
    rig = change(load_rig("pantilt"), {"gaze.law": "pid", "loop.inject_delay_ms": 20.0})
    (result,) = tune(rig, rig, shaken(rig, heavy_world(rig, 0, swaying=False, scenario="real")), print)
    assert result.changes["mechanism.friction_nm"] == pytest.approx([0.15, 0.15], rel=0.4)
    before, after = (true_error(r, rig, 1, 12.0) for r in (rig, change(rig, result.changes)))
    assert after < 0.7 * before < 0.7, (before, after)
