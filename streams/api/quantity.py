"""Kubernetes quantities, parsed exactly."""

import re

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}))(?:[eE]([+-]?\d{1,2})|([numkMGTPE]|[KMGTPE]i))?", re.ASCII
)
_NANOS: dict[str | None, int] = {
    None: 10**9,
    **{suffix: 1000**power for power, suffix in enumerate("num kMGTPE")},
    **{f"{suffix}i": 10**9 * 1024**power for power, suffix in enumerate("KMGTPE", 1)},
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
        whole, _, decimals = number.partition(".")
        nanos, power = int(whole + decimals) * _NANOS[suffix], int(exponent or 0) - len(decimals)
        self.nano = nanos * 10**power if power >= 0 else divide_up(nanos, 10**-power)
        self.milli = divide_up(self.nano, 10**6)
        self.units = divide_up(self.nano, 10**9)
