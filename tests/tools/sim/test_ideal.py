"""A rig whose every device has another package's driver."""

import json

import pytest

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig, to_toml
from gazed.tools.cli.main import main
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.ideal import with_ideal_drivers
from gazed.tools.sim.rigs import Setting, build_world


def with_plugins(preset):
    rig, changes = change(load_rig(preset), {"devices.camera": None}), {}
    for role, section in rig.devices.present():
        kept = section.model_dump(include={"position_m", "stale_after_ms"})
        changes[f"devices.{role}"] = kept | {"driver": "plugin", "name": f"acme-{role}"}
    return change(rig, changes)


@pytest.fixture
def rig_file(tmp_path):
    def write(preset):
        (path := tmp_path / "acme.toml").write_text(to_toml(with_plugins(preset)))
        return str(path)

    return write


def test_a_head_is_scored_and_the_score_says_what_stood_in(rig_file, capsys):
    assert main(["eval", rig_file("pantilt"), "--law", "pid", "--duration", "3", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)
    assert score["ideal_drivers"] == "joints (in place of acme-joints), imu (in place of acme-imu)"
    assert 0 < score["jitter"] < 0.015


def test_ideal_motors_report_a_watchdog_that_has_cut_them():
    rig = with_ideal_drivers(change(with_plugins("pantilt"), {"loop.overrun_after_ms": 500.0}))
    with Run(rig, build_world(rig, Setting())) as run:
        assert run.arm()
        run.run_for(0.1)
        assert run.world.plant.torque_nm.any()
        run.lockstep.sleep_until(run.now_s + 0.1)
        assert not run.world.plant.torque_nm.any()
        run.run_for(0.1)
        assert "watchdog" in run.faults()[0]["detail"]
        assert not run.world.plant.torque_nm.any()


def test_an_ideal_driver_never_opens_a_real_port():
    rig = with_ideal_drivers(with_plugins("pantilt"))
    with pytest.raises(InputError, match="only the simulator"):
        Run(change(rig, {"devices.joints.link.port": "/dev/ttyUSB0"}), build_world(rig, Setting()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "words"),
    [
        ("rover", ["eval"]),
        ("wam", ["eval", "--duration", "3"]),
        ("pantilt", ["check", "--sim", "--move", "--yes"]),
        ("scout", ["run", "--sim", "--duration", "1"]),
    ],
)
def test_every_kind_of_simulation_says_so(rig_file, capfd, preset, words):
    assert main([words[0], rig_file(preset), *words[1:]]) == 0
    said = "".join(capfd.readouterr())
    assert "ideal" in said and "acme-" in said
