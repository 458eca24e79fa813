"""Builds a Debian root with the PREEMPT_RT kernel and gazed's dependencies, and keeps it in a cache."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
VENV = "opt/gazed"
PACKAGES = "systemd-sysv udev kmod iproute2 libstdc++6 python3-venv initramfs-tools linux-image-rt-amd64"
# The guest draws no picture, has no camera and fits nothing.
UNUSED = ("matplotlib", "opencv")
HOOKS = [
    'mkdir -p "$1/etc/initramfs-tools/conf.d"',
    'printf "MODULES=list\\nCOMPRESS=gzip\\nCOMPRESSLEVEL=1\\n" > "$1/etc/initramfs-tools/conf.d/small"',
    'printf "virtio_pci\\nvirtio_blk\\next4\\n" > "$1/etc/initramfs-tools/modules"',
]
UNUSED_FILES = ["/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*"] + [
    f"/lib/modules/*/kernel/{part}/*"
    for part in ("sound", "drivers/gpu", "drivers/media", "drivers/net/*less")
]


def missing_tool():
    """Why no image can be built or booted here, or None."""
    if os.geteuid() != 0:
        return "building the image needs root"
    if platform.machine() != "x86_64" or platform.freedesktop_os_release()["ID"] != "debian":
        return "the image is built on Debian for x86-64"
    absent = [tool for tool in ("qemu-system-x86_64", "mmdebstrap", "mke2fs") if not shutil.which(tool)]
    return f"{', '.join(absent)} not installed" if absent else None


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def cached_root():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    requirements = [name for name in project["dependencies"] if not name.startswith(UNUSED)]
    recipe = repr([suite, PACKAGES, HOOKS, UNUSED_FILES, requirements])
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gazed-tests"
    root = cache / f"debian-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not root.exists():
        draft = cache / f"draft-{os.getpid()}"
        cache.mkdir(parents=True, exist_ok=True)
        _bootstrap(suite, draft)
        _install_requirements(draft, requirements)
        draft.rename(root)
    return root


def _bootstrap(suite, root):
    mmdebstrap(
        suite,
        root,
        "--variant=essential",
        f"--include={PACKAGES}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude={pattern}" for pattern in UNUSED_FILES),
        *(f"--setup-hook={hook}" for hook in HOOKS),
    )


def mmdebstrap(suite, root, *options):
    """From the mirror that this machine's apt uses."""
    query = ["Origin: Debian", f"Codename: {suite}", "Identifier: Packages"]
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *query).split()
    assert mirrors, "apt knows no Debian mirror; run apt-get update"
    proxies = [line for line in run("apt-config", "dump").splitlines() if "::proxy " in line.lower()]
    options += tuple(f"--aptopt={line}" for line in proxies)
    run("mmdebstrap", *options, suite, root, f"deb {mirrors[0]} {suite} main")


def _install_requirements(root, requirements):
    run("chroot", root, "python3", "-m", "venv", f"/{VENV}")
    python = next((root / VENV / "lib").iterdir()).name.removeprefix("python")
    wheels = root / "wheels"
    download = ["download", "--only-binary=:all:", f"--python-version={python}", f"--dest={wheels}"]
    run(sys.executable, "-m", "pip", *download, *requirements)
    install_wheels(root)


def install_wheels(root):
    """Installs, and then removes, the files in the root's /wheels."""
    wheels = [f"/wheels/{path.name}" for path in (root / "wheels").iterdir()]
    run("chroot", root, f"/{VENV}/bin/pip", "--isolated", "install", "--no-index", "--no-deps", *wheels)
    shutil.rmtree(root / "wheels")
