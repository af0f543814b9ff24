import pytest

from streams.api.quantity import Quantity


@pytest.mark.parametrize(
    ("written", "milli", "units"),
    [
        ("375m", 375, 1),
        ("100u", 1, 1),
        ("1500u", 2, 1),
        ("-1500u", -2, -1),
        ("1n", 1, 1),
        ("0", 0, 0),
        (2, 2000, 2),
        (0.5, 500, 1),
        (".5", 500, 1),
        ("5.", 5000, 5),
        ("+1k", 10**6, 1000),
        ("384Mi", 402653184000, 402653184),
        ("1.5Gi", 1610612736000, 1610612736),
        ("1e3", 10**6, 1000),
        ("1E3", 10**6, 1000),
        ("1E", 10**21, 10**18),
        ("9Pi", 9000 << 50, 9 << 50),
    ],
)
def test_quantities_are_exact(written, milli, units):
    quantity = Quantity(written)
    assert (quantity.milli, quantity.units) == (milli, units)


@pytest.mark.parametrize("written", ["", "1e1.5", "1ki", "1K", "Mi", "1 Gi", "1e999999999", "٣", True, None, [1]])
def test_what_kubernetes_cannot_parse_is_refused(written):
    with pytest.raises(ValueError, match="not a quantity"):
        Quantity(written)
