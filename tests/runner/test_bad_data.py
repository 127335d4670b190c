"""Shots that kill, connections that drop, and passes that are shared, repeated or interrupted."""

import getpass
import itertools
import re
import signal
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

import mdsbench
from mdsbench.clients import failures
from mdsbench.runner.run import Observer
from tests.engines.test_interoperability import listen
from tests.support import background, cli, flags, wait_until, words
from tests.workloads.test_own_data import write_shots

SIGNALS, SHOTS = "WAVE,IMAGE,LABEL,COUNT", 9


class Proxy:
    """Stands before a server, counts what passes, and lets `fate` drop or stall a request."""

    def __init__(self, server, fate=lambda request: None, cap=1000):
        self.server, self.fate, self.cap = server, fate, cap
        self.connections = self.round_trips = self.open = 0
        self.closing = threading.Event()

    @contextmanager
    def running(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            try:
                yield f"127.0.0.1:{listener.getsockname()[1]}"
            finally:
                self.closing.set()

    def _accept(self, listener):
        with suppress(OSError):
            for _ in range(500):
                near = listener.accept()[0]
                self.connections += 1
                if self.open >= self.cap:
                    near.close()
                    continue
                self.open += 1
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        far, asking = socket.create_connection(self.server.split(":")), threading.Event()
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._answer, args=[far, near, asking], daemon=True).start()
        with suppress(OSError):
            while request := near.recv(65536):
                if (fate := self.fate(request)) == "hang":
                    self.closing.wait(60)
                if fate:
                    break
                asking.set()
                far.sendall(request)
        self.open -= 1
        for end in (near, far):
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _answer(self, far, near, asking):
        with suppress(OSError):
            while answer := far.recv(65536):
                self.round_trips += asking.is_set()
                asking.clear()
                near.sendall(answer)


@pytest.fixture
def server(serve, tmp_path):
    return serve(write_shots(tmp_path / "own"))


def options(server, **others):
    own = {"tree": "own", "signals": SIGNALS, "shots": "10-19", "mode": "thin", "rounds": 2}
    return {"server": server, "engine": "builtin", "connect_rate": 1000, **own, **others}


def run(server, observer=None, **others):
    return mdsbench.run(mdsbench.load_plan(**options(server, **others)), observer=observer)


def reads(result):
    return [each.tally.window_reads for record in result.cases for each in record.rounds]


def opens(request, *shots):
    return any(f'"own",{shot},'.encode() in request for shot in shots)


@pytest.mark.parametrize(
    ("fate", "bad", "clients"), [("drop", [15], 1), ("drop", [10, 11, 12], 3), ("hang", [19], 2)]
)
def test_a_shot_that_kills_is_named_and_the_rest_is_measured(server, fate, bad, clients):
    with Proxy(server, lambda request: opens(request, *bad) and fate).running() as address:
        result = run(address, mode="thin,getmany", clients=clients, timeout=2)
    assert sorted(result.bad_shots) == bad
    assert reads(result) == [4 * (SHOTS - len(bad))] * 4
    assert not any(each.tally.errors for record in result.cases for each in record.rounds)


def test_a_shot_that_kills_only_one_mode_is_left_out_of_every_mode(server):
    shots = [b"none"]

    def fate(request):
        shots.extend(re.findall(rb'"own",(\d+),', request))
        return b"GetManyExecute" in request and shots[-1] in (b"14", b"15", b"16") and "drop"

    with Proxy(server, fate).running() as address:
        result = run(address, mode="thin,getmany")
    assert sorted(result.bad_shots) == [14, 15, 16]
    assert reads(result) == [4 * (SHOTS - 3)] * 4


@pytest.mark.parametrize("when", ["after another shot", "on leaving it"])
def test_damage_that_shows_only_beside_another_shot_is_blamed_on_its_own(server, when):
    opened = threading.local()  # Each connection has a thread.

    def fate(request):
        if not (found := re.search(rb'"own",(\d+),', request)):
            return None
        last, opened.shot = getattr(opened, "shot", None), int(found[1])
        return last == 15 if when == "on leaving it" else last and opened.shot == 15

    with Proxy(server, fate).running() as address:
        result = run(address)
    assert list(result.bad_shots) == [15]
    assert reads(result) == [4 * (SHOTS - 1)] * 2


def test_a_signal_that_kills_in_every_shot_fails_its_case_and_blames_no_shot(server):
    killed = []

    def fate(request):
        return b"LABEL" in request and not killed.append(request)

    with Proxy(server, fate).running() as address:
        result = run(address)
    assert "no other shot could be read in its place" in result.cases[0].failure
    assert not result.bad_shots
    assert len(killed) <= 5


def doctor_says(server, fate):
    with Proxy(server, fate).running() as address:
        own = ["--tree=own", "--signals=WAVE", "--shots=10-19", "--mode=thin", "--engine=builtin"]
        done = cli("doctor", "--server", address, *own)
    return done.returncode, words(done.stdout)


def test_doctor_names_a_bad_shot(server):
    status, said = doctor_says(server, lambda request: opens(request, 15))
    assert (status, "cannot read shot 15 (" in said) == (1, True)


@pytest.mark.parametrize("shot", [10, 15, 19])
def test_doctor_names_the_shot_that_kills_at_the_next_open(server, shot):
    connection = threading.local()  # The proxy has a thread for each.

    def fate(request):
        is_doomed = getattr(connection, "is_doomed", False)
        connection.is_doomed = is_doomed or opens(request, shot)
        return is_doomed and opens(request, *range(10, 20))

    status, said = doctor_says(server, fate)
    assert (status, f"cannot read shot {shot} (" in said) == (1, True)


def test_a_damaged_tree_file_costs_only_its_own_shot(mdsplus, host, tmp_path):
    folder = write_shots(tmp_path / "own")
    structure = folder / "own_015.tree"
    structure.write_bytes(structure.read_bytes()[:100] + b"\xff" * 3000)
    server = listen(host, mdsplus, folder, {"default_tree_path": str(folder)})
    modes = {"mode": "thin,getmany,distributed,local", "local_path": folder}
    result = run(server, engine="mdsplus", rounds=1, timeout=5, **modes)
    assert list(result.bad_shots) == [15]
    assert reads(result) == [4 * (SHOTS - 1)] * 4


@pytest.mark.parametrize("mode", ["thin", "distributed"])
def test_a_dropped_connection_is_one_failed_read_and_no_disagreement(server, mode, request):
    engine = request.getfixturevalue("mdsplus").name if mode == "distributed" else "builtin"
    countdown = []

    class DropInTheLastPass(Observer):
        def progress(self, result, done, total, upcoming):
            countdown[:] = ["drop"] + [None] * 25 if done == total - 1 else []

    with Proxy(server, lambda request: countdown and countdown.pop()).running() as address:
        result = run(address, DropInTheLastPass(), mode=mode, engine=engine)
    [row] = mdsbench.summarize(result).rows
    assert (row.figures.status, row.figures.errors, result.bad_shots) == ("ok", 1, {})
    assert reads(result) == [4 * SHOTS] * 2
    assert "disagree" not in row.columns["remarks"]


def test_a_connection_limit_is_named_with_its_size(server):
    with Proxy(server, cap=3).running() as address:
        few, many = run(address, clients="2,5", connect_rate=10, rounds=1).cases
    assert few.failure is None
    assert "3 of 5 clients connected and the next was dropped" in many.failure


def test_a_login_that_mdsplus_gives_up_on_is_no_connection_limit(server, mdsplus):
    user = getpass.getuser().encode()
    proxy = Proxy(server, lambda request: proxy.open > 3 and user in request and "hang")
    with proxy.running() as address:
        [many] = run(address, clients=4, connect_rate=10, rounds=1, engine=mdsplus.name).cases
    assert "MDSplus gave up on its login after 10 s" in many.failure


@pytest.mark.parametrize(("patience_s", "kind"), [(0, "timeout"), (60, "refused")])
def test_a_failed_login_is_sorted_by_how_long_it_took(patience_s, kind):
    with (
        socket.socket() as closed,
        pytest.raises(OSError) as caught,
        failures.telling_late_from_refused(patience_s),
    ):
        closed.bind(("127.0.0.1", 0))
        socket.create_connection(closed.getsockname())
    assert failures.kind_of(caught.value) == kind


@pytest.mark.parametrize(
    "case",
    [
        {"signals": "WAVE" + " " * 3000 + "+ 0"},
        {"mode": "getmany", "batch": 3},
        {"habit": "reconnect"},
        {"clients": 3, "workers": "thread"},
    ],
)
def test_round_trips_and_connections_are_those_on_the_wire(server, case, monkeypatch):
    # The look at the slow signals follows the last pass, and is no part of it.
    monkeypatch.setattr("mdsbench.runner.runner.look_at_slow_signals", lambda *_: None)
    proxy = Proxy(server)

    class CountTheLastPass(Observer):
        def progress(self, result, done, total, upcoming):
            proxy.connections = proxy.round_trips = 0

    with proxy.running() as address:
        tally = run(address, CountTheLastPass(), rounds=1, **case).cases[0].rounds[0].tally
    assert tally.connections == proxy.connections > 0
    assert tally.round_trips == proxy.round_trips


def test_the_steps_of_a_pass_add_up_and_our_waits_are_in_no_rate(server):
    [measured] = (
        run(server, habit="reconnect", connect_rate=3, shots="10", rounds=1).cases[0].rounds
    )
    [host], tally = measured.hosts, measured.tally
    assert tally.held_s > 0
    assert host.window_s == pytest.approx(sum(step.seconds for step in tally.steps.values()))
    assert host.window_s < tally.wall_s - tally.held_s


def test_more_clients_than_shots_all_read(server):
    result = run(server, shots="10,11", clients="1,5", rounds=1)
    assert reads(result) == [4 * 2, 4 * 5]
    assert len(result.cases[1].rounds[0].tally.reads_by_client) == 5
    assert not mdsbench.summarize(result).failed


def test_a_duration_repeats_a_pass_and_checks_the_repeats(server):
    [measured] = run(server, shots="10", duration=0.5, rounds=1).cases[0].rounds
    assert measured.tally.wall_s >= 0.45
    assert measured.tally.window_reads > 4
    assert [entry.reads for entry in measured.tally.ledger.signals.values()] == [1] * 4
    assert not measured.tally.errors


def test_a_value_that_changes_between_repeats_is_an_error(server, tmp_path):
    other, count = write_shots(tmp_path / "other", changed=10), itertools.count()

    def swap(request):
        if opens(request, 11) and next(count) == 4:
            for path in other.glob("own_010.*"):
                path.replace(tmp_path / "own" / path.name)

    with Proxy(server, swap).running() as address:
        [measured] = (
            run(address, shots="10,11", habit="reconnect", duration=2, rounds=1).cases[0].rounds
        )
    assert "shot 10" in measured.tally.errors["changed value"].example


def test_an_interrupted_pass_keeps_its_finished_shots(server):
    seen = []
    with Proxy(server, lambda request: seen.append(opens(request, 14))).running() as address:
        arguments = flags(**options(address, samples=None, duration=None, rate=10))
        with background("run", *arguments, "--output=r.json") as running:
            wait_until(lambda: any(seen))
            running.process.send_signal(signal.SIGINT)
            assert running.finish()[0] == 130
    kept = mdsbench.load_result("r.json").cases[0].unfinished
    assert kept.shots_left[0] >= 12
    assert kept.tally.window_reads == 4 * len({*range(10, kept.shots_left[0])} - {13})


def test_rounds_from_another_environment_are_never_pooled(server, monkeypatch):
    earlier = run(server)
    earlier.cases[0].rounds.pop()
    monkeypatch.setenv("TCP_WINDOW_SIZE", "65536")
    with pytest.raises(mdsbench.MdsbenchError, match="TCP_WINDOW_SIZE have changed"):
        mdsbench.run(earlier.plan, earlier=earlier)
