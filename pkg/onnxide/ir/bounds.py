"""What can be proved about the range of a dim. An answer of False or None means only "not proved"."""

from onnxide.ir.poly import Atom, Dim, Poly, from_terms, lone, table, terms_of

_proved: dict[Poly, bool] = table()
_limits: dict[tuple[Poly, bool], Dim | None] = table()


def nonnegative(dim: Dim) -> bool:
    if isinstance(dim, int):
        return dim >= 0
    found = _proved.get(dim)
    if found is None:
        found = _proved[dim] = _prove(dim)
    return found


def below(index: Dim, size: Dim) -> bool:
    """0 <= index < size."""
    return nonnegative(index) and nonnegative(size - 1 - index)


def _prove(dim: Poly) -> bool:
    if all(c > 0 and all(map(_atom_nonnegative, monomial)) for monomial, c in dim.terms.items()):
        return True
    if not dim.fixed:
        lowest = _limit(dim, upper=False)
        if lowest is not None and nonnegative(lowest):
            return True
    # Splitting into cases doubles the work for each extreme, so only short sums get it.
    extremes = [m for m in dim.terms if len(m) == 1 and m[0].kind in ("min", "max")]
    if not 0 < len(extremes) <= 3:
        return False
    extreme, coefficient = extremes[0][0], dim.terms[extremes[0]]
    rest = dim - lone(extreme) * coefficient
    cases = (nonnegative(rest + arg * coefficient) for arg in extreme.args)
    return any(cases) if (extreme.kind == "max") == (coefficient > 0) else all(cases)


def _atom_nonnegative(atom: Atom) -> bool:
    first, second = atom.args
    match atom.kind:
        case "symbol":
            return not second
        case "variable" | "value":
            return second is not None
        case "mod":
            return nonnegative(second)
        case "max":
            return nonnegative(first) or nonnegative(second)
    return nonnegative(first) and nonnegative(second)


def _limit(dim: Dim, upper: bool) -> Dim | None:
    """A bound over all values of the loop variables, in terms of symbols alone."""
    if isinstance(dim, int) or dim.fixed:
        return dim
    if (dim, upper) not in _limits:
        _limits[dim, upper] = _sum_limit(dim, upper)
    return _limits[dim, upper]


def _sum_limit(dim: Poly, upper: bool) -> Dim | None:
    total: Dim = 0
    for monomial, coefficient in dim.terms.items():
        term: Dim = coefficient
        for atom in monomial:
            if atom.fixed and len(monomial) == 1:
                term = term * lone(atom)
                continue
            bound = lone(atom) if atom.fixed else _atom_limit(atom, upper == (coefficient > 0))
            if bound is None or (len(monomial) > 1 and not _atom_nonnegative(atom)):
                return None
            term = term * bound
        total = total + term
    return total


def _atom_limit(atom: Atom, upper: bool) -> Dim | None:
    first, second = atom.args
    if atom.kind in ("min", "max") and (atom.kind == "min") == upper:
        return _limit(second if isinstance(second, int) or second.fixed else first, upper)
    if not upper:
        return 0 if _atom_nonnegative(atom) else None
    if atom.kind in ("variable", "value", "mod"):
        return _limit(second - 1, upper) if second is not None and _atom_nonnegative(atom) else None
    highest = _limit(first, upper)
    if highest is None:
        return None
    if atom.kind == "max":
        other = _limit(second, upper)
        return highest if other is not None and nonnegative(highest - other) else None
    if isinstance(highest, int) and isinstance(second, int) and second > 0:
        return highest // second
    quotient, remainder = long_divide(highest + 1, second)
    return quotient - 1 if remainder == 0 and _limit(second, upper) == second and nonnegative(second) else None


def long_divide(dividend: Dim, divisor: Dim) -> tuple[Dim, Dim]:
    """Some (q, r) with dividend = q * divisor + r, where r has as few terms as this finds."""
    quotient: Dim = 0
    if divisor == 0:
        return quotient, dividend
    lead, scale = next(iter(terms_of(divisor).items()))
    for monomial in terms_of(dividend):
        coefficient, others = terms_of(dividend).get(monomial, 0), list(monomial)
        if not coefficient or coefficient % scale or any(others.count(atom) < lead.count(atom) for atom in lead):
            continue
        for atom in lead:
            others.remove(atom)
        part = from_terms({tuple(others): coefficient // scale})
        rest = dividend - part * divisor
        if len(terms_of(rest)) <= len(terms_of(dividend)):
            quotient, dividend = quotient + part, rest
    return quotient, dividend
