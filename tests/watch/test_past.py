"""`watch LOG`."""

import gzip
import json
import time

import pytest

from tests.support import cli, words
from tests.watch.staged import log_line

pytestmark = pytest.mark.no_server
NOON = time.mktime((2026, 3, 2, 12, 0, 0, 0, 0, -1))


def story(*files):
    return json.loads(cli("watch", *files, "--format", "json").stdout)


def logins(answer):
    return {(each["user"], each["host"]): each["logins"] for each in answer["clients"]}


def test_the_forms_of_every_release_are_read(tmp_path):
    log = tmp_path / "access"
    log.write_bytes(
        b"Mon Mar  2 12:00:00 2026 (0) (pid 5) Connection received from ann@a [192.0.2.1]\r\n"
        b"Mon Mar  2 12:00:01 2026 (0) (pid 5) Connection disconnected from ann@a [192.0.2.1]\r\n"
        b"Mon Mar  2 12:00:02 2026 (0) (pid 16) Connection received from bob@192.0.2.2\r\n"
        b"what a client printed \xff"
        b"Mon Mar  2 12:00:03 2026 (pid 17) Connection received from b@b@192.0.2.2 [192.0.2.2]\n"
        b"Mon Mar  2 12:00:04 2026 (0) (pid 18) Connection received from eve@0.0.0.0 [0.0.0.0]\r\n"
        b"Mon Mar  2 12:00:05 2026 (0) (pid 19) Connection rece"
    )
    answer = story(log)
    assert logins(answer) == {
        ("ann", "a"): 1,
        ("bob", "192.0.2.2"): 1,
        ("b@b", "192.0.2.2"): 1,
        ("eve", "?"): 1,
    }
    assert answer["seconds"] == 5
    assert {each["mb_s"] for each in answer["clients"]} == {None}


def test_a_storm_of_one_minute_is_found_among_months_in_rotated_logs(tmp_path):
    calm = [log_line("calm", at=NOON + 3600 * hour) for hour in range(3000)]
    storm = [log_line("storm", at=NOON + 3600 * 999 + n / 10) for n in range(500)]
    (tmp_path / "access.1.gz").write_bytes(gzip.compress("".join(calm[:1000] + storm).encode()))
    (tmp_path / "access").write_text("".join(calm[1000:]))
    answer = story(tmp_path / "access", tmp_path / "access.1.gz")
    assert logins(answer) == {("calm", "localhost"): 3000, ("storm", "localhost"): 500}
    assert story(tmp_path) == story(tmp_path / "access*") == answer
    when = time.localtime(NOON + 3600 * 999)
    (finding,) = answer["findings"]
    assert (finding["code"], finding["user"]) == ("login-storm", "storm")
    assert f"500 times in one minute, at {time.strftime('%F %R', when)}" in finding["claim"]


def test_a_log_and_its_copy_are_not_both_counted(tmp_path):
    (tmp_path / "access").write_text(log_line("ann", at=NOON))
    (tmp_path / "access.gz").write_bytes(gzip.compress(log_line("ann", at=NOON).encode()))
    done = cli("watch", tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "are the same log" in words(done.stderr)


def test_what_is_saved_is_charted_and_replaces_only_its_own_kind(tmp_path):
    log, saved = tmp_path / "access", tmp_path / "past.json"
    log.write_text("".join(log_line("<i>$x$", at=NOON + 7 * n) for n in range(100)))
    assert cli("watch", log, "--output", saved).returncode == 0
    assert cli("report", saved).returncode == 0
    page = saved.with_suffix(".html").read_text()
    assert "Logins a second" in page and "<svg" in page and "<i>" not in page
    assert "is not a saved watch" in words(cli("watch", log, "--output", log).stderr)
    assert "is a saved watch" in words(cli("compare", saved, saved).stderr)
    saved.write_bytes(saved.read_bytes()[:-20])
    assert "not a whole saved watch" in words(cli("show", saved).stderr)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("errors", b"Connected: ann\n", "holds no login"),
        ("access.gz", gzip.compress(log_line("ann").encode() * 99)[:-20], "cannot read"),
        ("absent", None, "No such file"),
    ],
    ids=["another log", "cut short", "absent"],
)
def test_what_is_no_log_is_refused(tmp_path, name, content, said):
    if content:
        (tmp_path / name).write_bytes(content)
    done = cli("watch", tmp_path / name)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in words(done.stderr)
