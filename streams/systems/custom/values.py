"""A field's value as a number or as text. Both follow kube-state-metrics, and so Go, to the last digit."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import inf, isfinite
from typing import Any

from streams.api.quantity import Quantity

NANO = 10**9

_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0, "unknown": 0}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_QUANTITY = re.compile(
    r"([+-]?)0*+(\d{0,64})(?:\.(\d{0,64}))?(?:[eE]([+-]?\d{1,4})|([numkMGTPE])|([KMGTPE])i)?", re.ASCII
)
_PERCENTAGE = re.compile(r"\d{1,64}%", re.ASCII)
_FLOAT = re.compile(
    r"[+-]?(inf(inity)?|[\d_.]+(e[\d_+-]+)?|(?P<hex>0x[\da-f.]+p[\d+-]+))|nan", re.ASCII | re.IGNORECASE
)
_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)
_DEEPEST_TEXT = 100
_LONGEST_NUMBER = 200  # longer text is not parsed, so that it does not stay in the cache either


def as_number(value: Any) -> float | None:
    """None if the value is no number in any notation."""
    if type(value) is int:
        return value if -(1 << 53) <= value <= 1 << 53 else _parse_number(str(value))
    if type(value) is str:
        return _parse_number(value) if len(value) <= _LONGEST_NUMBER else None
    if type(value) is bool:
        return int(value)
    return value if type(value) is float else None


def as_nanos(value: Any) -> int | None:
    """In billionths, since only sums of integers are the same in any order."""
    if type(value) is int:
        return value * NANO if -(1 << 64) < value < 1 << 64 else None
    if type(value) in (bool, float) or (type(value) is str and len(value) <= _LONGEST_NUMBER):
        return _parse_nanos(value)
    return None


def as_millis(value: Any) -> int | None:
    """An instant, from RFC 3339 or from a number of seconds since the epoch."""
    if type(value) is str:
        return _parse_time(value) if len(value) <= _LONGEST_NUMBER else None
    return round(value * 1000) if type(value) in (int, float) and 0 <= value < 1e11 else None


def as_text(value: Any, depth: int = 0) -> str:
    """What Go's `%v` prints."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float():
            return _float_text(value)
        case dict() | list() if depth > _DEEPEST_TEXT:
            return "..."
        case dict():
            return f"map[{' '.join([f'{key}:{as_text(value[key], depth + 1)}' for key in sorted(value)])}]"
        case list():
            return f"[{' '.join([as_text(item, depth + 1) for item in value])}]"
    return "<nil>"


def _float_text(value: float) -> str:
    shortest = Decimal(repr(value)).normalize()
    if -4 <= shortest.adjusted() < 6:
        return f"{shortest:f}"
    digits, _, exponent = f"{shortest:e}".partition("e")
    return f"{digits}e{int(exponent):+03}"


@lru_cache(maxsize=4096)
def _parse_time(text: str) -> int | None:
    try:
        return (datetime.fromisoformat(text) - _EPOCH) // _MILLISECOND if _TIME.fullmatch(text) else None
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _parse_number(text: str) -> float | None:
    if (word := _WORDS.get(text.lower())) is not None:
        return word
    if (millis := _parse_time(text)) is not None:
        return millis // 1000
    if text and (quantity := _QUANTITY.fullmatch(text)):
        return _approximate(*quantity.groups(""))
    if _PERCENTAGE.fullmatch(text):
        return float(text[:-1]) / 100
    try:
        found = _FLOAT.fullmatch(text)
        return None if not found else float.fromhex(text) if found["hex"] else float(text)
    except (ValueError, OverflowError):
        return None


@lru_cache(maxsize=4096, typed=True)
def _parse_nanos(value: str | float) -> int | None:
    try:
        return Quantity(value).nano if isinstance(value, str) else round(value * NANO)
    except (ValueError, OverflowError):
        number = as_number(value)
        return round(number * NANO) if number is not None and isfinite(number * NANO) else None


def _approximate(sign: str, whole: str, fraction: str, exponent: str, decimal: str, binary: str) -> float:
    """Kubernetes multiplies a quantity's digits by a rounded power of ten, so "0.3" is 0.30000000000000004."""
    digits, length = int(f"0{whole}{fraction}"), len(whole or "0") + len(fraction)
    power = (3 * ("num kMGTPE".index(decimal) - 3) if decimal else int(exponent or 0)) - len(fraction)
    fits_64_bits = length <= 18
    if binary:
        bits = 10 * ("KMGTPE".index(binary) + 1)
        digits, fits_64_bits = digits << bits, not fraction and length + bits * 3 // 10 <= 14
    if power > 200:
        magnitude = float(digits) * float(f"1e{power}") if power <= 308 else inf
    else:
        if digits and (power < -9 or not fits_64_bits):
            digits, power = -(-digits * 10 ** max(power + 9, 0) // 10 ** max(-power - 9, 0)), -9
            if binary and digits > (2**63 - 1) * NANO:
                digits, power = 2**63 - 1, 0
        magnitude = digits * (float(f"1e{power}") if power >= 0 else 1 / float(f"1e{-power}"))
    return -magnitude if sign == "-" else magnitude
