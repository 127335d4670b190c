"""Fuzzes one parser with atheris: `fuzz.py TARGET [SECONDS]`. Only our own errors may come out.

For AddressSanitizer, and so that coverage of the C decoder guides the search, build it with
`CC=clang CFLAGS=-fsanitize=address,fuzzer-no-link pip install -e .`. Then run with
`PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0`, and atheris's asan_with_fuzzer.so in LD_PRELOAD.
"""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["mdsbench"]):
    from mdsbench.analysis.programs.diagnosis import diagnose
    from mdsbench.analysis.programs.users import diagnose_users
    from mdsbench.analysis.questions.question import question_in
    from mdsbench.analysis.summary import summarize
    from mdsbench.builtin import BuiltinError, Tree, codec, framing, serial
    from mdsbench.builtin.parser import parse
    from mdsbench.errors import MdsbenchError
    from mdsbench.inputs.hosts import expand_hosts
    from mdsbench.inputs.profiles import load_profile
    from mdsbench.inputs.results import load_result
    from mdsbench.inputs.secrets.requests import Secrecy
    from mdsbench.inputs.shots import read_shots
    from mdsbench.inputs.signals import read_signals
    from mdsbench.model.fixtures import SHOTS as FIXTURE_SHOTS
    from mdsbench.model.fixtures import Manifest
    from mdsbench.recording.capture.reading import convert
    from mdsbench.recording.loading import scan
    from mdsbench.report.diagnosis import program_report
    from mdsbench.report.formats import write
    from mdsbench.report.run import run_report
    from mdsbench.runner.planning import load_plan

ROOT = Path(__file__).resolve().parent.parent
GOLDEN = ROOT / "tests" / "builtin" / "golden"
EXPRESSIONS = [
    "_a = S_F32; (_a + 2.) * 3. - _a / 4.;",
    'data(\\TOP:F32_CMP), sin(REF1), f("x", $SHOT)',
]
TREE_FILES = ("tree", "characteristics", "datafile")


def decoder(data: bytes) -> None:
    if len(data) > 3:
        dtype = np.dtype(("i1", "i2", "f4", "f8")[data[0] % 4])
        codec.decode(
            np.frombuffer(data[3:], np.uint8).copy().data,
            dtype,
            int.from_bytes(data[1:3], "little"),
        )


def messages(data: bytes) -> None:
    stream, frames = io.BytesIO(data), framing.Decoder(1_000_000)
    while count := stream.readinto(frames.space()):
        if message := frames.advance(count):
            with suppress(BuiltinError):
                framing.to_value(message)


def tdi(data: bytes) -> None:
    with closing(Tree("golden", 42, str(GOLDEN))) as tree:
        tree.evaluate(data.decode("latin-1"))


def trees(data: bytes) -> None:
    """The input is a list of changes to the golden tree's files."""
    files = [bytearray((GOLDEN / f"golden_042.{kind}").read_bytes()) for kind in TREE_FILES]
    for at in range(0, len(data) - 4, 5):
        file = files[data[at] % 3]
        file[int.from_bytes(data[at + 1 : at + 4], "little") % len(file)] = data[at + 4]
    for kind, content in zip(TREE_FILES, files, strict=True):
        Path(f"golden_042.{kind}").write_bytes(content)
    with closing(Tree("golden", 42, ".")) as tree:
        for node in (
            "F32_CMP",
            "F32_GZIP",
            "F32_SPLIT",
            "EXPR",
            "REF1",
            "SIG_CAL",
            "\\WAVE",
            "S_TEXT",
        ):
            with suppress(BuiltinError):
                tree.evaluate(node)


def manifest(data: bytes) -> None:
    """What is accepted must hold all that a run looks up."""
    found = Manifest.decode(data, "the input")
    raw = found.workloads["raw"]
    assert raw.data_bytes / raw.stored_bytes["on"] > 0
    assert all(
        each.stored_bytes.keys() >= FIXTURE_SHOTS.keys() for each in found.workloads.values()
    )
    assert all(Path(name).name == name for name in found.files)


def file_target(read: Callable[[str], object]) -> Callable[[bytes], None]:
    def target(data: bytes) -> None:
        Path("input").write_bytes(data)
        read("./input")

    return target


def show(path: str) -> None:
    """A result that loads must be shown: from then on, even our own error is a failure."""
    result = load_result(path)
    try:
        write(run_report(question_in(summarize(result))), "markdown", io.StringIO())
    except MdsbenchError as error:
        raise AssertionError("a result that loaded could not be shown") from error


def recordings(data: bytes) -> None:
    recording, traffic = scan(io.BytesIO(data), "the input")
    secrecy = Secrecy(lambda: scan(io.BytesIO(data), "the input")[1], frozenset())
    diagnosis = diagnose(recording, secrecy, traffic)
    assert 0 <= diagnosis.waiting_s <= diagnosis.wall_s
    assert all(0 <= each.saves_s <= diagnosis.wall_s for each in diagnosis.findings)
    write(program_report(diagnosis, Path("input"), details=True), "markdown", io.StringIO())


def captures(data: bytes) -> None:
    """Whatever is accepted must give a whole recording."""
    file = io.BytesIO()
    convert(io.BytesIO(data), "the input", file)
    recording, traffic = scan(io.BytesIO(file.getvalue()), "the input")
    secrecy = Secrecy(lambda: scan(io.BytesIO(file.getvalue()), "the input")[1], frozenset())
    diagnosis = diagnose_users(recording, secrecy, traffic)
    assert recording.exit_status == 0
    assert not any("Part of the recording" in each for each in recording.gaps)
    write(program_report(diagnosis, Path("input"), details=True), "markdown", io.StringIO())


def captured() -> Iterable[bytes]:
    sys.path.insert(0, str(ROOT))
    from tests.builtin.small import load
    from tests.recording.packets import LINKS, as_pcap, as_pcapng, packets_of
    from tests.recording.support import CONVERSATIONS

    for number, link in enumerate(LINKS):
        name = CONVERSATIONS[number % len(CONVERSATIONS)]
        packets = packets_of(load(name)[:14], is_six=bool(number % 2))
        yield from (as_pcap(packets, link), as_pcapng(packets, [link]))


def contents(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in ROOT.glob(pattern)]


def streams() -> Iterable[bytes]:
    for kind, dtype in enumerate(("i1", "i2", "f4", "f8")):
        array = (
            np.cumsum(np.random.default_rng(kind).standard_cauchy(1500)).clip(-99, 99).astype(dtype)
        )
        yield bytes([kind]) + len(array).to_bytes(2, "little") + bytes(codec.encode(array))


SHOTS = [
    b"100-120,130\n5..9 # x\n1 to 4\n",
    b"Title\n,shot;ip\n0;190000;1.5\n",
    b"shot_numbers: [1, 2]\n",
]
SIGNALS = [
    b"tree,expression\nefit,\\ip\n,\"ptdata2('a', $SHOT)\"\n",
    b"trees:\n  EFIT01: [ip, \\\\q]\n  PTDATA: ip\nshot_numbers: [1]\n",
    b"ip:\n  type: PTDATA\n  node: ip\nq: {type: MDS, tree: a, node: b}\n",
]
MANIFEST = (
    b'{"format":1,"recipe":{"data":"smooth","samples":9,"seed":1},"writer":"builtin","workloads":'
    b'{"raw":{"digest":"0","data_bytes":36,"stored_bytes":{"on":20,"off":52}}},"files":{"a.b":"0"}}'
)
TARGETS: dict[str, tuple[Callable[[bytes], object], Iterable[bytes]]] = {
    "decoder": (decoder, streams()),
    "descriptors": (
        serial.unpack,
        [serial.pack(each) for each in (parse(EXPRESSIONS[0]), {"a": [np.ones((2, 3))]})],
    ),
    "framing": (
        messages,
        [b"".join(framing.encode(framing.from_value(np.ones((9, 9))), n)) for n in (0, 5)],
    ),
    "tdi": (tdi, map(str.encode, EXPRESSIONS)),
    "trees": (trees, [bytes(5)]),
    "manifest": (manifest, [MANIFEST]),
    "plans": (file_target(load_plan), contents("plans/*.toml")),
    "profiles": (file_target(load_profile), contents("tuning/*.conf")),
    "shots": (file_target(read_shots), SHOTS),
    "signals": (file_target(read_signals), SIGNALS),
    "hosts": (file_target(expand_hosts), [b"a, b\nnode[01-16,20] slots=2 # c\n"]),
    "recordings": (recordings, contents("tests/recording/*.mdsrec")),
    "captures": (captures, captured()),
    "results": (file_target(show), contents("tests/format-1.json")),
}


def main(name: str, seconds: str = "600") -> None:
    target, seeds = TARGETS[name]

    def one_input(data: bytes) -> None:
        with suppress(BuiltinError, MdsbenchError):
            target(data)

    # libFuzzer never returns, so the folder stays, with any input that failed.
    os.chdir(tempfile.mkdtemp(prefix=f"mdsbench-fuzz-{name}-"))
    Path("corpus").mkdir()
    for number, seed in enumerate(seeds):
        Path("corpus", str(number)).write_bytes(seed)
    print(f"Working in {Path.cwd()}", flush=True)
    atheris.Setup([sys.argv[0], "corpus", f"-max_total_time={seconds}", "-timeout=60"], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1] in TARGETS:
        main(*sys.argv[1:3])
    sys.exit(f"usage: {sys.argv[0]} {{{','.join(TARGETS)}}} [SECONDS]")
