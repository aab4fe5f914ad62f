"""An operator is a function: inputs positional (None if left out), attributes as keywords with the standard's
defaults. It returns a tensor or a sequence of them. A keyword `outputs` receives the node's number of outputs.

Only an operator registered with `containers` is given sequences, maps and optionals. Any may return them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from onnxide.errors import InvalidModel
from onnxide.ir.containers import Value, kind_of
from onnxide.ir.graph import Tensor

MICROSOFT = "com.microsoft"

Function = TypeVar("Function", bound=Callable[..., Any])


class Subgraph(Protocol):
    """What a graph attribute arrives as. Each call lowers it anew, and gives tensors or containers."""

    def __call__(self, *inputs: Value) -> list[Any]: ...


class Operator(NamedTuple):
    since: int
    function: Callable[..., Any]
    containers: bool = False

    def __call__(self, inputs: Sequence[Value | None], attributes: dict[str, Any], outputs: int) -> Sequence[Value]:
        code = self.function.__code__
        keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        if "outputs" in keywords:
            attributes = {**attributes, "outputs": outputs}
        for name in attributes:
            if name not in keywords:
                raise InvalidModel(f"it has no attribute {name!r}; it takes {', '.join(keywords) or 'none'}")
        for name in keywords:
            if name not in attributes and name not in (self.function.__kwdefaults__ or ()):
                raise InvalidModel(f"its attribute {name!r} is missing")
        given = list(inputs)
        while given and given[-1] is None:
            given.pop()
        required, variadic = code.co_argcount - len(self.function.__defaults__ or ()), code.co_flags & 0x04
        if len(given) < required or None in given[:required]:
            raise InvalidModel(f"it needs the inputs {', '.join(code.co_varnames[:required])}")
        if len(given) > code.co_argcount and not variadic:
            raise InvalidModel(f"it takes at most {code.co_argcount} inputs, not {len(given)}")
        for value in () if self.containers else given:
            if value is not None and not isinstance(value, Tensor):
                raise InvalidModel(f"it takes only tensors, not {kind_of(value)}")
        result = self.function(*given, **attributes)
        return [result] if isinstance(result, Value) else list(result)


OPERATORS: dict[tuple[str, str], list[Operator]] = {}


def operator(name: str, since: int = 1, domain: str = "", containers: bool = False) -> Callable[[Function], Function]:
    """Defines an operator from one opset on, until a later definition takes over."""

    def register(function: Function) -> Function:
        versions = OPERATORS.setdefault((domain, name), [])
        versions.append(Operator(since, function, containers))
        versions.sort(key=lambda each: -each.since)
        return function

    return register


def find(domain: str, name: str, opset: int) -> Operator | None:
    return next((each for each in OPERATORS.get((domain, name), ()) if each.since <= opset), None)
