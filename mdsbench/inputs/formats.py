"""The formats that users may bring in place of a list, so that each is refused by its name."""

import re
from typing import NamedTuple

from mdsbench.errors import MdsbenchError

START_BYTES = 2048
_ZIP, _OFFICE = rb"PK\x03\x04", rb"\xd0\xcf\x11\xe0"
_SAVE = "Save the sheet as CSV"
_COPY = "Copy the list into a text file"
_EXPORT = "Write the list from it to a text or CSV file"
_UNPACK = "Unpack it, and give the list itself"
_PRINT = "It is never run. Have it print the list, and give that as a text file"


class _Format(NamedTuple):
    """A file is of this format if it has one of the endings, if any, and also the start."""

    name: str
    way_out: str
    start: bytes = b""
    endings: tuple[str, ...] = ()


_FORMATS = (
    _Format("an Excel workbook (xlsx)", _SAVE, _ZIP, (".xlsx", ".xlsm", ".xlsb")),
    _Format("an OpenDocument spreadsheet (ods)", _SAVE, _ZIP, (".ods",)),
    _Format("a Numbers spreadsheet", _SAVE, _ZIP, (".numbers",)),
    _Format("a Word document", _COPY, _ZIP + b"|" + _OFFICE, (".docx", ".doc")),
    _Format("a NumPy archive (npz)", _EXPORT, _ZIP, (".npz",)),
    _Format("an Excel workbook (xlsx)", _SAVE, _ZIP + rb".*xl/(work|_rels)"),
    _Format("an OpenDocument file", _COPY, _ZIP + rb".*vnd\.oasis\.opendocument"),
    _Format("a zip archive", _UNPACK, _ZIP),
    _Format("an Excel workbook (xls), or another Office file", _SAVE, _OFFICE),
    _Format("a gzip file", _UNPACK, rb"\x1f\x8b"),
    _Format("a bzip2, xz or zstd file", _UNPACK, rb"BZh.1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"),
    _Format("a tar archive", _UNPACK, rb".{257}ustar[\0 ]"),
    _Format("a PDF document", _COPY, rb"%PDF-"),
    _Format("an RTF document", _COPY, rb"\{\\rtf"),
    _Format("a PNG or JPEG picture", _COPY, rb"\x89PNG|\xff\xd8\xff"),
    _Format("a MATLAB .mat file", _EXPORT, rb"MATLAB \S+ MAT-file"),
    _Format("a MATLAB .mat file", _EXPORT, rb".*\0", (".mat",)),
    _Format("a netCDF file", _EXPORT, rb"\x89HDF", (".nc", ".nc4", ".cdf")),
    _Format("a netCDF file", _EXPORT, rb"CDF[\x01\x02\x05]"),
    _Format("an HDF5 file", _EXPORT, rb"\x89HDF"),
    _Format("an IDL .sav file", _EXPORT, rb"SR\0[\x04\x06]"),
    _Format("a NumPy array (npy)", _EXPORT, rb"\x93NUMPY"),
    _Format("a Python pickle", _EXPORT, rb"\x80[\x02-\x05]|\([dl]p[01]\n"),
    _Format("a Parquet file", _EXPORT, rb"PAR1[\0-\x08\x15]"),
    _Format("an SQLite database", _EXPORT, rb"SQLite format 3"),
    _Format(
        "a file of an MDSplus tree",
        "Name the tree with --tree, its nodes with --signals and its shots with --shots",
        rb".*\0|\Z",
        (".tree", ".characteristics", ".datafile"),
    ),
    _Format("an HTML page", _COPY, rb"(?i)\s*<(!doctype html|html|head|meta|body|table)\b"),
    _Format("an XML file", _EXPORT, rb"\s*<(\?xml|!--|\w+[^<>]*>.*</\w)"),
    _Format("a Jupyter notebook", _PRINT, rb'\s*\{(\s*"cells":\s*\[|.*"nbformat":)'),
    _Format("a Python script", _PRINT, endings=(".py",)),
    _Format("a Python script", _PRINT, rb"#![^\n]*python|(.*\n)?from [\w.]+ import "),
    _Format("a shell script", _PRINT, rb"#! ?/[\w/ ]*sh\b"),
    _Format("an IDL script", _PRINT, endings=(".pro",)),
    _Format("a MATLAB script", _PRINT, endings=(".m",)),
    _Format(
        "an mdsbench result",
        "Give it to `show`, `report` or `compare`, and give a list here",
        rb'\s*\{\s*"format":\s*\d+,\s*"mdsbench":',
    ),
)


def refuse_other_formats(name: str, start: bytes, option: str) -> None:
    """Raises if a file with this name and these first bytes is of a format that is not read."""
    for each in _FORMATS:
        if name.lower().endswith(each.endings or "") and re.match(each.start, start, re.S):
            raise MdsbenchError(
                f"{name} is {each.name}, which {option} does not read. {each.way_out}"
            )
