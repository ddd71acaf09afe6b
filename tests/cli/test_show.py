"""`graphtide show`, `--serve` on files, and the rotation of a memberships file."""

import json
import re
from urllib.request import urlopen

import polars as pl
import pytest

from graphtide.cli.main import main
from graphtide.connectors.memberships import COLUMNS, MembershipFile
from graphtide.stream.tracker import Tracker
from support.service import Process, stream


def test_show_gives_the_answers_of_the_api(tmp_path, capfd):
    stream(10, graphs=2).drop("op").write_csv(tmp_path / "edges.csv")
    pl.DataFrame({"node": [f"n{number}" for number in range(200)], "site": "Lyon"}).write_csv(tmp_path / "nodes.csv")
    common = [f"--state={tmp_path / 'state'}", f"--nodes={tmp_path / 'nodes.csv'}"]
    run = Process([tmp_path / "edges.csv", "--window=1h", "--seed=n1", "--serve=0", *common], tmp_path / "log")
    try:
        run.says("The input has ended")
        api = re.search(r"API at (\S+)", run.log)[1] + "api/graphs/g1"
        with urlopen(f"{api}/events?order=score") as reply:
            event = json.load(reply)["items"][0]["event"]["id"]
        asked = {"communities/c1": ["c1"], "communities/seed:n1": ["seed:n1"], "nodes/n1": ["--node=n1"]}
        for path, words in (asked | {f"events/{event}": ["--event", event]}).items():
            assert main(["show", *common, "--graph=g1", *words]) == 0
            with urlopen(f"{api}/{path}") as reply:
                assert json.loads(capfd.readouterr().out) == json.load(reply)
        run.stop()
    finally:
        run.kill()
    assert main(["show", *common, "--graph=g1", "--format=text", "seed:n1"]) == 0
    assert re.match(r"seed:n1: \d+ members, 100% site Lyon\n  n\d+ since 2024", capfd.readouterr().out)
    for words, message in [(["c1"], "give --graph with one of"), (["--graph=g0", "c99"], "has no community")]:
        assert main(["show", *common, *words]) == 2
        assert message in capfd.readouterr().err


@pytest.mark.parametrize("when", ["running", "stopped", "crashed"])
def test_a_rotated_memberships_file_is_begun_anew(tmp_path, when):
    outcomes, path = Tracker("1h").feed(stream(6)).outcomes, tmp_path / "who.csv"
    file = MembershipFile(str(path))
    file.add(outcomes[:3])
    extent = file.sync()
    path.rename(tmp_path / "old.csv")
    if when != "stopped":
        file.follow_rotation()
    if when != "running":
        file.close()
        file = MembershipFile(str(path), extent)
    file.add(outcomes[3:])
    file.close()
    for name, part in [("old.csv", outcomes[:3]), ("who.csv", outcomes[3:])]:
        table = pl.read_csv(tmp_path / name)
        assert table.columns == COLUMNS and table[:, 2:].equals(pl.concat(each.memberships() for each in part))
