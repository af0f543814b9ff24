"""`kubefold check` and `kubefold diff`."""

import gc
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from streams.cli import options
from streams.errors import BAD_PATTERN, UserError
from streams.exposition import catalogue as catalogues
from streams.exposition.check import findings
from streams.exposition.diff import Comparison, compared_families, differences
from streams.exposition.parse import Scrape, parse
from streams.exposition.tables import Export, name_pattern

if TYPE_CHECKING:
    from streams.rules import Rules

MAX_SCRAPE_BYTES = 512 << 20
TIMEOUT_SECONDS = 60

Download = Callable[[str], bytes]


def _download(
    token_file: Path | None,
    ca_file: Path | None,
    cert_file: Path | None,
    key_file: Path | None,
    server_name: str,
    insecure_skip_verify: bool,
) -> Download:
    def download(url: str) -> bytes:
        from streams.systems.sampled.targets import check_url
        from streams.watch.endpoint import Access, ScrapeFailed, fetch

        ca, cert, key, token = (str(path or "") for path in (ca_file, cert_file, key_file, token_file))
        try:
            check_url(url)
            access = Access(ca, cert, key, server_name, insecure_skip_verify, token)
            return fetch(url, access, timeout=TIMEOUT_SECONDS, limit=MAX_SCRAPE_BYTES)
        except (ScrapeFailed, ValueError) as error:
            raise UserError(f"{_shown(url)}: {error}") from None

    return download


_url_options = options.bundle(
    "download",
    _download,
    click.option("--token-file", type=options.EXISTING_FILE, help="Bearer token for https:// and loopback URLs."),
    click.option("--ca-file", type=options.EXISTING_FILE, help="PEM certificates to trust, if not the system's."),
    click.option("--cert-file", type=options.EXISTING_FILE, help="Client certificate."),
    click.option("--key-file", type=options.EXISTING_FILE, help="Its private key."),
    click.option("--server-name", default="", help="Name in the server's certificate, if not the URL's host."),
    click.option("--insecure-skip-verify", is_flag=True, help="Accept any server certificate."),
)
_format = click.option("--format", "output_format", default="text", type=click.Choice(["text", "json"]))


@click.command()
@click.argument("scrape")
@click.option(
    "--catalogue",
    "--catalog",
    default="kubefold",
    metavar="NAME|FILE",
    help="kubefold, kube-scheduler, nfd-master, or a file: kubefold's format or Kubernetes' stable-metrics-list.yaml.",
)
@click.option("--strict", is_flag=True, help="Fail on unknown and retired families too.")
@_format
@options.rules
@options.export
@_url_options
def check(
    scrape: str, catalogue: str, strict: bool, output_format: str, rules: "Rules", export: Export, download: Download
) -> None:
    """Check a scrape against a catalogue of known metrics.

    SCRAPE is Prometheus text or OpenMetrics: a file, which may be gzipped, - for standard input, or a URL.
    Exit status: 0 no errors, 1 errors, 2 unreadable.
    """
    known = _catalogue(catalogue, rules, export)
    parsed = _parsed(scrape, _bytes(scrape, download))
    if parsed.faults and not parsed.families:
        raise UserError(f"{_shown(scrape)}:{parsed.faults[0].line}: not a scrape: {parsed.faults[0].message}")
    found = findings(parsed, known)
    errors = sum(finding.severity(strict) == "error" for finding in found)
    summary = {
        "families": len(parsed.families),
        "series": sum(len(family.samples) for family in parsed.families.values()),
        "errors": errors,
        "warnings": len(found) - errors,
    }
    if output_format == "json":
        _print_json(summary | {"findings": [each._asdict() | {"severity": each.severity(strict)} for each in found]})
    else:
        source, lines = _shown(scrape), []
        for each in found:
            place, message = f"{source}:{each.line}" if each.line else source, f"{each.family} {each.message}"
            lines.append(f"{place}: {each.severity(strict)}: {message.lstrip()} [{each.rule}]")
        _print_lines(lines, summary)
    sys.exit(bool(errors))


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--values", is_flag=True, help="Compare values too.")
@click.option("--tolerance", default=0.0, type=click.FloatRange(0, 1), help="Relative: 0.01 is 1%. Implies --values.")
@click.option("--common", is_flag=True, help="Compare only the families that both have.")
@click.option(
    "--ignore",
    multiple=True,
    callback=options.comma_separated,
    metavar="PATTERNS",
    help="Leave out these families: names or regular expressions.",
)
@click.option(
    "--ignore-label",
    multiple=True,
    callback=options.comma_separated,
    metavar="NAMES",
    help="Drop these labels, such as cluster or target. Series that become one are added up.",
)
@_format
@_url_options
def diff(
    a: str,
    b: str,
    values: bool,
    tolerance: float,
    common: bool,
    ignore: tuple[str, ...],
    ignore_label: tuple[str, ...],
    output_format: str,
    download: Download,
) -> None:
    """Compare two scrapes: their families, types, labels, buckets and series.

    A and B are files, which may be gzipped, - for standard input, or URLs. Order and timestamps do not count.
    Exit status: 0 no difference, 1 differences, 2 unreadable.
    """
    if a == b == "-":
        raise UserError("only one of the two scrapes can be standard input")
    try:
        patterns = tuple(map(name_pattern, ignore))
    except BAD_PATTERN as error:
        raise UserError(f"a pattern in --ignore is not a regular expression: {error}") from None
    how = Comparison(values or tolerance > 0, tolerance, common, patterns, frozenset(ignore_label))
    # Both are fetched before either is parsed, so that two live scrapes are close in time.
    fetched = [(source, _bytes(source, download)) for source in (a, b)]
    before, after = [_sound(source, _parsed(source, data)) for source, data in fetched]
    families = len(compared_families(before, after, how))
    if common and not families:
        raise UserError("the scrapes have no family in common, so nothing was compared; is one served with --prefix?")
    found = list(differences(before, after, how))
    if output_format == "json":
        _print_json({"families": families, "differences": [each._asdict() for each in found]})
    else:
        _print_lines(list(map(str, found)), {"families": families, "differences": len(found)})
    sys.exit(bool(found))


def _catalogue(name: str, rules: "Rules", export: Export) -> catalogues.Catalogue:
    if name == "kubefold":
        return catalogues.of_rules(rules, export)
    if name in catalogues.COMPONENTS:
        return catalogues.of_component(name)
    if not Path(name).exists():
        raise UserError(f"no catalogue {name!r}: name kubefold, {', '.join(catalogues.COMPONENTS)} or a file")
    with Path(name).open("rb") as file:
        return catalogues.of_file(name, file.read(catalogues.MAX_FILE_BYTES + 1))


def _bytes(source: str, download: Download) -> bytes:
    if "://" in source:
        return download(source)
    with click.open_file(source, "rb") as file:
        data: bytes = file.read(MAX_SCRAPE_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SCRAPE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{_shown(source)}: damaged gzip data: {error}") from None
    if len(data) > MAX_SCRAPE_BYTES:
        raise UserError(f"{_shown(source)}: a scrape is limited to {MAX_SCRAPE_BYTES >> 20} MiB")
    return data


def _parsed(source: str, data: bytes) -> Scrape:
    gc.disable()  # Parsing makes millions of tuples and no cycles, and the command ends soon after.
    try:
        return parse(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{_shown(source)}:{line}: not UTF-8, which a scrape always is: save it as UTF-8") from None


def _sound(source: str, scrape: Scrape) -> Scrape:
    for fault in scrape.faults:
        raise UserError(f"{_shown(source)}:{fault.line}: {fault.message}")
    return scrape


def _shown(source: str) -> str:
    """A URL without its user, password and query."""
    return "<stdin>" if source == "-" else re.sub(r"(?<=://).*@|\?.*", "", source) if "://" in source else source


def _print_lines(lines: list[str], summary: dict[str, int]) -> None:
    # Label values are anyone's text, and must not steer the terminal.
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], "\n".join(lines))
    click.echo(text, nl=bool(lines))
    click.echo(", ".join(f"{name}: {count:,}" for name, count in summary.items()), err=True)


def _print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))
