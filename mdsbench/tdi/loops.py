"""The loops that clients send word for word, and that the builtin server knows by their text."""

CLOSE_ALL = "_i=0;WHILE(IAND(TreeClose(),1)) _i++;_i"
"""What closeAllTrees sends. It is the one loop that is known to end."""
NAMES_AT_ONCE = 2000
BEGIN_LISTING = "_mdsbench_search=0Q"
LIST_FILES = (
    '_mdsbench_name=repeat(" ",1024);_mdsbench_names="";_mdsbench_count=0;'
    f"while(_mdsbench_count++<{NAMES_AT_ONCE}){{"
    "if(!(MdsShr->LibFindFile(descr($1),descr(_mdsbench_name),ref(_mdsbench_search))&1))break;"
    "_mdsbench_names//=extract(1024-$2,$2,adjustr(_mdsbench_name));};_mdsbench_names"
)
"""Gives the next files that match the pattern $1, as one text with the last $2 characters of each.

TDI's own findfile() copies its whole list for each file, which would take hours in a large folder.
"""
