"""`gazed bridge ros2` for a Python in which gazed is not installed: `python3 start.py [OPTION...]`."""

import importlib
import sys
import types
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve()
    sys.path[:] = [entry for entry in sys.path if Path(entry) != here.parent]
    # Only gazed's own folders: the packages beside them were built for another Python.
    sys.modules["gazed"] = package = types.ModuleType("gazed")
    package.__path__ = [str(here.parents[3])]
    sys.exit(importlib.import_module("gazed.tools.cli.main").main(["bridge", "ros2", *sys.argv[1:]]))
