import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.config.errors import InputError
from gazed.config.load import change, load_rig
from gazed.daemon.recording import layout
from gazed.daemon.recording.layout import Faulted, Gap, Settings
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.tick import TICK, Aim
from gazed.tools.cli.main import main
from gazed.tools.report import digest as digest_module
from gazed.tools.report.digest import digest
from gazed.tools.report.series import Durations, Envelope
from support.recordings import PERIOD_S, made_up_ticks, write_recording

MARKUP = '<script>alert(1)</script>"><img src=x> $\\frac$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", {}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if source := dict(attrs).get("src"):
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.pictures[dict(attrs)["alt"]] = ElementTree.fromstring(svg)

    def handle_data(self, data):
        self.text += data


def test_the_page_has_every_section_and_keeps_text_as_text(tmp_path, capsys):
    rig = load_rig("rover", [f"devices.wheels.link.port={json.dumps(MARKUP)}"])
    late = made_up_ticks(211, 200)
    late["effort"][5], late["error"][6], late["odometry"][7], late["cpu_s"][8] = np.inf, np.nan, 1e308, np.nan
    events = [Drive(0.5, 0.0, 1.0), Settings(change(rig, {"drive.law": "pi"})), Gap(10)]
    items = [made_up_ticks(1, 200), *events, Faulted("estop", MARKUP, "Reset.", 100.5), late]
    assert main(["report", str(write_recording(tmp_path / "<b>.mcap", rig, items)), "--json"]) == 0
    result, page = json.loads(capsys.readouterr().out), Page(tmp_path / "<b>.html")
    assert (result["ticks"], result["lost_ticks"], result["faults"][0]["cause"]) == (400, 10, "estop")
    assert result["error"] == {"drive": pytest.approx({"rms": 0.003, "peak": 0.003})}
    assert [*page.pictures] == ["Tracking", "Path", "Effort", "Learning", "Timing", "Before estop at 0.498 s"]
    assert not page.tags & {"script", "b", "link", "a"}
    assert all(text in page.text for text in (MARKUP, "set drive.law=pi", "speed_m_s=0.5", "10 ticks"))


def test_it_replaces_only_a_report(tmp_path, capsys):
    file = write_recording(tmp_path / "a.mcap", load_rig("wam"), [made_up_ticks(1, 1)])
    before = file.read_bytes()
    (tmp_path / "a.html").write_text("<!doctype html>\n<!-- gazed report -->\nold")
    assert main(["report", str(file)]) == 0 and "Tracking" in Page(tmp_path / "a.html").pictures
    assert main(["report", str(file), "--out", str(file)]) == 2
    assert "not a report" in capsys.readouterr().err and file.read_bytes() == before


def test_close_ups_span_batches_and_keep_the_first_and_last_faults(tmp_path):
    items = []
    for first in range(1, 30_001, 1500):
        items += [made_up_ticks(first, 1500), Faulted(str(first), "", "", 100 + PERIOD_S * (first + 1000))]
    found = digest(write_recording(tmp_path / "a.mcap", load_rig("wam"), items))
    assert len(found.close_ups) == digest_module.MAX_CLOSE_UPS and found.fault_count == 20
    assert [found.close_ups[i].fault.cause for i in (0, -1)] == ["1", "28501"]
    for close_up in found.close_ups[1:]:
        np.testing.assert_allclose(close_up.time_s[[0, -1]], [-3, 1], atol=2 * PERIOD_S)


@pytest.mark.parametrize(
    "items", [[], [made_up_ticks(50, 5), made_up_ticks(1, 5)]], ids=["empty", "shuffled"]
)
def test_a_recording_with_nothing_to_plot_is_refused(tmp_path, items):
    with pytest.raises(InputError, match=r"no tick|out of order"):
        digest(write_recording(tmp_path / "a.mcap", load_rig("wam"), items))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(10, 50_000), st.floats(0, 1, exclude_max=True))
def test_one_tick_spike_survives_any_reduction(count, place):
    time_s, signal, envelope = np.arange(count) * 1e-3, np.zeros((1, count)), Envelope(1, 2e-3)
    signal[0, int(place * count)] = 9
    for rows in np.array_split(np.arange(count), 7):
        envelope.add(time_s[rows], signal[:, rows])
    assert (np.nanmax(envelope.high), np.nanmin(envelope.low)) == (9, 0)
    assert abs(envelope.time_s[np.nanargmax(envelope.high)] - time_s[int(place * count)]) <= envelope.bin_s


def test_percentiles_agree_with_numpy():
    samples_s, durations = np.random.default_rng(0).lognormal(-10, 1, 100_000), Durations()
    durations.add(samples_s)
    expected_us = 1e6 * np.percentile(samples_s, [50, 99, 99.9, 100])
    assert list(durations.summary_us().values()) == pytest.approx(expected_us, rel=0.03)


def test_the_error_is_to_the_target_and_the_aim_says_why(tmp_path, capsys):
    ticks = made_up_ticks(1, 400)
    ticks["aim"][:300], ticks["aim"][300:], ticks["error"][300:] = Aim.SETTLED, Aim.OUT_OF_REACH, 0.4
    assert (
        main(["report", str(write_recording(tmp_path / "a.mcap", load_rig("pantilt"), [ticks])), "--json"])
        == 0
    )
    result, text = json.loads(capsys.readouterr().out), Page(tmp_path / "a.html").text
    assert result["gaze_error_to"] == "target" and result["error"]["gaze"]["peak"] == 0.4
    assert result["aim"] == {
        "settled": pytest.approx({"duration_s": 0.3, "share": 0.75, "rms": 0.003}),
        "out_of_reach": pytest.approx({"duration_s": 0.1, "share": 0.25, "rms": 0.4}),
    }
    assert "Aim: out of reach0.1 s (25%), RMS 400 mrad (22.9°) off" in text


def test_an_older_recording_does_not_pass_its_error_off_as_the_targets(tmp_path, monkeypatch):
    definition = layout.tick_definition(TICK).replace("int64 aim\n", "int64 gone\n")
    monkeypatch.setattr(layout, "tick_definition", lambda _: definition)
    found = digest(write_recording(tmp_path / "a.mcap", load_rig("pantilt"), [made_up_ticks(1, 9)]))
    assert (found.summary()["gaze_error_to"], found.summary()["aim"]) == ("reference", {})
