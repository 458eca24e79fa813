import contextlib
import io
import os

import pytest
import structlog

from gazed.daemon import logs


def test_a_noisy_event_is_limited_and_counted_without_silencing_others():
    now_s = 0.0
    limit = logs.RateLimit(lambda: now_s)
    for _ in range(logs.BURST):
        limit(None, "info", {"event": "noise"})
    for _ in range(7):
        with pytest.raises(structlog.DropEvent):
            limit(None, "info", {"event": "noise"})
    assert limit(None, "error", {"event": "fault"}) == {"event": "fault"}
    now_s = 1 / logs.REFILL_PER_S
    assert limit(None, "info", {"event": "noise"})["suppressed"] == 7


def test_the_journal_gets_one_line_with_a_priority(tmp_path, monkeypatch):
    with (tmp_path / "journal").open("w+") as journal:
        stream = os.fstat(journal.fileno())
        monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}")
        with logs.logging_to(journal.fileno()):
            structlog.get_logger().error("fault", detail="two\nlines")
        journal.seek(0)
        assert journal.read() == "<3>fault detail=two\\nlines\n"


def test_a_reader_that_has_stopped_does_not_block_the_logger(monkeypatch):
    monkeypatch.setattr(logs, "_FLUSH_S", 0.0)
    reading, writing = os.pipe()
    with logs.logging_to(writing):
        for number in range(1500):
            structlog.get_logger().info(f"event {number}", padding="x" * 1000)
    assert b"event 0" in os.read(reading, 100)
    # The writer's thread may still use its end.
    os.close(reading)


def test_a_later_line_does_not_go_to_a_stream_that_has_since_closed(capsys):
    with io.StringIO() as passing, contextlib.redirect_stderr(passing), logs.logging_to():
        pass
    structlog.get_logger().warning("afterwards")
    assert "afterwards" in capsys.readouterr().err
