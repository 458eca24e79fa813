"""A planner's computer may have an older Python, and none of gazed's dependencies."""

import ast
import subprocess
import sys
from pathlib import Path

NEWER_THAN_3_10 = {"Self", "NotRequired", "Required", "Never", "LiteralString", "StrEnum", "tomllib", "UTC"}
FILES_OF_THE_CLIENT = """
import sys
before = set(sys.modules)
import gazed.daemon.client
for name in set(sys.modules) - before:
    if name.partition(".")[0] not in sys.stdlib_module_names:
        print(name, getattr(sys.modules[name], "__file__", None) or "")
"""


def test_the_client_needs_only_the_standard_library_of_python_3_10():
    listed = subprocess.run(
        [sys.executable, "-Pc", FILES_OF_THE_CLIENT], capture_output=True, text=True, check=True
    )
    files = dict(line.split(" ", 1) for line in listed.stdout.splitlines())
    assert {name.partition(".")[0] for name in files} == {"gazed"}
    for path in filter(None, files.values()):
        tree = ast.parse(Path(path).read_text(), feature_version=(3, 10))
        assert not {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)} & NEWER_THAN_3_10, (
            path
        )
