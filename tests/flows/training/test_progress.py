import logging

from flows.training import progress


def test_piped_progress_is_a_plain_line_now_and_then_with_the_time_left(monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("vigil"), "propagate", True)
    monkeypatch.setattr(
        progress, "time", type("Clock", (), {"monotonic": iter([0, 10, 40, 50, 80]).__next__})
    )
    with caplog.at_level(logging.INFO, "vigil"), progress.progress("Work", 4) as advance:
        for _ in range(4):
            advance()
    assert set(caplog.messages) == {"Work: 50%, about 0:00:40 left"}
