"""Writes go only to the scratch tree, in a marked folder, within a cap, and leave nothing."""

import fcntl
import signal
from pathlib import Path

import pytest

import mdsbench
from mdsbench import MdsbenchError
from mdsbench.engines.base import Target
from mdsbench.engines.writing import WritingSession
from mdsbench.model.writes import SCRATCH_FILES, SCRATCH_MARK, SCRATCH_VARIABLE
from mdsbench.workloads.writes import claim, folders, shot
from tests.support import background, cli, flags, wait_until, words
from tests.writes.conftest import ALONE, QUICK, contents, served, write
from tests.writes.stand_in import FileKeeper

DATA = SCRATCH_FILES[-1]


def test_only_a_new_empty_or_marked_folder_becomes_a_scratch_folder():
    Path("archive").mkdir()
    Path("archive/lab_041.tree").write_text("precious")
    before = contents("archive")
    done = cli("trees", "scratch", "archive")
    assert (done.returncode, contents("archive")) == (2, before)
    assert "Name a new or empty folder" in done.stderr
    for name in ("a;b", "~t", "host::dir", "archive/lab_041.tree/x"):
        with pytest.raises(MdsbenchError, match="scratch folder"):
            folders.prepare(Path(name))
    assert folders.prepare(Path("new")) == folders.prepare(Path("new")) == Path("new").resolve()


class Offering:
    """An engine whose server has this path to the scratch tree."""

    def __init__(self, path):
        self.path = path

    def load(self):
        pass

    def keeper(self, target):
        return FileKeeper(self, target)

    def read(self, expression):
        return self.path

    def close(self):
        pass


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("", "has no mdsbench_scr_path"),
        ("{archive}", "is not marked"),
        ("{marked};{archive}", "not one plain, local folder"),
        ("{marked}/~t", "not one plain, local folder"),
        ("/x::{marked}", "not one plain, local folder"),
        ("marked", "not one plain, local folder"),
    ],
)
def test_a_path_that_could_lead_elsewhere_is_refused_before_any_change(path, reason):
    archive, marked = Path("archive").resolve(), folders.prepare(Path("marked"))
    archive.mkdir()
    for folder in (archive, marked):
        (folder / DATA).write_text("precious")
    before, engine = contents("."), Offering(path.format(archive=archive, marked=marked))
    for probe in (shot.look, shot.remove):
        with pytest.raises(MdsbenchError, match=reason):
            probe(Target("127.0.0.1:1"), "R1", engine)
    assert contents(".") == before


def test_a_writer_opens_no_other_tree_or_shot():
    for tree, number in [("mdsbench", 1), ("lab", 1), ("mdsbench_scr", -1)]:
        with pytest.raises(MdsbenchError, match="writes only to mdsbench_scr"):
            WritingSession.open(None, tree, number)


@pytest.mark.parametrize("key", ["allow_writes = true", 'scratch = "x"', "scratch_mb = 1e6"])
def test_no_plan_file_can_allow_or_aim_writes(key):
    Path("plan.toml").write_text(f"writers = 1\n{key}")
    with pytest.raises(MdsbenchError, match="a plan may come from anyone"):
        mdsbench.load_plan("plan.toml")


def test_a_site_needs_the_flag_and_is_told_the_bytes_before_any_contact():
    options = {"server": "127.0.0.1:1", "mode": "thin", "rounds": 3, "scratch_mb": 100} | ALONE
    done = cli("run", *flags(**options))
    assert done.returncode == 2
    assert "--allow-writes" in done.stderr
    assert "writes at most 300 MB, of which at most 100 MB is on the disk at once" in words(
        done.stderr
    )


def test_a_site_is_written_to_only_in_its_scratch_folder(writing_engine):
    Path("scratch").mkdir()
    with served("--trees=trees", "--scratch=scratch", engine=writing_engine) as server:
        before = contents(".")
        # This is as if a run had been killed, and someone had then linked its file to another tree.
        Path("scratch", DATA).symlink_to(Path("trees/mdsbench_001.datafile").resolve())
        summary = write(
            engine=writing_engine,
            testbed="site",
            server=server,
            allow_writes=True,
            connect_rate=1000,
            samples=None,
            workload=None,
            signals="SMALL",
            tree="mdsbench",
            shots="1-2",
            clients="0,1",
            writers=1,
            write_every="20ms",
            duration=2.5,  # The writer must connect before the readers are done.
        )
        assert contents(".") == before
    assert [row.figures.reason for row in summary.rows] == [None, None]
    assert all(row.writes.writes for row in summary.rows)
    assert summary.rows[1].figures.reads


def test_a_server_with_only_a_default_path_gets_no_write(mdsplus):
    marked = folders.prepare(Path("marked"))
    with (
        served(engine="mdsplus", default_tree_path=str(marked)) as server,
        pytest.raises(MdsbenchError, match=f"has no {SCRATCH_VARIABLE}"),
    ):
        write(engine="mdsplus", testbed="site", server=server, allow_writes=True, **ALONE)
    assert [path.name for path in marked.iterdir()] == [SCRATCH_MARK]


def test_writers_stop_at_the_cap_and_at_half_the_free_space(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_KEEP", str(Path("kept").resolve()))
    capped, hopeless = write(**ALONE, scratch_mb=0.2, write_samples="2000,50000", duration=30).rows
    assert "needs more than --scratch-mb 0.2" in capped.record.failure
    assert 100_000 < 8000 * len(Path("kept").read_text().splitlines()) <= 200_000
    assert "over --scratch-mb 0.2" in hopeless.record.skipped
    monkeypatch.setenv("STAND_IN_FREE", "100000")
    [row] = write(**ALONE).rows
    assert "MB free, and a round needs more" in row.record.failure


def test_the_next_run_removes_the_shot_of_one_that_was_killed(writing_engine):
    options = flags(**QUICK | ALONE, engine=writing_engine, write_every="10ms", duration=30)
    with background("run", *options) as running:
        [data] = wait_until(lambda: list(folders.usual_folder().glob(f"*/{DATA}")))
        folders.sweep(folders.usual_folder())
        wait_until(lambda: data.stat().st_size > 20_000)  # The folder of a live run stays.
        running.process.send_signal(signal.SIGKILL)
        wait_until(lambda: not running.processes())
    assert data.exists()
    write(write_samples=None)
    assert [path.name for path in folders.usual_folder().iterdir()] == [SCRATCH_MARK]


def test_a_sweep_follows_no_link_and_removes_no_stranger():
    parent, elsewhere = folders.prepare(Path("scratch")), Path("elsewhere").resolve()
    (parent / "mdsbench-run-dead").mkdir()
    elsewhere.mkdir()
    (parent / "mdsbench-run-link").symlink_to(elsewhere)
    for path in (elsewhere / DATA, parent / "mdsbench-run-dead/notes.txt"):
        path.write_text("precious")
    before = contents(".")
    (parent / "mdsbench-run-dead" / DATA).write_text("scratch")
    folders.sweep(parent)
    assert contents(".") == before


def at_a_site(server, engine, **options):
    site = {"testbed": "site", "server": server, "connect_rate": 1000, "write_every": "10ms"}
    options = QUICK | ALONE | site | {"workload": None, "samples": None} | options
    return ["run", "--allow-writes", *flags(**options, engine=engine)]


def test_a_second_run_leaves_a_sites_folder_alone_until_the_first_is_killed(writing_engine):
    scratch = Path('josé\'s "folder"')
    with (
        served(f"--scratch={scratch}", engine=writing_engine) as server,
        background(*at_a_site(server, writing_engine, duration=60)) as first,
    ):
        wait_until((scratch / DATA).exists)
        with served(f"--scratch={scratch}", engine=writing_engine) as other_server:
            second = cli(*at_a_site(other_server, writing_engine))
        assert (second.returncode, "another run" in second.stderr) == (2, True)
        size = (scratch / DATA).stat().st_size
        wait_until(lambda: (scratch / DATA).stat().st_size > size)
        first.process.kill()
        wait_until(lambda: not first.processes())
        assert (scratch / DATA).exists()
        assert cli(*at_a_site(server, writing_engine)).returncode == 0
        assert [path.name for path in scratch.iterdir()] == [SCRATCH_MARK]


def test_a_claim_whose_lock_outlives_its_run_is_taken_over(monkeypatch):
    monkeypatch.setattr(claim, "SILENCE_SECONDS", 0.1)
    folder, target = folders.prepare(Path("marked")), Target("127.0.0.1:1")
    engine = Offering(str(folder))
    (folder / DATA).write_text("of the new run")
    with (folder / folders.CLAIM_FILE).open("w") as left:
        print("Rold 1 elsewhere", file=left, flush=True)
        fcntl.flock(left, fcntl.LOCK_EX)
        new = claim.Claim(engine, target, "Rnew")
        assert new.take(str(folder))
    try:
        with pytest.raises(MdsbenchError, match="another run"):
            shot.remove(target, "Rold", engine)
    finally:
        new.release()
    assert sorted(path.name for path in folder.iterdir()) == sorted([SCRATCH_MARK, DATA])


def test_the_cache_may_have_any_name(writing_engine, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path('josé\'s "日本" x').resolve()))
    rows = write(engine=writing_engine, **ALONE, write_mode="thin,distributed").rows
    assert [row.figures.reason for row in rows] == [None, None]
