"""mdsh5's `resample`, which holds for its whole list, and the `rescale` of each tree."""

from mdsbench.inputs.source import Source, shown
from mdsbench.inputs.yaml_nodes import Node
from mdsbench.model.spans import Span, time_in

_KEYS = ("start", "stop", "increment")
_FORM = "Write it as `resample: [-0.1, 20, 0.001]`, or with the keys start, stop and increment"


class Resampling:
    def __init__(self, source: Source, document: Node) -> None:
        self._source = source
        given = [each for each in document.get("resample") if each.items()]
        if given[1:]:
            raise source.fault(given[1].line, "`resample` is given twice. Keep one")
        self.span = self._span(given[0]) if given else None
        self._factors: dict[str | None, float] = {}
        """What turns each tree's times into those of `resample`. None stands for every tree."""
        for each in document.get("rescale") if given else ():
            self._read_factors(
                each, [tree for own in document.get("trees") for tree in own.items()]
            )

    def span_in(self, tree: str) -> Span | None:
        """The span in the unit that the tree stores its times in."""
        factor = self._factors.get(tree.lower(), self._factors.get(None, 1))
        return self.span.in_units_of(factor) if self.span else None

    def _span(self, node: Node) -> Span:
        is_map = node.kind == "map"
        values = [each for key in _KEYS for each in node.get(key)] if is_map else node.items()
        if len(values) != len(_KEYS) or (is_map and not all(map(node.get, _KEYS))):
            raise self._source.fault(node.line, f"`resample` needs three numbers. {_FORM}")
        start, stop, step = (self._number("resample", each) for each in values)
        if start >= stop or step <= 0:
            why = "`resample` must stop after it starts, and have an increment above 0"
            raise self._source.fault(node.line, f"{why}. {_FORM}")
        return Span(start, stop, step)

    def _read_factors(self, node: Node, trees: list[Node]) -> None:
        pairs: list[tuple[str | None, Node]] = [(None, each) for each in node.items()]
        if node.kind == "map":
            pairs = [(tree.text.lower(), factor) for tree, factor in node.pairs()]
        elif node.kind == "list":
            names = [key.text for tree in trees for key, _ in tree.pairs()]
            names = names or [tree.text for tree in trees]
            if len(names) != len(pairs):
                why = f"`rescale` lists {len(pairs)} factors for {len(names)} trees"
                raise self._source.fault(node.line, f"{why}. Give one for each, as in `d3d: 1e-3`")
            pairs = list(zip(map(str.lower, names), node.items(), strict=True))
        for tree, value in pairs:
            if (factor := self._number("rescale", value)) <= 0:
                raise self._source.fault(value.line, "`rescale` must be above 0, as in 1e-3")
            self._factors[tree] = factor

    def _number(self, key: str, node: Node) -> float:
        text = node.text.strip()
        if text.lower().endswith("s") or (number := time_in(text)) is None:
            why = f"`{key}` has {shown(text)} where a number belongs"
            raise self._source.fault(node.line, f"{why}. Write it as 0.001 or 1e-3, with no unit")
        return number
