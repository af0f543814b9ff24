"""Kubernetes quantities, parsed exactly."""

import re
from fractions import Fraction

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}))(?:[eE]([+-]?\d{1,2})|([numkMGTPE]|[KMGTPE]i))?", re.ASCII
)
_SUFFIXES: dict[str | None, Fraction] = {
    None: Fraction(1),
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)},
    **{f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)},
}


def divide_up(amount: int, by: int) -> int:
    """Round away from zero, as Kubernetes does."""
    return -(-amount // by) if amount > 0 else amount // by


class Quantity:
    """Use it as the type of a field in a view. Each attribute is rounded away from zero."""

    __slots__ = ("milli", "nano", "units")

    def __init__(self, written: object) -> None:
        found = _QUANTITY.fullmatch(str(written)) if type(written) in (str, int, float) else None
        if not found:
            raise ValueError(f"not a quantity: {written!r}")
        number, exponent, suffix = found.groups()
        exact = Fraction(number) * _SUFFIXES[suffix] * Fraction(10) ** (int(exponent or 0) + 9)
        self.nano = divide_up(exact.numerator, exact.denominator)
        self.milli = divide_up(self.nano, 10**6)
        self.units = divide_up(self.nano, 10**9)
