import copy
import json
import re
import socket
import subprocess
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from gazed.daemon.client import Client
from gazed.rt_loop.tick import Aim
from gazed.tools.bridge.prometheus import AIMS, ALERT_RULES, METRICS, StatusCollector
from gazed.tools.cli.main import main
from support.daemon import eventually, with_station

PART = {"law": "pid", "phase": "tracking", "error": 0.4, "fallback": False, "delay_ms": 20.0}
PART |= {"learner_r2": 0.9, "learner_mse": 0.01, "learner_variance": 0.5}
STATUS = {
    "rig": "scout",
    "daemon_pid": 7,
    "simulated": False,
    "state": "fault",
    "powered": True,
    "faults": [{"cause": "estop"}, {"cause": "estop"}],
    "warnings": [],
    "rate_hz": 500.0,
    "ticks": 900,
    "missed_ticks": 3,
    "dropped_ticks": 0,
    **{name: {"p99": 12.0} for name in ("wake_latency_us", "tick_cpu_us", "read_to_write_us")},
    "devices": {
        "joints": {"link": "powered", "age_s": 0.001, "bad_frames": 2},
        "imu": {"link": "connecting", "age_s": None, "bad_frames": 0},
    },
    "parts": {"gaze": PART | {"aim": "out_of_reach"}, "drive": PART | {"learner_mse": 0.0, "delay_ms": None}},
    "position_rad": [0.1, 0.2, None],
    "speed_rad_s": [0.0, 0.0, 0.0],
    "effort": [-1.0, 6.0, None],
    "effort_limit": [2.0, 24.0, 24.0],
    "effort_unit": ["N·m", "V", "V"],
    "supply_v": [24.0, 0.0, 0.0],
    "temperature_c": [40.0, 0.0, 0.0],
    "camera": {"rate_hz": 30.0, "restarts": 1},
    "recording": {"state": "stopped", "dropped_ticks": 5},
}


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=20) as reply:
        return reply.read().decode()


def values(text):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(s.name.removeprefix("gazed_"), *s.labels.values()): s.value for s in samples}
    assert len(found) == len(samples)
    return found


@pytest.fixture
def scrape(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZED_SOCKET", str(tmp_path / "gazed.sock"))

    def run(status=None):
        if status:
            monkeypatch.setattr(Client, "status", lambda _: status)
        return generate_latest(StatusCollector()).decode()

    return run


def test_values_come_in_base_units_and_unknown_ones_are_left_out(scrape):
    found = values(scrape(STATUS))
    expected = {
        ("state", "fault"): 1,
        ("state", "armed"): 0,
        ("fault", "estop"): 1,
        ("aim", "out_of_reach"): 1,
        ("gaze_error_radians",): 0.4,
        ("link_delay_seconds", "gaze"): 0.02,
        ("wake_latency_seconds", "p99"): 12e-6,
        ("missed_ticks_total",): 3,
        ("effort_ratio", "joint_1"): 0.5,
        ("motor_volts", "right_wheel"): 6,
        ("device_connected", "imu"): 0,
    }
    assert {key: found[key] for key in expected} == expected
    unknown = [("device_age_seconds", "imu"), ("learner_r2", "drive"), ("supply_volts", "left_wheel")]
    assert not found.keys() & {*unknown, ("position_radians", "left_wheel"), ("link_delay_seconds", "drive")}
    assert (
        values(scrape(STATUS | {"daemon_pid": 0, "recording": {"state": "off"}}))["up",] == 0
        and found["up",] == 1
    )
    resting = copy.deepcopy(STATUS)
    resting["parts"]["gaze"]["aim"] = None
    assert ("gaze_error_radians",) not in values(scrape(resting))


def test_metrics_rules_and_manual_name_the_same_things(scrape):
    manual, rules = (Path(__file__).parents[3] / "docs/prometheus.md").read_text(), ALERT_RULES.read_text()
    statuses = STATUS, STATUS | {"effort_unit": ["rad/s", "V", "V"]}
    served = {name for status in statuses for name, *_ in values(scrape(status))}
    assert served == set(METRICS) >= set(re.findall(r"gazed_(\w+)", rules))
    assert set(re.findall(r"`gazed_(\w+)`", manual)) == set(METRICS)
    assert set(re.findall(r"Gazed\w+", manual)) == set(re.findall(r"Gazed\w+", rules))
    assert list(AIMS) == [aim.name.lower() for aim in Aim if aim]


def test_with_no_daemon_it_says_only_that(scrape):
    assert values(scrape()) == {("up",): 0}


def test_a_port_in_use_is_refused(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["bridge", "prometheus", "--port", str(taken.getsockname()[1])]) == 1
    assert "another --address or --port" in capsys.readouterr().err


def promtool(*words, text=None):
    done = subprocess.run(["promtool", *map(str, words)], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_promtool_accepts_the_metrics_and_each_rule_fires_only_on_its_trouble(scrape, tmp_path):
    promtool("check", "metrics", text=scrape(STATUS))
    promtool("check", "rules", ALERT_RULES)
    # For each alert: a series, its healthy values and its troubled ones, a minute apart.
    series = {
        "GazedBridgeDown": ("up", "1+0", "0+0"),
        "GazedDaemonDown": ("gazed_up", "1+0", "0+0"),
        "GazedFault": ("gazed_fault", "_", "1+0"),
        "GazedDeviceSilent": ("gazed_device_age_seconds", "0.01+0", "0+60"),
        "GazedBadFrames": ("gazed_device_bad_frames_total", "0+1", "0+600"),
        "GazedMissingTicks": ("gazed_missed_ticks_total", "0+60", "0+600"),
        "GazedOffTarget": ("gazed_aim", "0+0", "1+0"),
        "GazedHighEffort": ("gazed_effort_ratio", "0.5+0", "0.9+0"),
        "GazedLearnerFallback": ("gazed_learner_fallback", "0+0", "1+0"),
        "GazedWarning": ("gazed_warnings", "0+0", "1+0"),
        "GazedRecordingStopped": ("gazed_recording_stopped", "0+0", "1+0"),
    }
    assert set(series) == set(re.findall(r"Gazed\w+", ALERT_RULES.read_text()))
    tests = []
    for troubled in series:
        given = {name: (bad if alert == troubled else good) for alert, (name, good, bad) in series.items()}
        inputs = [
            {"series": f'{name}{{job="gazed",aim="lost"}}', "values": f"{steps}x15"}
            for name, steps in (given | {"gazed_loop_rate_hertz": "500+0"}).items()
        ]
        firing = [{"labels": f'{{alertname="{troubled}"}}', "value": 1}]
        query = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "15m"}
        tests.append(
            {"interval": "1m", "input_series": inputs, "promql_expr_test": [query | {"exp_samples": firing}]}
        )
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERT_RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yml")


@pytest.mark.slow
@with_station
def test_prometheus_scrapes_a_robot_from_before_its_start_until_after_its_end(station):
    bridge = station.spawn("bridge", "prometheus", "--port", 0, "--json", stdout=subprocess.PIPE)
    url = json.loads(bridge.stdout.readline())["url"]
    assert url.startswith("http://127.0.0.1:") and values(get(url)) == {("up",): 0}
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (station.folder / "rules.yml").write_text(station.gazed("bridge", "prometheus", "--rules").stdout)
    job = {"job_name": "gazed", "static_configs": [{"targets": [url.split("/")[2]]}]}
    intervals = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    config = station.folder / "prometheus.yml"
    config.write_text(json.dumps({"global": intervals, "rule_files": ["rules.yml"], "scrape_configs": [job]}))
    options = f"--config.file={config}", f"--storage.tsdb.path={station.folder / 'tsdb'}"
    station.spawn(*options, f"--web.listen-address={address}", program=["prometheus"])

    def query(expression):
        try:
            return json.loads(get(f"http://{address}/api/v1/query?{urlencode({'query': expression})}"))[
                "data"
            ]["result"]
        except URLError:
            return []

    station.run(station.rig("rover"), "--sim", "--arm")
    eventually(lambda: query('gazed_state{state="armed"} == 1') and query("gazed_ticks_total > 0"), 60)
    promtool("check", "metrics", text=get(url))
    station.client.estop()
    eventually(lambda: query('ALERTS{alertname="GazedFault",cause="estop",alertstate="firing"}'))
    station.client.estop(cut=True)
    station.client.stop()
    eventually(lambda: query("gazed_up == 0") and not query("gazed_state"), 60)
    bridge.terminate()
    assert bridge.wait(20) == 0
