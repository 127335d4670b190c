"""TDI's functions, sorted by what they do. Every name is in lower case.

A function is a read only if it writes nothing, loads no library that its caller names, and
compiles no text that its caller gives.
"""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SYNTAX = _names("""
    if else where elsewhere switch case if_error as_is evaluate conditional
    and and_not nand nand_not or or_not nor nor_not not eqv neqv eq ne lt le gt ge is_in mod
    iand iand_not inand inand_not ior ior_not inor inor_not ieor ieor_not inot
""")
_ARITHMETIC = _names("""
    abs abs1 abssq add subtract multiply divide power modulo dim sign sqrt square exp log log2 log10
    sin cos tan asin acos atan atan2 sind cosd tand asind acosd atand atan2d sinh cosh tanh atanh
    aint anint nint ceiling floor aimag arg argd conjg cmplx finite fix_roprand huge tiny epsilon
    ibclr ibits ibset btest ishft shift_left shift_right unary_minus unary_plus
    byte word long quadword byte_unsigned word_unsigned long_unsigned quadword_unsigned int real
    signed unsigned logical cvt dble float f_float d_float g_float fs_float ft_float
    f_complex d_complex g_complex fs_complex ft_complex
""")
_ARRAYS = _names("""
    size shape rank lbound ubound esize eshape elbound eubound sizeof vector subscript set_range
    array zero ramp replicate spread reshape squeeze flatten pack merge map cull extend union
    all any count sum product mean min max minval maxval minloc maxloc firstloc lastloc accumulate
    dot_product diagonal sort sortval bsearch i_to_x x_to_i list tuple dict
""")
_TEXT = _names("""
    achar char iachar ichar adjustl adjustr concat element extract index len len_trim repeat scan
    text translate trim upcase verify decompile
""")
_SIGNALS = _names("""
    data data_with_units dim_of units units_of raw_of value_of error_of help_of validation_of
    axis_of begin_of end_of slope_of window_of kind kind_of class class_of ndesc ndesc_of dscptr_of
    build_signal build_dim build_range build_window build_param build_with_units build_with_error
    make_signal make_dim make_range make_window make_param make_with_units make_with_error
    dtype_range build_path dispatch_of
""")
_TREES = _names("getnci getdbi using")
# The rest are files in MDSplus's tdi folder. Each calls a routine that it names itself.
_SHIPPED = _names("""
    getnumsegments getsegment getsegmentlimits getsegmentinfo getsegmentscale getextendedattribute
    getdefaultnid treefindnodewild treeabspath ndims getmsg resample deriv
    getsegmenttimes gettimecontext
""")

CONTEXT = _names("treeopen treeclose treesetdefault setdefaultnid settimecontext")
"""These change what a connection's later requests mean, and nothing else."""
VARYING = _names("""
    date_time random current_shot treegetcurrentshot treefilename getenv mdsversion whoami
    serializeout machine shot_date allocated treedirname treefindnodetags treefindtagwild
""")
"""Their values depend on more than the data. What SerializeOut gives may hold stray pointers."""

READS = _SYNTAX | _ARITHMETIC | _ARRAYS | _TEXT | _SIGNALS | _TREES | _SHIPPED | CONTEXT | VARYING

OUTPUTS = {"gettimecontext": 0, "getsegmenttimes": 1, "treefindtagwild": 1}
"""These reads set the variables that they are given, from the argument in this place on."""

STORED_OPERATORS = _names("comma statement equals equals_first build_slope make_slope")
"""A tree stores these as functions, where a text has only punctuation or a plain record."""
BY_NAME = _TREES | _names("""
    build_path getsegment getsegmentlimits getsegmentinfo getsegmentscale getextendedattribute
    getsegmenttimes treefindnodetags
""")
"""These may reach a node that is named only in a text, and so cannot be looked at beforehand."""

WRITERS = re.compile(
    r"""
    tree_?(put|add|del|ren|rem|write|create|set|turn|begin|make|update|clean|compress|move
          |open|close|quit|flush|do)\w*
    | (put|begin|make|update)_?(timestamped_?)?(segment|row|record)\w* | set_?(nci|xnci)\w*
    | set_?(env|event\w*|current_?shot|database|default\w*) | putenv | unsetenv | \w*setcompression
    | mds_?(put|set|event|tcl|dcl|connect|disconnect|value|open|close)\w* | ueventdo
    | tcl\w* | ccl | spawn | system | shell | write | f(open|close|seek|write) | dsql | isql
    | py | py(call|do|fun|exec|eval)\w* | python | execute | compile | ext_function
    | (build|make)_(call|function|method|routine|procedure|program|action)
    | do_?(task|method|action) | dispatch\w* | dev(put|add)\w* | getmanyexecute | putmany\w*
    | deallocate | reset_(public|private) | abort
    """,
    re.I | re.X,
)
"""Functions that change a server, its trees or its session. No listed signal may call them."""
STORES = re.compile(
    r"""
    _?(tree)? ( put(deserialized|record|row|manyexecute) | (put|begin|make|update)\w*segment\w*
              | setsegmentscale | setextendedattribute ) | treeput
    """,
    re.I | re.X,
)
"""Those that store data in a tree. Each gives its status as its value, and raises no error."""
NEVER = _names("""
    addfun pyfun idl serializein decompress var equals equals_first pre_inc pre_dec post_inc
    post_dec public private fun goto while for do wait wfevent debug random_seed isql_set
    setextendedattribute setsegmentscale loadpaths remote_submit_helper dblogin
""")
"""These too write or run code. No user may vouch for them, or for a writer."""

CONSTANTS = _names("""
    $shot $shotname $expt $default $this $value $missing $roprand $true $false $narg $pi $2pi $i
    $degree $a0 $alpha $amu $atm $c $cal $epsilon0 $ev $faraday $g $gas $gn $h $hbar $k $me $mp $mu0
    $n0 $na $p0 $qe $re $rydberg $t0 $torr
""")
"""Any other name that starts with $ is a variable."""
