"""Consent, typed answers and rehearsals."""

import os
import sys

import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.tools.bringup.calibrate.procedure import Calibration
from gazed.tools.bringup.calibrate.stand_in import StandIn
from gazed.tools.bringup.operator import Terminal, numbers
from gazed.tools.bringup.station import lockstep_station
from gazed.tools.sim.rigs import Setting, build_world
from support.bringup import check, failures

PIXEL = numbers([0, 0], [1920, 1080])


@pytest.fixture
def type_in(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb") as keys:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda typed: (keys.write(typed), keys.close())


def rover(simulated=False):
    rig = load_rig("rover")
    return rig.model_copy(update={"simulated": simulated}), build_world(rig, Setting(), with_camera=False)


@pytest.mark.parametrize(
    "typed", [b"no\n", b"", b"\n", b"yes", b"sure\nN\r\n", b"y" * 5000 + b"\n", b"\xff\n"]
)
def test_nothing_moves_without_a_clear_yes(type_in, typed):
    type_in(typed)
    with pytest.raises(Refusal, match="Nothing was moved"), lockstep_station(*rover(), Terminal()) as station:
        station.get_consent("It drives.")
    with pytest.raises(Refusal, match="not consented"):
        station.arm()


@pytest.mark.parametrize("typed", [b"yes\n", b" Y\r\n", b"what?\nYES\n", b"\xef\xbb\xbfyes\r\n"])
def test_a_yes_is_consent(type_in, typed):
    type_in(typed)
    with lockstep_station(*rover(), Terminal()) as station:
        station.get_consent("It drives.")
        station.arm()
        assert station.supervisor.powered


@pytest.mark.parametrize(
    "line", ["960 540", " 960,540\r\n", "960, 540", "(960; 540)", "960 X 540", "960\t540.0"]
)
def test_a_pixel_is_read_as_people_type_it(line):
    assert PIXEL(line) == [960, 540]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "type 2 numbers, not 0"),
        ("960", "type 2 numbers, not 1"),
        ("1 2 3", "type 2 numbers, not 3"),
        ("960,5 540,5", "decimal point"),
        ("960px 540px", "no unit"),
        ("yes", "plain numbers"),
        ("nan 5", "nan is not between 0 and 1920"),
        ("540 1900", "1900 is not between 0 and 1080"),
    ],
)
def test_a_malformed_answer_is_explained_and_asked_again(type_in, capfd, line, cause):
    type_in(f"{line}\n960, 540\r\n".encode())
    terminal = Terminal()
    terminal.ask("Where?", PIXEL, "right down")
    while terminal.poll():
        pass
    said = capfd.readouterr().err
    assert (terminal.answer, said.count("Where?")) == ([960, 540], 2)
    assert cause in said


def test_a_rehearsal_obeys_a_no(type_in):
    type_in(b"no\n")
    with pytest.raises(Refusal, match="Nothing"), lockstep_station(*rover(True), Terminal()) as station:
        station.get_consent("It drives.")


@pytest.mark.parametrize(
    ("typed", "verdict"), [(b"yes\nmaybe\nyes\nyes\n", "pass"), (b"y\ny\nn\ny\n", "fail"), (b"", "warn")]
)
def test_the_wiring_check_is_rehearsed_with_its_questions(type_in, capfd, typed, verdict):
    type_in(typed)
    findings = check(*rover(True), Terminal())
    assert findings["left wheel wiring"].verdict == verdict
    assert len(failures(findings)) == (verdict == "fail")
    said = capfd.readouterr().err
    assert "(Rehearsal: By its encoder, the left wheel turned forwards.)" in said
    assert ("'maybe' is not an answer: type yes or no." in said) == (verdict == "pass")


def test_the_pixels_that_a_rehearsal_suggests_give_the_mount():
    class Parrot(StandIn):
        def say(self, text):
            self.heard = text

        def ask(self, question, parse=None, hint=""):
            lines = {"w": "1920 1080", "x": "1.9 0 0.75", "r": self.heard.split("be at")[-1].strip(".)")}
            self.answer = parse(lines[hint[0]]) if parse else True

    rig = load_rig(
        "pantilt-serial", ["devices.joints.link.port=/dev/pts/a", "devices.imu.link.port=/dev/pts/b"]
    )
    operator = Parrot(rig, 0)
    operator.consents = False
    with lockstep_station(rig.model_copy(update={"simulated": True}), operator.world, operator) as station:
        calibration = Calibration(station, ["camera"])
        calibration.measure()
    (result,) = calibration.solve()
    assert not result.shortfall
    assert [reading.measured for reading in result.readings] == pytest.approx([0, 0, 0], abs=0.1)
