import logging
import sys
from itertools import count

from limner_exporter.progress import quietly, stage
from tests.support.environment import SAMPLE, run


def test_a_long_piped_stage_gives_the_time_left(caplog):
    caplog.set_level(logging.INFO, "limner_exporter")
    assert list(stage("Working", range(200), clock=count().__next__)) == list(range(200))
    assert caplog.messages[:2] == ["Working", "Working: 2%, about 3 min left"]
    assert caplog.messages[-1] == "Working: 95%, about 10 s left"
    assert len(caplog.messages) < 12


def test_a_short_stage_takes_one_line_and_those_within_it_none(caplog):
    caplog.set_level(logging.INFO, "limner_exporter")
    for _ in quietly(stage("Outer", range(3), clock=lambda: 0)):
        list(quietly(range(1)))
        list(stage("Inner", range(3)))
    assert caplog.messages == ["Outer"]


def test_export_leaves_the_root_logger_alone(tmp_path):
    code = f"""
import logging, limner_exporter
limner_exporter.export({str(SAMPLE)!r}, output={str(tmp_path / "m.onnx")!r}, limit=20)
print(logging.root.handlers, logging.root.level)
"""
    assert run(sys.executable, "-c", code).stdout == f"[] {logging.WARNING}\n"
