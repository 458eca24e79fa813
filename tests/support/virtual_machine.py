"""Boots a Debian root in QEMU, with no network, and runs shell commands in it."""

import json
import shutil
import socket
import subprocess
import sys

from support.debian_image import REPOSITORY, VENV, install_wheels, run

BOOT_TIMEOUT_S = 240
# The guest's clock counts instructions, one a nanosecond, and skips idle time. However slow or busy the
# host, the guest sees a steady 1 GHz processor, so no timeout in it can fire by chance.
CLOCK = "shift=0,sleep=off"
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
    write(root, "agent.py", AGENT)
    write(root, "etc/systemd/system/agent.service", AGENT_UNIT)
    run("chroot", root, "systemctl", "add-wants", "multi-user.target", "agent.service")
    return root


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)


class VirtualMachine:
    def __init__(self, root, directory):
        disk, self.console = directory / "disk.img", directory / "console.log"
        run("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "3G")
        ours, theirs = socket.socketpair()
        options = {
            "-accel": "tcg",
            "-icount": CLOCK,
            "-m": "2048",
            "-nic": "none",
            "-display": "none",
            "-kernel": next((root / "boot").glob("vmlinuz-*")),
            "-initrd": next((root / "boot").glob("initrd.img-*")),
            "-append": "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests",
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
        self._socket, self._lines = ours, ours.makefile("rb")

    def await_boot(self):
        self._reply(BOOT_TIMEOUT_S)

    def shell(self, command, timeout_s=240):
        """The output of a command that must succeed."""
        self._socket.sendall(json.dumps(command).encode() + b"\n")
        status, output, errors = self._reply(timeout_s)
        assert status == 0, f"`{command}` gave {status}:\n{output}\n{errors}"
        return output

    def close(self):
        self._qemu.kill()
        self._qemu.wait()
        self._lines.close()
        self._socket.close()

    def _reply(self, timeout_s):
        self._socket.settimeout(timeout_s)
        try:
            return json.loads(self._lines.readline())
        except (OSError, ValueError) as error:
            raise AssertionError(
                f"the guest is silent ({error}):\n{self.console.read_text()[-3000:]}"
            ) from None
