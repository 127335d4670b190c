"""Finding the trees of an archive, and refusing what cannot be served."""

import os
from pathlib import Path

import pytest

import mdsbench
from mdsbench.builtin.layout import fill_in
from mdsbench.errors import MdsbenchError
from mdsbench.workloads.archive import search
from mdsbench.workloads.archive.search import find_archive

pytestmark = pytest.mark.no_server

SHOTS = [98765, 190099, 190100, 201234]


def shelve(root, folder_of, shots=SHOTS, trees=("main", "sub2")):
    """Empty tree files, which are all that a search looks at. Returns the folder of each."""
    places = {(tree, shot): root / folder_of(tree, shot) for tree in trees for shot in shots}
    for (tree, shot), folder in places.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{tree}_{shot:03d}.tree").touch()
    return places


def leads_to(archive, tree, shot):
    return {Path(fill_in(term, tree, shot)) for term in archive.tree_path.split(";")}


@pytest.mark.parametrize(
    ("folder_of", "expected"),
    [
        (lambda tree, shot: ".", ""),
        (lambda tree, shot: tree, "/~t"),
        (lambda tree, shot: f"{tree}/{shot // 10000:02}/{shot // 100 % 100:02}", "/~t/~f~e/~d~c"),
        (lambda tree, shot: f"disk0/{shot:07}/{tree}", "/disk0/~g~f~e~d~c~b~a/~t"),
        (lambda tree, shot: f"shots{shot // 1000:03}000", "/shots~f~e~d000"),
        (lambda tree, shot: f"{2020 + shot % 7}/{tree.upper()}", None),
        (lambda tree, shot: f"{shot}", None),
    ],
)
def test_a_layout_becomes_a_tree_path_that_leads_to_every_shot(tmp_path, folder_of, expected):
    places = shelve(tmp_path, folder_of)
    archive = find_archive(str(tmp_path), ["main"], SHOTS)
    assert all(folder in leads_to(archive, *key) for key, folder in places.items())
    assert expected is None or archive.tree_path == f"{tmp_path}{expected}"
    assert (archive.trees, archive.folders, archive.notes) == ({"main", "sub2"}, [tmp_path], [])


@pytest.mark.parametrize("layout", ["", "/~f~e/~t"])
def test_the_folders_that_links_lead_to_are_protected_too(tmp_path, layout):
    root = tmp_path / "root"
    shelve(tmp_path / "disk", lambda tree, shot: tree, [190099])
    shelve(root, lambda tree, shot: f"20/{tree}", [201234])
    (root / "19").symlink_to(tmp_path / "disk")
    (root / "up").symlink_to(tmp_path)
    (tmp_path / "bulk").mkdir()
    (root / "20/main/main_201234.datafile").symlink_to(tmp_path / "bulk/data")
    archive = find_archive(f"{root}{layout}", ["main"], SHOTS)
    assert archive.tree_path == f"{root}/~f~e/~t"
    for folder in ("root", "bulk", "disk/main", "disk/sub2"):
        assert any((tmp_path / folder).is_relative_to(each) for each in archive.folders)
    assert tmp_path not in archive.folders


def test_a_search_has_a_limit_and_goes_first_where_the_shots_should_be(tmp_path, monkeypatch):
    shelve(tmp_path, lambda tree, shot: f"{shot // 100}", range(100_000, 103_000, 100))
    monkeypatch.setattr(search, "MOST_NAMES", 40)
    archive = find_archive(str(tmp_path), ["main"], [102_900])
    assert tmp_path / "1029" in leads_to(archive, "main", 102_900)
    assert "stopped after 40 names" in archive.notes[0]
    with pytest.raises(MdsbenchError, match="Give the layout"):
        find_archive(str(tmp_path), ["main"], range(100_000, 103_000, 100))


def test_what_is_doubtful_or_absent_is_named(tmp_path):
    for copy in ("new", "old", ".snapshot"):
        shelve(tmp_path / copy, lambda tree, shot: ".", [5], ["main"])
    [note] = find_archive(str(tmp_path), ["main"], [5]).notes
    assert f"main 5 in {tmp_path}/new and {tmp_path}/old." in note
    with pytest.raises(MdsbenchError, match="has none of these shots of main"):
        find_archive(str(tmp_path), ["main"], [6])
    with pytest.raises(MdsbenchError, match=r"has no tree mian\. It has main"):
        find_archive(str(tmp_path), ["mian"], [5])
    shelve(tmp_path / "a;b", lambda tree, shot: ".", [6], ["main"])
    with pytest.raises(MdsbenchError, match="a tree path cannot hold"):
        find_archive(str(tmp_path), ["main"], [6])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"server": "mds1"}, "cannot go with --server"),
        ({"tree_path": "mds1::"}, "cannot go with --tree-path"),
        ({"testbed": "cluster"}, "only the lab"),
        ({"archive": "nowhere/~t"}, "nowhere is no folder"),
        ({"archive": os.devnull}, "is no folder"),
        ({"archive": "/"}, "all of /"),
        ({"archive": "mds1::/data"}, "names a server"),
        ({"archive": " ; "}, "give the folder"),
        ({"archive": "a\x1b[2Jb"}, "cannot hold"),
        ({"scratch": "inside", "writers": 1}, "--scratch lies in the archive"),
    ],
)
def test_what_cannot_be_served_is_refused_at_once(options, words):
    usual = {"archive": ".", "signals": "A", "shots": "1", "tree": "main"}
    with pytest.raises(MdsbenchError, match=words):
        mdsbench.load_plan(**usual | options)
