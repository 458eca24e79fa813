import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig, to_document, validate
from gazed.tools.evaluation.runner import Run
from support.bench import Bench
from support.example_driver import GimbalWorld, example_rig, install


def test_the_documented_driver_arms_in_the_real_loop(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)
    with Run(example_rig(), world := GimbalWorld()) as run:
        assert run.arm()
        run.run_for(0.2)
        assert world.gimbal.watchdog_s == 0.06
        assert run.ticks["position_rad"][0, :2].tolist() == [0.0, 1.2]
        assert any(world.effort())


def test_a_stored_rig_loads_without_the_package_but_does_not_run(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        install(tmp_path, patch)
        document = to_document(example_rig())
    with pytest.raises(InputError, match="no installed package provides the driver 'acme'"):
        Bench(validate(document, "recording"), GimbalWorld(), "joints")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"watchdog_s": 1}, "options.watchdog_s: unknown key. Did you mean watchdog_ms"),
        ({"watchdog_ms": 500}, "options.watchdog_ms: should be less than or equal to 90"),
    ],
)
def test_options_are_checked(tmp_path, monkeypatch, options, message):
    install(tmp_path, monkeypatch)
    with pytest.raises(InputError, match=message):
        Bench(example_rig(options=options), GimbalWorld(), "joints")


@pytest.mark.parametrize(
    ("target", "message"),
    [("acme_missing:Driver", "cannot be loaded"), ("acme_gimbal:Link", "not a subclass")],
)
def test_a_broken_package_is_named(tmp_path, monkeypatch, target, message):
    install(tmp_path, monkeypatch, {"acme": target})
    with pytest.raises(InputError, match=f"{target} .*{message}"):
        Bench(example_rig(), GimbalWorld(), "joints")


def test_two_packages_may_not_share_a_name(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)
    install(tmp_path, monkeypatch, {"acme": "other:Driver"}, package="other")
    with pytest.raises(InputError, match="both claim"):
        Bench(example_rig(), GimbalWorld(), "joints")


def test_a_package_cannot_replace_a_built_in_driver(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, {"odrive": "acme_gimbal:AcmeGimbal"})
    assert load_rig("pantilt").devices.joints.driver == "odrive"


def test_an_imu_from_another_package_has_a_mounting(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)
    rig = load_rig("pantilt", ['devices.imu={driver = "acme", rpy_deg = [180, 0, 0]}'])
    assert (rig.devices.imu.name, rig.devices.imu.rpy_deg) == ("acme", [180, 0, 0])
