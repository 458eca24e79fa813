"""The default tests on 64-bit Arm, as on a Jetson or a Raspberry Pi, under QEMU's user-mode emulation.

GAZED_AARCH64_TESTS may name test files to run in place of all.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys

import pytest

from support.debian_image import REPOSITORY, mmdebstrap, run

QEMU = shutil.which("qemu-aarch64-static") or shutil.which("qemu-aarch64")
# The Cortex-A76 is QEMU's nearest to a Jetson Orin's A78, and the core of a Raspberry Pi 5.
CPU = "cortex-a76"
# Only wheels that Ubuntu 22.04, and so JetPack 6, can load.
NEWEST_GLIBC = 35
PLATFORMS = ["manylinux2014_aarch64", *(f"manylinux_2_{m}_aarch64" for m in range(17, NEWEST_GLIBC + 1))]

pytestmark = [
    pytest.mark.evidence,
    pytest.mark.alone,
    pytest.mark.timeout(0),
    pytest.mark.skipif(
        not (QEMU and shutil.which("mmdebstrap")) or platform.freedesktop_os_release()["ID"] != "debian",
        reason="needs Debian, with qemu-user-static and mmdebstrap",
    ),
]


def script(path, command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def arm_environment(folder):
    """A virtual environment whose `python` is a script that starts QEMU, so the host needs no binfmt_misc."""
    root, venv, source = folder / "root", folder / "venv", folder / "source"
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    mmdebstrap(suite, root, "--variant=extract", "--architectures=arm64", "--include=python3,libstdc++6")
    interpreter = (root / "usr/bin/python3").resolve()
    python = venv / "bin/python"
    python.parent.mkdir(parents=True)
    (venv / "pyvenv.cfg").write_text(f"home = {interpreter.parent}\n")
    script(python, [QEMU, "-cpu", CPU, "-L", root, "-0", python, interpreter])
    script(venv / "bin/gazed", [python, "-m", "gazed.tools.cli"])
    # A build leaves files beside its source.
    shutil.copytree(
        REPOSITORY, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    )
    run(
        *(sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:"),
        *(f"--platform={name}" for name in PLATFORMS),
        f"--python-version={interpreter.name.removeprefix('python')}",
        f"--constraint={REPOSITORY / 'constraints.txt'}",
        f"--target={venv / 'lib' / interpreter.name / 'site-packages'}",
        f"{source}[test]",
    )
    return python


def test_the_default_tests_pass(tmp_path):
    python = arm_environment(tmp_path)
    assert run(python, "-c", "import platform, gazed.config; print(platform.machine())") == "aarch64\n"
    chosen = os.environ.get("GAZED_AARCH64_TESTS", "").split()
    command = [python, "-m", "pytest", "--timeout=0", "-p", "no:cacheprovider", *chosen]
    assert subprocess.run(command, cwd=REPOSITORY).returncode == 0
