"""`gazed sim` as a user runs it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from gazed.config.load import load_rig
from gazed.tools.cli.main import main


def test_it_writes_a_rig_file_and_a_trace_and_outlives_a_rude_client(tmp_path):
    rig_file, trace = tmp_path / "rig.toml", tmp_path / "trace.jsonl"
    command = [
        sys.executable,
        "-Pm",
        "gazed.tools.cli",
        "sim",
        "wam",
        "--write-config",
        rig_file,
        "--trace",
        trace,
    ]
    with subprocess.Popen(command) as process:
        try:
            while not rig_file.exists():
                assert process.poll() is None
                time.sleep(0.02)
            rig = load_rig(rig_file)
            link = rig.devices.joints.link
            for nonsense in (b"<>", b"< send zz 1 >", b"x" * 10_000):
                with socket.create_connection((link.host, link.port), 10) as client:
                    assert client.recv(99) == b"< hi >"
                    client.sendall(nonsense)
            while len(trace.read_text().splitlines()) < 20:
                assert process.poll() is None
                time.sleep(0.02)
        finally:
            process.send_signal(signal.SIGTERM)
    rows = [json.loads(line) for line in trace.read_text().splitlines()]
    assert (process.returncode, rig.simulated, rig_file.exists()) == (0, True, False)
    assert all(row["effort"] == [0] * 7 for row in rows)
    assert time.monotonic() - 60 < rows[0]["t"] < rows[-1]["t"] < time.monotonic()


def test_it_never_replaces_a_users_file(tmp_path, capsys):
    mine = tmp_path / "rig.toml"
    mine.write_text("name = 'mine'")
    assert main(["sim", "wam", "--write-config", str(mine)]) == 2
    assert (mine.read_text(), "Choose another name" in capsys.readouterr().err) == ("name = 'mine'", True)


def test_it_never_replaces_what_is_no_plain_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert main(["sim", "wam", "--write-config", str(pipe)]) == 2
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["wam", "--scenario", "ruogh"], "Did you mean rough"),
        (["wam", "--law", "pi"], "gaze.law"),
        (["rover", "--law", "pid"], "drive.law"),
        (["wam", "--motion", "x.csv"], "pan-tilt"),
        (["wam4"], "no head"),
    ],
)
def test_eval_refuses_what_the_rig_does_not_have(arguments, words, capsys):
    assert main(["eval", *arguments]) == 2
    assert words in capsys.readouterr().err
