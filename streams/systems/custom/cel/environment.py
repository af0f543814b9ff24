"""The functions that expressions can call. None of them reads a clock."""

import operator
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from math import fsum
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from streams.api.pod_requests import effective_requests
from streams.api.quantity import Quantity
from streams.systems.custom.cel.analysis import VARIABLES

ERROR = cel.Type.ERROR
_INT, _DOUBLE, _STRING, _LIST, _MAP = cel.Type.INT, cel.Type.DOUBLE, cel.Type.STRING, cel.Type.LIST, cel.Type.MAP
_ARITHMETIC = {"_+_": operator.add, "_-_": operator.sub, "_*_": operator.mul, "_/_": operator.truediv}


@lru_cache(maxsize=4096)
def _quantity(written: str | float) -> float:
    return Quantity(written).nano / 10**9


def _is_quantity(text: str) -> bool:
    try:
        return _quantity(text) is not None
    except ValueError:
        return False


def _as_integer(number: float) -> int:
    if not number.is_integer():
        raise ValueError(f"{number} is not a whole number")
    return int(number)


def _sum(numbers: list[Any]) -> float:
    return sum(numbers) if all(type(each) is int for each in numbers) else fsum(numbers)


def _pod_requests(spec: dict[str, Any], count: int) -> list[dict[str, Any]]:
    containers = sum(map(_requests, spec.get("containers") or ()), Counter[str]())
    inits = [(_requests(each), each.get("restartPolicy") == "Always") for each in spec.get("initContainers") or ()]
    pod = effective_requests(containers, inits, _requests(spec), _nanos(spec.get("overhead") or {}))
    return [{"resource": name, "amount": nanos * count / 10**9} for name, nanos in sorted(pod.items()) if count > 0]


def _requests(owner: dict[str, Any]) -> Counter[str]:
    """A limit stands in for a missing request."""
    resources = owner.get("resources") or {}
    return _nanos((resources.get("limits") or {}) | (resources.get("requests") or {}))


def _nanos(quantities: dict[str, Any]) -> Counter[str]:
    return Counter({name: Quantity(written).nano for name, written in quantities.items()})


def _function(name: str, does: Callable[..., Any], gives: Any, *takes: list[Any]) -> Any:
    """A name that starts with a dot is called on its first argument."""
    member, name = name.startswith("."), name.removeprefix(".")
    overloads = [cel.Overload(f"kubefold {name} {at}", gives, each, member, does) for at, each in enumerate(takes)]
    return cel.FunctionDecl(name, overloads)


_FUNCTIONS = [
    _function("quantity", _quantity, _DOUBLE, [_STRING], [_INT], [_DOUBLE]),
    _function("isQuantity", _is_quantity, cel.Type.BOOL, [_STRING]),
    _function(".asInteger", _as_integer, _INT, [_DOUBLE]),
    _function(".asApproximateFloat", float, _DOUBLE, [_DOUBLE]),
    _function("podRequests", _pod_requests, _LIST, [_MAP, _INT]),
    _function(".sum", _sum, cel.Type.DYN, [_LIST]),
    # See `expression._in_order`.
    _function(".flatten", lambda entries, _: sorted(entries), _LIST, [_MAP, _INT]),
    # JSON writes 2.0 as 2, so whether a field is an int or a double can differ from one object to the next.
    *(_function(name, does, _DOUBLE, [_INT, _DOUBLE], [_DOUBLE, _INT]) for name, does in _ARITHMETIC.items()),
]

ENVIRONMENT = cel.NewEnv(
    variables=dict.fromkeys(VARIABLES, cel.Type.DYN),
    extensions=[
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_math.ExtMath(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
        cel.CelExtension("kubefold", _FUNCTIONS),
    ],
)
