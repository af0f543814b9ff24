"""The page as HTML. Every list has a cap, so its size does not follow the number of series."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from math import isfinite
from string import Template

from streams.exposition.sources import SourceHealth
from streams.worker.page.content import Bar, Card, Filter, Scrape, Served, queues, resource_pools, row_of
from streams.worker.page.markup import Markup, join, tag

MAX_CARDS = 24
MAX_BARS = 12
MAX_SOURCES = 12  # of each system
MAX_FAMILIES = 150
MAX_ROWS = 200  # of each family, and fewer when there are many families
_ROWS_IN_ALL = 1500
_MAX_COLUMNS = 8

_PAGE, _STYLE, _SCRIPT = (
    files(__package__).joinpath(f"page.{ending}").read_text("utf-8") for ending in ("html", "css", "js")
)


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_hash(_STYLE)}; script-src {_hash(_SCRIPT)}; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def draw(scrape: Scrape, lag: Counter[str], wanted: Filter, now: float) -> str:
    withheld, sources = scrape.withheld(), scrape.sources()
    return _page(
        wanted,
        _notice("Withheld, for having more series than the limit", ", ".join(withheld)) if withheld else "",
        _cards("Queues", "use of nominal quota", queues(scrape, wanted)),
        _cards("Pools", "granted to claims", resource_pools(scrape, wanted)),
        _sources(sources, lag, wanted, now),
        _tables(scrape.matching(wanted), wanted),
        summary=_summary(sources, lag, now),
    )


def draw_not_ready(reason: str, lag: Counter[str], wanted: Filter) -> str:
    notice = _notice("Not ready", f"{reason}. Until it is, /metrics answers 503. This page keeps trying.")
    systems = [_system(name, [], lag, 0) for name in lag]
    summary = join(tag("span.pill.bad", "not ready"), _lag_pill(lag))
    return _page(wanted, notice, _section("Lag", "", tag("div.cards", systems)) if systems else "", summary=summary)


def _page(wanted: Filter, *main: str, summary: Markup) -> str:
    parts = {"style": _STYLE, "script": _SCRIPT, "filter": escape(wanted.text), "summary": summary}
    return Template(_PAGE).substitute(parts, main=join(main))


def _notice(title: str, text: str) -> Markup:
    return tag("p.notice", tag("strong", f"{title}: "), text, role="status")


def _section(title: str, note: str, *body: str) -> Markup:
    return tag("section", tag("h2", title, " ", tag("small", note)), body, id=title.lower())


def _more(shown: int, total: int, things: str) -> str:
    return (
        tag("p.more", f"Showing {shown:,} of {total:,} {things}. Filter to find the others.") if total > shown else ""
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


# Sources


def _is_well(source: SourceHealth, now: float) -> bool:
    return source.state == "watching" and not source.is_stale(now)


def _summary(sources: list[SourceHealth] | None, lag: Counter[str], now: float) -> Markup:
    installed = [source for source in sources or () if source.state != "absent"]
    well = sum(_is_well(source, now) for source in installed)
    pill = tag(
        "span.pill.good" if well == len(installed) else "span.pill.bad", f"{well} of {len(installed)} sources current"
    )
    return join(pill if installed else "", _lag_pill(lag))


def _lag_pill(lag: Counter[str]) -> Markup:
    return tag("span.pill", f"lag: {_count(lag.total(), 'record')}", title="In the log, and not yet in the tables")


def _sources(sources: list[SourceHealth] | None, lag: Counter[str], wanted: Filter, now: float) -> str:
    systems: dict[str, list[SourceHealth]] = defaultdict(list, {name: [] for name in lag if wanted.matches(name)})
    for source in sources or ():
        if wanted.matches(f"{source.cluster} {source.system} {source.resource} {source.scope} {source.state}"):
            systems[source.system].append(source)
    if not systems:
        return ""
    note = "how long ago each was known to be current" if sources is not None else "/metrics leaves out their families"
    cards = [_system(name, each, lag, now) for name, each in sorted(systems.items())]
    return _section("Sources", note, tag("div.cards.narrow", cards))


def _system(name: str, sources: list[SourceHealth], lag: Mapping[str, int], now: float) -> Markup:
    troubled_first = sorted(sources, key=lambda source: (source.state == "absent", _is_well(source, now)))
    return tag(
        "article",
        tag("header", tag("h3", name), tag("span.dim", f"lag {lag.get(name, 0):,}")),
        [_source(source, now) for source in troubled_first[:MAX_SOURCES]],
        _more(MAX_SOURCES, len(sources), "sources"),
    )


def _source(source: SourceHealth, now: float) -> Markup:
    state = "stale" if source.is_stale(now) else "" if source.state == "watching" else source.state
    age = _age(now - source.current) if source.current else ""
    gaps = _count(source.gaps, "gap") if source.gaps else ""
    where = " ".join(filter(None, (source.cluster, source.scope)))
    return tag(
        {"": "p.source.good", "absent": "p.source"}.get(state, "p.source.bad"),
        tag("span", source.resource.partition(".")[0], " ", tag("span.dim", where), title=source.resource),
        tag("span.figure", " · ".join(filter(None, (state, gaps, age)))),
    )


def _age(seconds: float) -> str:
    size, unit = next((each for each in ((86_400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * each[0]), (1, "s"))
    return f"{max(seconds, 0) // size:.0f} {unit}"


# Bars


def _cards(title: str, note: str, cards: list[Card]) -> str:
    if not cards:
        return ""
    fullest = sorted(cards, key=lambda card: -card.fullness)[:MAX_CARDS]
    shown = map(_card, sorted(fullest, key=lambda card: (card.cluster, card.name)))
    more = _more(MAX_CARDS, len(cards), f"{title.lower()}, the fullest")
    legend = join(note, tag("span.key.high", "90% or more"), tag("span.key.over", "over 100%"))
    return _section(title, legend, tag("div.cards.narrow" if title == "Pools" else "div.cards", shown), more)


def _card(card: Card) -> Markup:
    badges = [
        tag("span.badge.bad", name)
        if name == "exhausted"
        else tag("span.badge.warn" if name == "pending" and value else "span.badge", f"{value:,.0f} {name}")
        for name, value in card.figures.items()
    ]
    where = " · ".join(filter(None, (card.cluster, card.cohort)))
    return tag(
        "article",
        tag("header", tag("h3", card.name, tag("small", where)), tag("span.badges", badges)),
        map(_bar, sorted(card.bars)[:MAX_BARS]),
        _more(MAX_BARS, len(card.bars), "resources"),
    )


def _bar(bar: Bar) -> Markup:
    level = ".over" if bar.share > 1 else ".high" if bar.share >= 0.9 else ""
    percent = f"{bar.share:.0%}" if isfinite(bar.share) else "over"
    return tag(
        f"div.bar{level}",
        tag("span", bar.resource, " ", tag("span.dim", bar.flavor)),
        tag("span.figure", _amounts(bar)),
        tag("progress", percent, value=f"{min(max(bar.share, 0), 1):.3f}", title=percent),
    )


def _amounts(bar: Bar) -> str:
    largest = max(filter(isfinite, (bar.used, bar.limit, 0)))
    in_bytes = any(word in bar.resource for word in ("memory", "storage", "hugepages"))
    power = min(max(int(largest).bit_length() - 1, 0) // 10, 5) if in_bytes else 0
    used, limit = (f"{round(each / 1024**power, 1 if power else 3):,.15g}" for each in (bar.used, bar.limit))
    return f"{used} / {limit}{('', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB')[power]}"


# Tables


def _tables(families: list[Served], wanted: Filter) -> Markup:
    if not families:
        why = "No series matches the filter." if wanted.text.strip() else "There are no series yet."
        return _section("Tables", "", tag("p.more", why))
    shown = families[:MAX_FAMILIES]
    rows = min(_ROWS_IN_ALL // len(shown), MAX_ROWS)
    series = sum(len(each.lines) for each in families)
    note = f"{series:,} series in {len(families):,} {'family' if len(families) == 1 else 'families'}"
    more = _more(len(shown), len(families), "families")
    return _section("Tables", note, *(_family(each, rows) for each in shown), more)


def _family(served: Served, limit: int) -> Markup:
    rows = list(map(row_of, served.lines[:limit]))
    columns = sorted({label for row in rows for label in row.labels})
    # A label that is the same in every series is said once, beside the table.
    alike = [column for column in columns[:_MAX_COLUMNS] if len(rows) > 1 and served.all_share(column, rows)]
    columns = [column for column in columns if column not in alike]
    if len(columns) > _MAX_COLUMNS:
        cells = [[", ".join(f"{label}={value}" for label, value in row.labels.items())] for row in rows]
        columns = ["labels"]
    else:
        cells = [[row.labels.get(column, "") for column in columns] for row in rows]
    values = ("count", "sum") if len(rows[0].values) > 1 else ("value",)
    head = tag("tr", [tag("th", each) for each in columns], [tag("th.figure", each) for each in values])
    body = [
        tag("tr", [tag("td", each) for each in labels], [tag("td.figure", each) for each in row.values])
        for labels, row in zip(cells, rows, strict=True)
    ]
    about = tag(
        "div",
        tag("h3", served.name),
        tag("p.dim", served.family.help),
        tag("span.badge", served.family.type),
        [tag("span.badge", f"{label}={rows[0].labels[label]}") for label in alike],
    )
    table = tag("table", tag("thead", head), tag("tbody", body))
    return tag("article.family", about, tag("div.rows", table, _more(len(rows), len(served.lines), "series")))
