"""Compiles dims into a plan's integer program, which takes the feeds' sizes to uniforms and dispatch sizes."""

from collections.abc import Iterable

from onnxide.ir.poly import Atom, Dim, Poly
from onnxide.ir.values import safe_integer


class Registers:
    def __init__(self, symbols: Iterable[str]) -> None:
        self._symbols = {name: register for register, name in enumerate(dict.fromkeys(symbols))}
        self.symbols = len(self._symbols)
        self.values = [0] * self.symbols
        self.program: list[tuple[str, int, int, int]] = []
        self._known: dict[object, int] = {}

    def __call__(self, dim: Dim) -> int:
        found = self._known.get(dim)
        if found is None:
            found = self._known[dim] = self._sum(dim) if isinstance(dim, Poly) else self._new(safe_integer(dim))
        return found

    def _new(self, value: int) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def _instruction(self, op: str, a: int, b: int) -> int:
        if (op, a, b) not in self._known:
            self._known[op, a, b] = self._new(0)
            self.program.append((op, self._known[op, a, b], a, b))
        return self._known[op, a, b]

    def _factor(self, atom: Atom) -> int:
        if atom.kind == "symbol":
            return self._symbols[atom.args[0]]
        return self._instruction(atom.kind, self(atom.args[0]), self(atom.args[1]))

    def _sum(self, dim: Poly) -> int:
        total = None
        for monomial, coefficient in dim.terms.items():
            term, *others = [*map(self._factor, monomial), *([self(coefficient)] * (coefficient != 1 or not monomial))]
            for other in others:
                term = self._instruction("mul", term, other)
            total = term if total is None else self._instruction("add", total, term)
        assert total is not None
        return total
