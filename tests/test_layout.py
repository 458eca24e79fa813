"""Nothing below tools/ can import the simulator, so no controller can see the truth."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["config", "rt_loop", "drivers", "daemon", "systemd", "tools"]


def imports_of(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = package[: len(package) - node.level + 1] + tuple(
                filter(None, (node.module or "").split("."))
            )
            yield from (".".join((*base, alias.name)) for alias in node.names)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            )
            assert not {name.split(".")[0] for name in names} & {"gazed", "pickle"}, path


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    assert [
        (path, name) for path in files for name in imports_of(path) if name.split(".")[0] not in allowed
    ] == []


def test_bring_up_needs_no_research():
    imported = {name for path in (ROOT / "tools/bringup").rglob("*.py") for name in imports_of(path)}
    assert [name for name in imported if name.startswith("tools.research")] == []


def test_no_emulator_shares_a_codec_with_its_driver():
    imported = {name for path in (ROOT / "tools/sim").rglob("*.py") for name in imports_of(path)}
    assert "tools.sim.world.Emulator" in imported
    assert [name for name in imported if name.startswith("drivers.") and ".codec" in name] == []
