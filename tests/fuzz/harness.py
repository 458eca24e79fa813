"""python tests/fuzz/harness.py SECONDS FOLDER NAME...: fuzzes each target, and leaves failures in FOLDER."""

import os
import sys
from pathlib import Path

import atheris

# Instrumenting takes long, and Numba cannot compile what has been, so only what parses is.
PARSERS = ["gazed.config", "gazed.daemon.requests", "gazed.daemon.commands", "gazed.daemon.marker"]
PARSERS += [f"gazed.drivers.{name}.codec" for name in ("wam", "odrive", "dynamixel", "vn100", "roboclaw")]
PARSERS += [f"gazed.drivers.{name}" for name in ("wam.bus", "wam.supervisor", "odrive.driver", "odrive.axis")]
PARSERS += ["gazed.drivers.slcan", "gazed.drivers.can_port", "gazed.drivers.camera.device"]
PARSERS += ["gazed.tools.sim.pantilt.motion_file", "can.interfaces.slcan", "tomllib"]


def main(seconds, folder, *names):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from support.fuzz_targets import TARGETS

    for name, module in list(sys.modules.items()):
        if name.startswith(tuple(PARSERS)):
            instrument(module)
    failed = []
    for name in names or TARGETS:
        check, seeds = TARGETS[name]
        corpus = Path(folder, name)
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
        # libFuzzer ends the process that it runs in.
        if (pid := os.fork()) == 0:
            options = [f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-seed=1", "-timeout=60"]
            atheris.Setup([name, str(corpus), "-verbosity=0", "-print_final_stats=1", *options], check)
            print(f"fuzzing {name}", file=sys.stderr, flush=True)
            atheris.Fuzz()
        if os.waitpid(pid, 0)[1]:
            failed.append(name)
    sys.exit(f"failed: {failed}" if failed else 0)


def instrument(module):
    own = [item for item in vars(module).values() if getattr(item, "__module__", None) == module.__name__]
    members = [member for kind in own if isinstance(kind, type) for member in vars(kind).values()]
    for item in own + members:
        if hasattr(item, "__code__") and item.__code__.co_filename == module.__file__:
            atheris.instrument_func(item)


if __name__ == "__main__":
    main(*sys.argv[1:])
