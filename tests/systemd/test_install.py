import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig, preset_names, read_rig_text, to_toml
from gazed.rt_loop import realtime
from gazed.systemd import install, names
from gazed.tools.cli.main import main

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is absent")


def service(root, rig, *options):
    return main(["service", "install", str(rig), "--root", str(root), *options])


def analyze(*words):
    done = subprocess.run(["systemd-analyze", *map(str, words)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@needs_systemd
@pytest.mark.parametrize("options", [[], ["--set", "devices.joints.link.interface=socketcand"]])
def test_the_unit_verifies_and_is_hardened(tmp_path, options):
    assert service(tmp_path, "wam", *options) == 0
    unit = tmp_path / "etc/systemd/system/gazed@wam.service"
    assert analyze("verify", unit, unit.with_name("gazed-compile@wam.service")) == ""
    exposure = re.search(r"Overall exposure level.*: ([\d.]+)", analyze("security", "--offline=true", unit))
    assert float(exposure[1]) <= 3.0


@needs_systemd
def test_an_odd_path_to_python_stays_one_path(tmp_path):
    python = tmp_path / "my 100%h; robot" / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    install.write_files(install.plan(load_rig("rover"), "", str(python), []), tmp_path)
    assert analyze("verify", tmp_path / "etc/systemd/system/gazed@rover.service") == ""


@pytest.mark.parametrize("python", ["/a\nExecStartPre=/b", '/a" "b', "/a$HOME", "/a\\"])
def test_a_path_that_a_unit_cannot_hold_is_refused(python):
    with pytest.raises(InputError, match="cannot run"):
        install.plan(load_rig("wam"), "", python, [])


@pytest.mark.parametrize("channel", ['"can0\\n[Network]"', "can*", "../../x", "can0 eth0"])
def test_a_channel_that_is_no_interface_name_writes_nothing(tmp_path, channel):
    assert service(tmp_path, "wam", "--set", f"devices.joints.link.channel={channel}") == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("preset", preset_names())
def test_a_dry_run_shows_exactly_what_an_install_writes(tmp_path, capsys, preset):
    assert service(tmp_path, preset, "--dry-run", "--json") == 0
    shown = json.loads(capsys.readouterr().out)["files"]
    assert not list(tmp_path.iterdir())
    assert service(tmp_path, preset) == 0
    assert {str(path): path.read_text() for path in tmp_path.rglob("*") if path.is_file()} == shown
    assert shown[str(tmp_path / f"etc/gazed/{preset}.toml")] == read_rig_text(preset)


def test_the_bus_gets_the_rigs_bit_rate_and_only_one_rig_starts_at_boot():
    rig = load_rig(
        "pantilt", ["devices.joints.link.channel=can1", "devices.joints.link.bitrate_bit_s=500000"]
    )
    planned = install.plan(rig, "", "/opt/python", ["gazed@old.service", "gazed@pantilt.service"])
    assert {"Name=can1", "BitRate=500000"} <= {
        *planned.files[install.NETWORKS / "70-gazed-can1.network"].split()
    }
    assert [command[1:] for command in planned.commands[-2:]] == [
        ["disable", "gazed@old.service"],
        ["enable", "gazed@pantilt.service"],
    ]


def test_recovery_from_bus_off_is_asked_for_where_a_refusal_leaves_the_interface_up():
    files = install.plan(load_rig("wam"), "", "/opt/python", []).files
    assert "Restart" not in files[install.NETWORKS / "70-gazed-can0.network"]
    (rule,) = [text for path, text in files.items() if path.suffix == ".rules" and "can0" in text]
    assert 'KERNEL=="can0", RUN+="/sbin/ip link set dev can0 type can restart-ms 100"' in rule


def test_the_service_may_use_the_gpu_that_decodes_a_kinects_frames():
    assert (
        "m gazed render\n" in install.plan(load_rig("rover"), "", "/opt/python", []).files[install.SYSUSERS]
    )


@pytest.mark.parametrize("name", ["config.gz", "config-5.15.148-tegra"])
@pytest.mark.parametrize("line", ["CONFIG_RT_GROUP_SCHED=y", "# CONFIG_RT_GROUP_SCHED is not set"])
def test_real_time_budgets_are_turned_off_only_where_they_would_refuse_the_service(
    tmp_path, monkeypatch, capsys, name, line
):
    config = f"CONFIG_CGROUPS=y\n{line}\n".encode()
    (tmp_path / name).write_bytes(gzip.compress(config) if name.endswith(".gz") else config)
    monkeypatch.setattr(realtime, "KERNEL_CONFIGS", (tmp_path / "absent", tmp_path / name))
    assert main(["service", "install", "wam", "--dry-run"]) == 0
    assert ("kernel.sched_rt_runtime_us = -1" in capsys.readouterr().out) == line.endswith("=y")


@pytest.mark.slow
def test_the_installer_compiles_all_that_a_start_would(tmp_path):
    assert ["systemctl", "start", "gazed-compile@rover.service"] in install.plan(
        load_rig("rover"), "", "/opt/python", []
    ).commands
    cache, rig = tmp_path / "cache", tmp_path / "rover.toml"
    rig.write_text(to_toml(load_rig("rover", [f"devices.wheels.link.port={tmp_path}/absent"])))
    places = {"NUMBA_CACHE_DIR": cache, "GAZED_STATE_DIR": tmp_path, "GAZED_SOCKET": tmp_path / "socket"}

    def kernels_after(*words):
        subprocess.run([sys.executable, "-m", *words], env=os.environ | places, check=True)
        return set(cache.rglob("*.nbc"))

    compiled = kernels_after("gazed.systemd.precompile", rig)
    assert compiled and kernels_after("gazed.tools.cli", "run", rig, "--duration", "0.5") == compiled


def test_an_edited_rig_file_is_kept_unless_forced(tmp_path):
    installed = tmp_path / "etc/gazed/wam.toml"
    assert service(tmp_path, "wam") == 0
    installed.write_text(edited := installed.read_text() + "# calibrated\n")
    assert (service(tmp_path, "wam"), service(tmp_path, installed), installed.read_text()) == (1, 0, edited)
    assert (service(tmp_path, "wam", "--force"), installed.read_text()) == (0, read_rig_text("wam"))


def test_without_systemd_nothing_is_installed(monkeypatch, capsys):
    monkeypatch.setattr(names, "systemd_is_running", lambda: False)
    assert main(["service", "install", "wam"]) == 1
    assert "--root" in capsys.readouterr().err


def test_code_that_the_service_user_cannot_reach_is_named(tmp_path):
    tmp_path.chmod(0o700)
    assert str(tmp_path) in install.unreachable([tmp_path])
    assert install.unreachable([Path("/usr")]) is None
