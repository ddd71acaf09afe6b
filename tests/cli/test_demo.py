import re

from graphtide.cli import demo
from graphtide.cli.main import main
from graphtide.stream.tracker import Tracker


def test_the_demo_finds_what_it_planted_and_writes_a_report(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    told = capfd.readouterr().out
    assert len(re.findall(r":00 +planted ", told)) == len(demo.story(0).changes) + 1
    assert "Ring r1 found: a cycle of 6 members" in told
    assert "missed" not in told
    assert "False reports: 0." in told
    assert "The graphtide demo" in (tmp_path / "graphtide-demo.html").read_text(encoding="utf-8")


def test_the_demo_owns_up_when_the_tracker_misses(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(
        "graphtide.stream.tracker.Tracker", lambda *window, **options: Tracker(*window, **options, min_size=150)
    )
    assert main(["demo", "--report", str(tmp_path / "report.html")]) == 0
    assert "missed" in capfd.readouterr().out


def test_an_unwritable_report_is_refused_before_the_work(tmp_path, capfd):
    assert main(["demo", "--report", str(tmp_path / "absent" / "report.html")]) == 2
    assert capfd.readouterr().out == ""
