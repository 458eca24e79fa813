import pytest

from gazed.daemon.marker import Marker, MarkerWriter
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.safety.causes import Fault


@pytest.mark.parametrize(
    "content", [b"", b"\xff", b"[]", b'{"faults": []}', b'{"faults": [{"cause": "new"}]}']
)
def test_any_marker_means_a_fault(tmp_path, content):
    assert Marker(tmp_path).inherited_faults() == []
    (tmp_path / "armed.json").write_bytes(content)
    assert [cause for cause, _ in Marker(tmp_path).inherited_faults()] == ["UNCLEAN_EXIT"]


def test_a_fault_keeps_its_cause_and_detail_over_many_restarts(tmp_path):
    marker, detail = Marker(tmp_path), "joint 2 is at 80 °C"
    for _ in range(3):
        marker.write([Fault(Cause.OVERHEATING, detail, 1.0).describe()])
        [(cause, detail)] = marker.inherited_faults()
    assert (cause, detail) == ("OVERHEATING", "joint 2 is at 80 °C (in an earlier run)")


def test_a_failed_write_is_reported_and_can_be_tried_again(tmp_path):
    (tmp_path / "state").touch()
    marker = Marker(tmp_path / "state")
    writer = MarkerWriter(marker)
    assert isinstance(writer.want([]).exception(30), OSError)
    (tmp_path / "state").unlink()
    writer.want([], retry=True).result(30)
    assert marker.exists()
    writer.want(None).result(30)
    assert not marker.exists()
