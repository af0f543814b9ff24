"""A price list. Prices are read as exact fractions, so that costs add up."""

from datetime import datetime
from fractions import Fraction
from json import detect_encoding
from math import lcm
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, Struct

from streams.api.quantity import Quantity
from streams.errors import UserError
from streams.yaml_loader import Loader, Map, Scalar, YamlError, is_null

MAX_BYTES = 256 << 10

_Number = Annotated[str, Meta(pattern=r"^([0-9]{1,18}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][+-]?[0-9]{1,2})?$")]


class _Entry(Struct, rename={"per_hour": "perHour", "since": "from"}, forbid_unknown_fields=True):
    resource: Annotated[str, Meta(min_length=1)]
    per_hour: str
    flavor: str = ""
    per: str = "1"
    since: str = ""


class _File(Struct, forbid_unknown_fields=True):
    prices: list[_Entry]
    currency: str = ""


class _Price(NamedTuple):
    since: int
    per_hour: Fraction  # for one core, byte or device


class Prices:
    def __init__(self, text: str, zone: ZoneInfo) -> None:
        """A date in `from` is a day in `zone`."""
        file = _read(text)
        self.currency = file.currency
        self._prices: dict[tuple[str, str], list[_Price]] = {}
        for number, entry in enumerate(file.prices, 1):
            try:
                price = _price(entry, zone)
                others = self._prices.setdefault((entry.resource, entry.flavor), [])
                if any(other.since == price.since for other in others):
                    raise ValueError("an earlier entry has the same resource, flavor and start")
            except ValueError as error:
                raise UserError(f"the price list, entry {number} ({entry.resource}): {error}") from None
            others.append(price)
        self.scale = lcm(*(price.per_hour.denominator for prices in self._prices.values() for price in prices))

    def changes(self) -> set[int]:
        return {price.since for prices in self._prices.values() for price in prices}

    def per_hour(self, resource: str, flavor: str, time: int) -> int | None:
        """Times `scale`, which makes every price a whole number.

        Of the entries in force, one for the flavor wins over one for any flavor, and then the latest.
        """
        for key in (resource, flavor), (resource, ""):
            if in_force := [price for price in self._prices.get(key, ()) if price.since <= time]:
                return int(max(in_force).per_hour * self.scale)
        return None


def _read(text: str) -> _File:
    if len(text) > MAX_BYTES:
        raise UserError(f"the price list is over the limit of {MAX_BYTES >> 10} KiB")
    try:
        documents = [_as_text(document) for _, document in Loader(text.encode(errors="replace"), typed=False)]
        if len(documents) > 1:
            raise UserError("the price list has several YAML documents: put all prices in one")
        return msgspec.convert(documents[0] if documents else {}, _File)
    except YamlError as error:
        raise UserError(f"the price list, line {error.line}: {error}") from None
    except msgspec.ValidationError as error:
        raise UserError(f"the price list: {error}") from None


def _as_text(value: Any) -> Any:
    """Every value stays as it was written, so that 1.1 never becomes a float."""
    if isinstance(value, Map):
        for key, line in value.repeated:
            raise YamlError(line, f"{key!r} is given twice")
        return {key: _as_text(each) for key, each in value.items() if not is_null(each)}
    return value.text if isinstance(value, Scalar) else list(map(_as_text, value))


def _price(entry: _Entry, zone: ZoneInfo) -> _Price:
    try:
        per_hour = Fraction(msgspec.convert(entry.per_hour, _Number))
    except msgspec.ValidationError:
        raise ValueError(f"perHour is {entry.per_hour[:40]!r}, not a number of 0 or more") from None
    per = Quantity(entry.per).nano
    if per <= 0:
        raise ValueError("per must be above 0")
    return _Price(_start(entry.since, zone) if entry.since else -1, per_hour / Fraction(per, 10**9))


def _start(text: str, zone: ZoneInfo) -> int:
    try:
        moment = datetime.fromisoformat(text)
        return round(moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ValueError(f"from is {text[:40]!r}, not a date such as 2026-07-01, or a time in RFC 3339") from None


def text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a price list")
    try:
        return data.decode(detect_encoding(data))
    except UnicodeError as error:
        raise UserError(f"{path}: the text cannot be decoded ({error}): save the file as UTF-8") from None
