from pathlib import Path

import pytest

from mdsbench import MdsbenchError, load_plan
from mdsbench.inputs.hosts import expand_hosts, read_hosts

pytestmark = pytest.mark.no_server


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("a, b,a", ["a", "b"]),
        ("node[08-10,15],me@big", ["node08", "node09", "node10", "node15", "me@big"]),
        ("192.0.2.1,3com", ["192.0.2.1", "3com"]),
        ("r[1-2]n[1-2]", ["r1n1", "r1n2", "r2n1", "r2n2"]),
    ],
)
def test_lists_and_ranges(text, hosts):
    assert expand_hosts(text) == hosts


def test_a_host_file_as_mpi_users_have_it():
    Path("hosts").write_text("# rack 1\nn1 slots=4\n\nn[2-3]  # new\n", "utf-8-sig", newline="\r\n")
    assert expand_hosts("hosts") == ["n1", "n2", "n3"]


@pytest.mark.parametrize(
    "text",
    [
        "node01 4\nnode02 4\n",
        "node01\t16\nnode02\n",
        "node01 node02",
        "node01,\nnode02,\n",
        "host,cores\nnode01,16\nnode02,16\n",
        '"Rack";"Host name";"Note"\n1;"node01";"old; slow"\n;;\n2;node02;\n',
        "host,cores\nnode01,16\nnode02,16\nTotal,32\n",
        "Our cluster,\n,\nrack,host\na,node01\nb,node02\n",
        'host,note\nnode01,"two\nlines"\nnode02,\n',
        "node01 #N/A since rack2 moved\nnode02\n",
        "Hosts:\nnode01\nnode02\n",
        "PARTITION NODES  STATE NODELIST\nbatch     2      idle  node[01,02]\n",
    ],
)
def test_counts_and_headings_are_not_hosts(text):
    Path("hosts").write_text(text)
    assert expand_hosts("hosts") == ["node01", "node02"]


@pytest.mark.parametrize("text", ["client\nserver", "client server", "client, server\nclient"])
def test_names_need_no_number(text):
    Path("hosts").write_text(text)
    assert expand_hosts("hosts") == ["client", "server"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node01,16\nnode02,16", "'16' is a number"),
        ("node01,02,03", "'02' is a number"),
        ("node01 16 64GB", "'16' is a number"),
        ("box,cores\nnode01,many", "'cores' is a heading"),
        ("node01 idle\nnode02 idle", "'idle' stands beside several hosts"),
        ("Our cluster\nnode01\nnode02", "looks like a title"),
        ("host,cores\nnode01 spare,4", "not one host"),
        ("192.0.2.1 node01", "two hosts"),
        ("rack,host\n1,a,node01", "3 cells under a header of 2"),
    ],
)
def test_a_file_with_other_text_is_refused(text, cause):
    Path("hosts").write_text(text)
    with pytest.raises(MdsbenchError, match=rf"hosts, line \d: .*{cause}"):
        expand_hosts("hosts")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hosts": "-oProxyCommand=x"}, "not a host name"),
        ({"hosts": "node01,02"}, "'02' is a number"),
        ({"hosts": "n[3-1]"}, "not a range"),
        ({"hosts": "n[1-999999999]"}, "more than 1024"),
        ({"hosts": "slurm"}, "needs an allocation"),
        ({"hosts": "./absent"}, "cannot read"),
        ({"hosts": "a"}, "--hosts needs --server"),
        ({"launcher": "ssh"}, "where the host's name goes"),
        ({"server": "host:port"}, "Give the port's number"),
    ],
)
def test_bad_hosts_are_refused_before_any_is_contacted(options, message, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    with pytest.raises(MdsbenchError, match=message):
        load_plan(**options)


@pytest.mark.parametrize(
    "text",
    [
        "# by the scheduler\nnode01:1\nnode02:4#big\n",
        "node01:2 ifhn=192.0.2.1\nnode02:2 binding=user:0,1\n",
        "node01:4:ifhn=node01-ib\nnode02\n",
        "node01 slots=4 max_slots=8\nnode02 slots = 2 max-slots=2\n",
        "node01\nnode01\nnode02\nnode02\n",
        "node01 np=16 gpus=1 bigmem\nnode02:ppn=4\n",
        "node01 4 node02 16\n",
        "4*node01 16*node02\n",
        "node01 4 all.q@node01 UNDEFINED\nnode02 2 all.q@node02 0,0:0,1\n",
        "node01 4 long@node01.example.org <NULL>\nnode02 1 long@node02.example.org\n",
        "\x1b[32mnode01\x1b[0m\nnode02\xa0\n",
    ],
)
def test_host_files_of_schedulers(text):
    Path("hosts").write_text(text)
    assert expand_hosts("hosts") == ["node01", "node02"]


@pytest.mark.parametrize("text", ["rank 0=node01 slot=1", "node01\n^node02", "node01:x", "fe80::1"])
def test_lines_that_mean_something_else_are_refused(text):
    Path("hosts").write_text(text)
    with pytest.raises(MdsbenchError, match="not a host name"):
        expand_hosts("hosts")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("rack,host\na,node01\nb,\n", "line 3: ignored a row with no host"),
        ("rack,host\na,node01\nb,NaN\n", "line 3: ignored a row with no host"),
        ("host,cores\nnode01,4\nTotal,4\n", "line 3: ignored the row 'Total,4'"),
        ("node01\nnode01\n", "1 of 2 names were dropped"),
        ("node01 port=2222\n", "line 1: ignored 'port=2222'"),
    ],
)
def test_what_is_dropped_has_a_note(text, note):
    Path("hosts").write_text(text)
    listed = read_hosts("hosts")
    assert listed.hosts == ["node01"]
    assert note in listed.notes[0]
