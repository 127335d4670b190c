import bz2
import gzip
import io
import pickle
import zipfile
from pathlib import Path

import pytest

from mdsbench.errors import MdsbenchError
from mdsbench.inputs.hosts import expand_hosts
from mdsbench.inputs.shots import read_shots
from mdsbench.inputs.signals import read_signals

pytestmark = pytest.mark.no_server


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "41200")
    return content.getvalue()


FILES = {
    "a.xlsx": (zipped("[Content_Types].xml"), "Excel workbook.*Save the sheet as CSV"),
    "renamed.csv": (zipped("xl/workbook.xml"), "Excel workbook"),
    "a.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", "Excel workbook"),
    "a.ods": (zipped("mimetype"), "OpenDocument spreadsheet"),
    "a.numbers": (zipped("Index/Document.iwa"), "Numbers"),
    "a.docx": (zipped("word/document.xml"), "Word"),
    "a.zip": (zipped("shots.txt"), "zip archive.*Unpack"),
    "a.csv.gz": (gzip.compress(b"41200"), "gzip"),
    "a.bz2": (bz2.compress(b"41200"), "bzip2"),
    "a.pdf": (b"%PDF-1.7\n41200\n", "PDF"),
    "rich.txt": (b"{\\rtf1\\ansi\n41200\\\n}", "RTF"),
    "a.h5": (b"\x89HDF\r\n\x1a\n" + bytes(2_000_000), "HDF5"),
    "a.nc": (b"\x89HDF\r\n\x1a\n\0", "netCDF"),
    "a.cdf": (b"CDF\x01\0\0", "netCDF"),
    "a.mat": (b"MATLAB 7.3 MAT-file, Platform: GLNXA64\0", "MATLAB .mat"),
    "a.sav": (b"SR\0\x04\0\0", "IDL .sav"),
    "a.npy": (b"\x93NUMPY\x01\0", "NumPy"),
    "a.pkl": (pickle.dumps([41200]), "pickle"),
    "old.pkl": (pickle.dumps([41200], 0), "pickle"),
    "a.parquet": (b"PAR1\x15\x04", "Parquet"),
    "a.db": (b"SQLite format 3\0", "SQLite"),
    "lab_001.tree": (b"\x01\0\0\0", "MDSplus tree.*--tree"),
    "page.xls": ("<html><table>".encode("utf-16"), "HTML"),
    "a.xml": (b"<shots>\n<shot>41200</shot>\n</shots>", "XML"),
    "a.py": (b"shots = [\n41200,\n]", "Python script.*never run"),
    "fetch": (b"# Reads ip.\nfrom MDSplus import Tree\n", "Python script"),
    "a.pro": (b"pro shots\nend", "IDL script"),
    "a.m": (b"shots = 1:5;", "MATLAB script"),
    "a.ipynb": (b'{\n "cells": [], "nbformat": 4}', "notebook"),
    "a.json": (b'{"format":2,"mdsbench":"0.1.0","plan":{}}', "mdsbench result.*`show`"),
}


@pytest.mark.parametrize("name", FILES)
def test_other_formats_are_refused_by_name(name):
    content, message = FILES[name]
    Path(name).write_bytes(content)
    for read in (read_shots, read_signals, expand_hosts):
        with pytest.raises(MdsbenchError, match=f"{name} is .*{message}"):
            read(name)


@pytest.mark.parametrize("name", ["export.xls", "shots.sav", "lab.tree"])
def test_a_list_is_read_under_another_formats_ending(name):
    Path(name).write_text("<NA>\n41200\n")
    assert read_shots(name).shots == [41200]
