"""Whatever the command, a mistake gives one message and one JSON document, and costs no file."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest

from gazed.tools.cli import evaluate, sim
from gazed.tools.cli.main import INTERRUPTED, main
from gazed.tools.sim.process import HEADER

MINE = "name = 'mine'"
TOO_LONG = "x" * 300


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GAZED_SOCKET", str(tmp_path / "none.sock"))
    monkeypatch.setenv("GAZED_STATE_DIR", str(tmp_path / "state"))
    Path("mine").write_text(MINE)
    np.savez("rows.npz", X=np.arange(40.0)[:, None], Y=np.arange(40.0))


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("status", 3, "No daemon"),
        ("watch", 3, "No daemon"),
        ("look nan 0 0", 2, "not a number"),
        ("eval wam --set gaze=1", 2, "a table"),
        ("eval wam --set name=é", 2, "a letter or digit"),
        ("sim rover --write-config wired --trace mine", 2, "not a trace"),
        ("sim rover --write-config wired --trace ./wired", 2, "its own file"),
        ("sim rover --write-config .", 2, "another name"),
        ("report rows.npz --out mine", 2, "not a report"),
        ("fit rows.npz --plot mine/plot.png", 2, "cannot write"),
        pytest.param(
            f"fit rows.npz --hidden 0 --method batch --plot {TOO_LONG}.png", 2, "too long", id="long"
        ),
    ],
)
def test_a_failure_is_one_document_too(words, code, cause, capsys):
    try:
        returned = main([*words.split(), "--json"])
    except SystemExit as usage:
        returned = usage.code
    out, err = capsys.readouterr()
    document = json.loads(out)
    assert returned == document["exit_code"] == code
    assert cause in document["error"] and cause in err
    assert Path("mine").read_text() == MINE


def test_ctrl_c_while_a_command_loads_ends_it_quietly(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(importlib, "import_module", interrupted)
        code = main(["run", "rover", "--sim"])
    assert code == INTERRUPTED


@pytest.mark.parametrize(
    ("words", "law"),
    [
        ("scout --law PI", "pi"),
        ("scout --law pid", "pid"),
        ("scout", "predictive"),
        ("rover", "inverse-optimal"),
    ],
)
def test_a_score_is_never_labelled_with_another_law_than_the_one_asked_for(words, law, monkeypatch, capsys):
    monkeypatch.setattr(evaluate, "evaluate", lambda *_: {"faults": []})
    assert main(["eval", *words.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["law"] == law


def test_an_earlier_simulators_rig_file_is_gone_until_the_new_one_is_ready(monkeypatch):
    Path("wired").write_text(HEADER)
    Path("trace").write_text(json.dumps({"t": 1.0}))
    seen = []
    monkeypatch.setattr(sim, "run_simulator", lambda *_: seen.append(Path("wired").exists()))
    assert main(["sim", "rover", "--write-config", "wired", "--trace", "trace"]) == 0
    assert seen == [False]
