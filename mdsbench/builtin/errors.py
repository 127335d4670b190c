"""MDSplus's status codes, and the one exception that carries them."""

from enum import IntEnum

TREE_SUCCESS = 265389633
REFUSAL = "the builtin engine does not support "
"""In an error's text, this stands before the name of what only MDSplus can do."""


class Status(IntEnum):
    """Failures, under MDSplus's names: its clients choose their exception from the number."""

    MDSplusERROR = 65554
    TdiEXTRA_ARG = 265519178
    TdiINVCLADSC = 265519194
    TdiINVDTYDSC = 265519210
    TdiMISMATCH = 265519234
    TdiMISS_ARG = 265519242
    TdiNO_OPC = 265519266
    TdiRECURSIVE = 265519306
    TdiSYNTAX = 265519322
    TdiTOO_BIG = 265519330
    TdiUNKNOWN_VAR = 265519346
    TreeBADRECORD = 265388218
    TreeFAILURE = 265392034
    TreeFOPENR = 265392154
    TreeFOPENW = 265392146
    TreeINVPATH = 265388290
    TreeINVSHOT = 265392090
    TreeINVTREE = 265388226
    TreeNCIREAD = 265392218
    TreeNNF = 265388144
    TreeNODATA = 265388258
    TreeNOT_OPEN = 265388200


_MESSAGES: dict[int, str] = {
    Status.MDSplusERROR: "%MDSPLUS-E-ERROR, Error",
    Status.TdiEXTRA_ARG: "%TDI-E-EXTRA_ARG, Too many arguments for function, watch commas",
    Status.TdiINVCLADSC: "%TDI-E-INVCLADSC, Storage class not valid, must be scalar or array",
    Status.TdiINVDTYDSC: "%TDI-E-INVDTYDSC, Storage data type is not valid",
    Status.TdiMISMATCH: "%TDI-E-MISMATCH, Shape of arguments does not match",
    Status.TdiMISS_ARG: "%TDI-E-MISS_ARG, Missing argument is required for function",
    Status.TdiNO_OPC: "%TDI-E-NO_OPC, No support for this function, today",
    Status.TdiRECURSIVE: "%TDI-E-RECURSIVE, Overly recursive function, calls itself maybe",
    Status.TdiSYNTAX: "%TDI-E-SYNTAX, Bad punctuation or misspelled word or number",
    Status.TdiTOO_BIG: "%TDI-E-TOO_BIG, Conversion of number lost significant digits",
    Status.TdiUNKNOWN_VAR: "%TDI-E-UNKNOWN_VAR, Unknown/undefined variable name",
    Status.TreeBADRECORD: "%TREE-E-BADRECORD, Data corrupted: cannot read record",
    Status.TreeFOPENR: "%TREE-E-FOPENR, Error opening file read-only.",
    Status.TreeINVPATH: "%TREE-E-INVPATH, Invalid tree pathname specified",
    Status.TreeINVSHOT: (
        "%TREE-E-INVSHOT, Invalid shot number - must be -1 (model), 0 (current), or Positive"
    ),
    Status.TreeINVTREE: "%TREE-E-INVTREE, Invalid tree identification structure",
    Status.TreeNCIREAD: "%TREE-E-NCIREAD, Error reading node characteristics from file.",
    Status.TreeNNF: "%TREE-W-NNF, Node Not Found",
    Status.TreeNODATA: "%TREE-E-NODATA, No data available for this node",
    Status.TreeNOT_OPEN: "%TREE-W-NOT_OPEN, Tree not currently open",
}


class BuiltinError(Exception):
    """A failure with an MDSplus status code. It prints as MDSplus's text, then the detail."""

    def __init__(self, status: int, detail: str = "") -> None:
        super().__init__(status, detail)
        self.status = int(status)
        self.detail = detail

    def __str__(self) -> str:
        text = _MESSAGES.get(self.status, f"MDSplus status {self.status}")
        return f"{text.rstrip('.')}: {self.detail}" if self.detail else text


def unsupported(what: str) -> BuiltinError:
    """For what MDSplus can do and this package cannot."""
    return BuiltinError(Status.TdiNO_OPC, REFUSAL + what)


def corrupt(detail: str) -> BuiltinError:
    return BuiltinError(Status.TreeBADRECORD, detail)


def too_big(what: str, limit: int) -> BuiltinError:
    return BuiltinError(Status.TdiTOO_BIG, f"{what} exceeds the limit of {limit:,}")


def too_deep(what: str, limit: int) -> BuiltinError:
    return BuiltinError(Status.TdiRECURSIVE, f"{what} nests more than {limit} deep")
