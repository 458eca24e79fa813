import json
import os
import shutil

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon import weights
from gazed.daemon.weights import WeightSaver, fingerprint, load_weights, weights_path, write_weights
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.pilot import Pilot
from gazed.rt_loop.tick import TICK, Mode
from support.recordings import PERIOD_S, made_up_ticks

RIG = load_rig("pantilt-serial")
ENOUGH = round(1.1 * weights.TRUSTED_AFTER_S / PERIOD_S)


def fresh(rig=RIG):
    return Pilot(rig, new_record(TICK))


def trained(amount=1e-4):
    return {name: array * (1 - amount) for name, array in fresh().learned().items()}


def loaded(directory):
    pilot = fresh()
    note = load_weights(pilot, directory)
    return pilot.learned(), note


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def ticks(count=ENOUGH, **fields):
    made = made_up_ticks(1, count)
    for name, value in fields.items():
        made[name] = value
    return made.tobytes()


def session(directory, *steps, rig=RIG):
    """Each step is ticks to observe or arrays to offer."""
    saver = WeightSaver(rig, directory)
    for step in steps:
        saver.observe(step) if isinstance(step, bytes) else saver.save(step)
    saver.close()


def test_healthy_weights_come_back(tmp_path):
    assert "nothing is saved" in loaded(tmp_path)[1]
    a_lesson_in_ten_ticks = ticks(learner_mse=np.arange(ENOUGH)[:, None] // 10)
    session(tmp_path, a_lesson_in_ten_ticks, ticks(5, fault=Cause.ESTOP), trained())
    arrays, note = loaded(tmp_path)
    assert same(arrays, trained()) and note.startswith("Loaded")


@pytest.mark.parametrize(
    "history",
    [
        [ticks(100)],
        [ticks(mode=Mode.HOLD)],
        [ticks(learner_mse=0.0)],
        [ticks(), ticks(1, fallback=1), ticks(100)],
        [ticks(), ticks(1, fault=Cause.NOT_FOLLOWING)],
        [ticks(1, fallback=1), trained(0.0), ticks()],
    ],
    ids=["too short", "not running", "plain law", "fell back", "faulted", "another law did well since"],
)
def test_untrained_or_failed_weights_never_replace_good_ones(tmp_path, history):
    write_weights(RIG, tmp_path, trained())
    session(tmp_path, *history, trained(0.0))
    assert same(loaded(tmp_path)[0], trained())


def test_a_learner_that_recovers_is_saved_again_unless_not_finite(tmp_path):
    session(tmp_path, ticks(1, fallback=1), trained(0.0), ticks(), trained(), trained(np.nan))
    assert same(loaded(tmp_path)[0], trained())


def test_a_save_is_due_after_enough_learning_and_after_a_failure(tmp_path):
    saver = WeightSaver(RIG, tmp_path)
    for records in (ticks() * 3, ticks(1, fallback=1)):
        assert not saver.due
        saver.observe(records)
        assert saver.due
        saver.save(trained())
    saver.close()


def _foreign(path):
    other = load_rig("pantilt-serial", ["name=other"])
    write_weights(other, path.parents[1], trained())
    shutil.move(weights_path(other, path.parents[1]), path)


def _flipped(path):
    data = bytearray(path.read_bytes())
    data[data.index(next(iter(trained().values())).tobytes())] ^= 1
    path.write_bytes(data)


def _newer(path):
    about = {"format": weights.FORMAT + 1, "fingerprint": fingerprint(RIG)}
    np.savez(path, about=json.dumps(about), **trained())


SPOILERS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:200]),
    "empty": lambda path: path.write_bytes(b""),
    "flipped bit": _flipped,
    "foreign": _foreign,
    "newer format": _newer,
    "pickle": lambda path: np.savez(path, about=np.array([{}], dtype=object)),
    "other arrays": lambda path: np.savez(path, x=np.ones(3)),
    "huge": lambda path: np.savez_compressed(path, x=np.zeros(9_000_000)),
    "implausible": lambda path: write_weights(RIG, path.parents[1], trained(1e12)),
    "other shape": lambda path: write_weights(RIG, path.parents[1], dict.fromkeys(trained(), np.ones(1))),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_an_unfit_file_is_set_aside_and_the_start_is_untrained(tmp_path, spoil):
    path = weights_path(RIG, tmp_path)
    write_weights(RIG, tmp_path, trained())
    spoil(path)
    spoilt = path.read_bytes()
    path.with_name(f"{path.name}.rejected-1").write_text("earlier")
    arrays, note = loaded(tmp_path)
    write_weights(RIG, tmp_path, trained())
    assert same(arrays, trained(0.0)) and "set aside" in note
    assert [kept.read_bytes() for kept in sorted(path.parent.glob("*.rejected-*"))] == [b"earlier", spoilt]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    write_weights(RIG, tmp_path, trained())
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    session(tmp_path, ticks(), trained(2e-4))
    assert same(loaded(tmp_path)[0], trained()) and len(list((tmp_path / "weights").iterdir())) == 1


@pytest.mark.parametrize(
    ("setting", "matters"),
    [
        ("devices.joints.link.port=/dev/ttyUSB7", False),
        ("gaze.law=pid", False),
        ("gaze.kp_scale=2.0", False),
        ("loop.priority=10", False),
        ("name=other", True),
        ("loop.rate_hz=250", True),
        ("devices.joints.link_delay_ms=30", True),
        ("mechanism.payload_kg=2.0", True),
    ],
)
def test_the_fingerprint_covers_the_model_alone(setting, matters):
    assert (fingerprint(load_rig("pantilt-serial", [setting])) != fingerprint(RIG)) == matters


def test_a_taught_goal_needs_no_learner_and_outlives_a_change_of_model(tmp_path):
    class Docker:
        rig = load_rig("rover", ["loop.inject_delay_ms=20"])
        adopt = (arrays := {"drive/dock/taught": np.zeros(3)}).update
        learned = arrays.copy

    for taught in (np.ones(3), np.zeros(3)):
        session(tmp_path, {"drive/dock/taught": taught}, rig=load_rig("rover"))
    load_weights(Docker, tmp_path)
    assert Docker.arrays["drive/dock/taught"].all()


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("pantilt", "devices.joints.torque_constant_nm_a=[0.25,0.5]"),
        ("pantilt", "devices.joints.gear_ratio=[1,2]"),
        ("pantilt", "devices.joints.direction=[-1,1]"),
        ("pantilt", "devices.joints.counts_per_turn=[8192,16384]"),
        ("pantilt", "devices.imu.rpy_deg=[180,0,0]"),
        ("pantilt", "devices.imu.position_m=[0.2,0,0]"),
        ("pantilt", "mechanism.dh_theta_deg=[10,0]"),
        ("pantilt-serial", "devices.joints.ids=[2,1]"),
        ("wam", "devices.joints.gear_ratios=[-42,28.25,-16.8155,-18,9.48,9.48,-14.93]"),
        ("rover", "devices.wheels.counts_per_turn=1000"),
        ("rover", "devices.wheels.left.motor_reversed=true"),
    ],
)
def test_whatever_changes_what_a_weight_means_gets_a_file_of_its_own(name, setting):
    assert fingerprint(load_rig(name, [setting])) != fingerprint(load_rig(name))
