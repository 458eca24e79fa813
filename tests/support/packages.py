"""Installs what a page of the docs shows as another package."""

import re
import tomllib
from pathlib import Path


def install_from_docs(page, folder, monkeypatch, more_code="", more_points=None):
    """The page's last Python block is the module, and its last TOML block gives the entry points."""
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.S))
    ((group, points),) = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    module = next(iter(points.values())).partition(":")[0]
    (folder / f"{module}.py").write_text(blocks["python"] + more_code)
    (info := folder / f"{module}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in (points | (more_points or {})).items()]
    (info / "entry_points.txt").write_text("\n".join([f"[{group}]", *lines]))
    monkeypatch.syspath_prepend(folder)
