"""The comparison with karmadactl: its bounds, and the arithmetic of its timeline."""

import pytest

from benchmarks.compare import cold
from benchmarks.compare.report import Report
from benchmarks.compare.timeline import Timeline


def report_of(work, **seconds):
    return Report(
        [
            {"program": program, "figures": {work: value}, "phases": {}}
            for program, values in seconds.items()
            for value in values
        ]
    )


@pytest.mark.parametrize(("work", "most"), [(cold.WORK, 35), ("init", 20)])
def test_the_median_install_may_reach_its_bound_but_not_pass_it(work, most):
    assert report_of(work, fedctl=[1, most, 99], karmadactl=[100]).misses() == []
    (miss,) = report_of(work, fedctl=[1, most + 0.1, 99], karmadactl=[100]).misses()
    assert miss.endswith(f"0.{most}1 is above {most / 100}")


def test_pulling_alone_is_set_against_both_programs():
    report = report_of(cold.WORK, fedctl=[25], karmadactl=[100], pull=[20])
    assert "0.80 of fedctl's time, 0.20 of karmadactl's time" in str(report)


def test_a_run_without_karmadactl_shows_its_time_and_no_ratio():
    assert "| 25.0 s (25.0 to 25.0) |  |  | 0.35 |" in str(report_of(cold.WORK, fedctl=[25]))


def pulled(image, took, with_waiting):
    message = (
        f'Successfully pulled image "{image}" in {took} ({with_waiting} including waiting). Image size: 1'
    )
    return {
        "involvedObject": {"name": f"{image}-0"},
        "reason": "Pulled",
        "type": "Normal",
        "message": message,
    }


def test_the_timeline_tells_waiting_in_the_queue_from_pulling_and_from_an_unused_link():
    now = 100
    timeline, events = Timeline(lambda: now), []
    arrivals = {
        164: pulled("first", "1m2s", "1m2s"),
        164.5: pulled("queued", "500ms", "4.5s"),
        171: pulled("late", "3s", "3s"),
    }
    for now in arrivals:
        events.append(arrivals[now])
        timeline.see_events(events)
    now = 175
    timeline.stop()
    assert str(timeline).splitlines()[-5:] == [
        "| first | 2.0 s | 2.0 s | 64.0 s | 2.0 s |",
        "| queued | 60.0 s | 64.0 s | 64.5 s | 0.0 s |",
        "| late | 68.0 s | 68.0 s | 71.0 s | 3.5 s |",
        "",
        "Of 75.0 s, the pulls took 65.5 s. 4.0 s came after the last.",
    ]
