"""Boots a Debian root in QEMU, with no network, and runs shell commands in it."""

import json
import shutil
import socket
import subprocess
import sys
import time

from support.debian_image import REPOSITORY, VENV, install_wheels, run

# On the host's clock, so it only ends a hang.
REPLY_TIMEOUT_S = 900
# The guest's clock counts instructions, one a nanosecond, and skips idle time. However slow or busy the
# host, the guest sees a steady 1 GHz processor, so no timeout in it can fire by chance.
CLOCK = "shift=0,sleep=off"
FAST_BOOT = "mitigations=off cryptomgr.notests tsc=reliable nohz=off"
AGENT = """\
import json, subprocess
port = open("/dev/virtio-ports/agent", "r+b", buffering=0)
port.write(b"{}\\n")
for line in open(port.fileno(), closefd=False):
    done = subprocess.run(json.loads(line), shell=True, capture_output=True, text=True)
    reply = json.dumps([done.returncode, done.stdout, done.stderr]).encode() + b"\\n"
    while reply:
        reply = reply[port.write(reply):]
"""
AGENT_UNIT = r"""
[Unit]
Requires=dev-virtio\x2dports-agent.device
After=dev-virtio\x2dports-agent.device
[Service]
ExecStart=/usr/bin/python3 /agent.py
"""
# An idle guest's clock races while it waits for the host's disk. This keeps it busy until a test's own
# work does, and the test stops it.
PACER_UNIT = """
[Unit]
DefaultDependencies=no
[Service]
CPUSchedulingPolicy=idle
ExecStart=/bin/sh -c 'while :; do :; done'
"""


def root_with_gazed(base, directory):
    """A copy of `base` with a fresh wheel installed. It shares `base`'s files, so change none of those."""
    root, source = directory / "root", directory / "source"
    if subprocess.run(["cp", "-al", base, root], capture_output=True).returncode:
        shutil.rmtree(root, ignore_errors=True)
        run("cp", "-a", base, root)
    # A build leaves files beside its source.
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(REPOSITORY, source, ignore=unwanted)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"--wheel-dir={root / 'wheels'}", source)
    install_wheels(root)
    (root / "usr/local/bin/gazed").symlink_to(f"/{VENV}/bin/gazed")
    write(root, "etc/systemd/journald.conf.d/console.conf", "[Journal]\nForwardToConsole=yes\n")
    write(root, "agent.py", AGENT)
    write(root, "etc/systemd/system/agent.service", AGENT_UNIT)
    run("chroot", root, "systemctl", "add-wants", "multi-user.target", "agent.service")
    write(root, "etc/systemd/system/pacer.service", PACER_UNIT)
    run("chroot", root, "systemctl", "add-wants", "sysinit.target", "pacer.service")
    return root


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


class VirtualMachine:
    def __init__(self, root, directory):
        disk, self.console = directory / "disk.img", directory / "console.log"
        run("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "3G")
        self._began_s = time.monotonic()
        ours, theirs = socket.socketpair()
        options = {
            "-accel": "tcg",
            "-icount": CLOCK,
            # NumPy and MuJoCo need vector instructions.
            "-cpu": "max,la57=off",
            "-m": "2048",
            "-nic": "none",
            "-display": "none",
            "-kernel": next((root / "boot").glob("vmlinuz-*")),
            "-initrd": next((root / "boot").glob("initrd.img-*")),
            "-append": "root=/dev/vda rw console=ttyS0 quiet panic=-1 " + FAST_BOOT,
            "-drive": f"file={disk},format=raw,if=virtio,cache=unsafe",
            "-serial": f"file:{self.console}",
            "-chardev": f"socket,id=agent,fd={theirs.fileno()}",
        }
        devices = ["-device", "virtio-serial", "-device", "virtserialport,chardev=agent,name=agent"]
        words = [str(word) for option in options.items() for word in option]
        self._qemu = subprocess.Popen(
            ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words, *devices], pass_fds=[theirs.fileno()]
        )
        theirs.close()
        ours.settimeout(REPLY_TIMEOUT_S)
        self._socket, self._lines = ours, ours.makefile("rb")

    def await_boot(self):
        self._reply()

    def shell(self, command):
        """The output of a command that must succeed."""
        print(f"{time.monotonic() - self._began_s:4.0f} s $ {command}", flush=True)
        self._socket.sendall(json.dumps(command).encode() + b"\n")
        status, output, errors = self._reply()
        assert status == 0, f"`{command}` gave {status}:\n{output}\n{errors}"
        return output

    def close(self):
        self._qemu.kill()
        self._qemu.wait()
        self._lines.close()
        self._socket.close()

    def _reply(self):
        try:
            return json.loads(self._lines.readline())
        except (OSError, ValueError) as error:
            raise AssertionError(
                f"the guest is silent ({error}):\n{self.console.read_text()[-3000:]}"
            ) from None
