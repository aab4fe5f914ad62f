"""Values that may be missing."""

from onnxide.errors import InvalidArgument, InvalidModel
from onnxide.ir.containers import ABSENT, Maybe, Value
from onnxide.ir.dtypes import BOOL
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import cast, from_dims
from onnxide.model.graph import ValueInfo
from onnxide.ops.registry import operator


@operator("Identity", since=14, containers=True)
def identity(value: Value) -> Value:
    return value


@operator("Optional", since=15, containers=True)
def optional(value: Value | None = None, *, type: ValueInfo | None = None) -> Value:
    if value is None and type is None:
        raise InvalidModel("it needs an input or a type")
    return ABSENT if value is None else value


@operator("OptionalHasElement", since=15, containers=True)
def has_element(value: Value = ABSENT) -> Tensor:
    return cast(from_dims([value.present if isinstance(value, Maybe) else 1], ()), BOOL)


@operator("OptionalGetElement", since=15, containers=True)
def get_element(value: Value) -> Value:
    if not isinstance(value, Maybe):
        return value
    if value.value is None:
        raise InvalidArgument("its optional is empty")
    require(value.present, "its optional is empty")
    return value.value
