"""A user's file is replaced only by something that was measured."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import mdsbench
from mdsbench.runner.saving import save_result, saving_to
from tests.support import background, cli, flags, wait_until
from tests.synthetic import run_at

GOOD = Path("good.json")
QUICK = {"testbed": "loopback", "workload": "small", "mode": "thin"}
RUN = ["run", *flags(**QUICK)]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    path = tmp_path_factory.mktemp("measured") / GOOD
    assert cli(*RUN, "--output", path).returncode == 0
    return path.read_bytes()


@pytest.fixture
def good(measured):
    GOOD.write_bytes(measured)
    return measured


def run_in_vain(output):
    """A run that finds only once it has started that its case does not fit."""
    return cli(*RUN, "--clients=10000", "--output", output, prefix=["prlimit", "--nofile=512"])


def test_a_run_that_measures_nothing_fails_and_replaces_no_result(good):
    done = run_in_vain(GOOD)
    assert (done.returncode, GOOD.read_bytes()) == (1, good)
    assert "good.json stays as it was" in done.stderr and "Saved to" not in done.stderr
    assert "Saved to new.json" in run_in_vain("new.json").stderr
    assert cli("show", "new.json").returncode == 1
    assert cli("compare", GOOD, "new.json").returncode == 2
    assert cli("report", GOOD).returncode == 0
    page = Path("good.html").read_bytes()
    assert cli("report", "new.json", "--output", "good.html").returncode == 2
    assert Path("good.html").read_bytes() == page


def test_a_result_whose_rounds_all_failed_replaces_nothing(good):
    result = mdsbench.load_result(GOOD)
    result.cases[0].rounds[0].failure = "no read gave a value"
    with saving_to(GOOD, None, print) as save:
        save(result)
    assert GOOD.read_bytes() == good


def test_mode_owner_and_link_are_kept_and_a_read_only_file_is_refused(good):
    cli("report", GOOD)
    Path("link.json").symlink_to(GOOD)
    for file, command in [
        (GOOD, [*RUN, "--output=link.json"]),
        (Path("good.html"), ["report", GOOD]),
    ]:
        owner = (os.getuid() or 1234, os.getgid() or 1234)
        os.chown(file, *owner)
        file.chmod(0o440)
        before = file.stat()
        assert "is read-only" in cli(*command).stderr
        assert file.stat().st_mtime_ns == before.st_mtime_ns
        file.chmod(0o640)
        assert cli(*command).returncode == 0
        after = file.stat()
        assert after.st_mtime_ns != before.st_mtime_ns
        assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (0o640, *owner)
    assert sorted(each.name for each in Path().iterdir()) == ["good.html", "good.json", "link.json"]


def test_a_second_writer_is_refused_until_the_first_is_killed():
    Path("link.json").symlink_to(GOOD)
    with background("run", *flags(**QUICK, duration=60), "--output", GOOD) as first:
        assert any("Measuring" in line for line in first.process.stderr)
        for extra in ([], ["--dry-run"]):
            second = cli(*RUN, "--output=link.json", *extra)
            assert (second.returncode, "another mdsbench" in second.stderr) == (2, True)
        first.process.kill()
        wait_until(lambda: not first.processes())
    assert cli(*RUN, "--output", GOOD).returncode == 0
    assert not list(Path().glob(".*"))


def test_a_resumed_run_replaces_only_itself(good):
    earlier = mdsbench.load_result(GOOD)
    earlier.finished, earlier.started = False, "2020-01-01T00:00:00+00:00"
    save_result(earlier, Path("a.json"))
    done = cli("run", "--resume=a.json", "--output", GOOD)
    assert (done.returncode, "another run" in done.stderr, GOOD.read_bytes()) == (2, True, good)
    shutil.copy("a.json", "copy.json")
    assert cli("run", "--resume=a.json", "--output=copy.json").returncode == 0


def test_a_huge_file_is_refused_from_its_first_bytes():
    with GOOD.open("wb") as file:
        file.truncate(3 * 10**9)
    done = cli(*RUN, "--output", GOOD, prefix=["prlimit", f"--as={2 * 10**9}"])
    assert (done.returncode, "is not an mdsbench result" in done.stderr) == (2, True)


def test_the_link_to_the_latest_night_is_no_place_for_another_run():
    Path("nights/test_raw").mkdir(parents=True)
    save_result(run_at(1), night := Path("nights/test_raw/20260101T000000Z.json"))
    Path("nights/test_raw.json").symlink_to("test_raw/20260101T000000Z.json")
    before = night.read_bytes()
    done = cli("run", *flags(workload="small", testbed="loopback", output="nights/test_raw.json"))
    assert (done.returncode, night.read_bytes()) == (2, before)
    assert "latest night" in done.stderr
