"""`tokenbook prices`."""

import sys

from tokenbook import settings
from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.pricing import Prices, listing, update
from tokenbook.pricing.names import VERTEX, is_vertex, provider_id
from tokenbook.pricing.rules import day_of
from tokenbook.pricing.table import Table
from tokenbook.render.json_text import to_json
from tokenbook.render.pages.prices import catalogue_page, model_page
from tokenbook.reports.engine.values import SCHEMA
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.spelling import did_you_mean

_MAIN_PROVIDERS = ("anthropic", "google", "openai", "x-ai")


def prices(parser: Parser) -> Run:
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a model as logs name it, or the word update"
    )
    whose = parser.add_mutually_exclusive_group()
    whose.add_argument("--provider", default="", metavar="NAME", help="who bills, such as openrouter or aws")
    whose.add_argument("--all", action="store_true", help="list the models of every provider")
    parser.add_json()
    origin = parser.add_argument_group("update").add_mutually_exclusive_group()
    origin.add_argument("--url", help="fetch a copy of genai-prices' list from here instead")
    origin.add_argument("--installed", action="store_true", help="use the installed genai-prices, offline")
    parser.examples(
        ("tokenbook prices", "today's rates of the main providers"),
        ("tokenbook prices claude-opus-4-6", "the matched entry and all its rates"),
        ("tokenbook prices update", "fetch newer prices"),
    )
    return _run


def _run(arguments: Arguments) -> None:
    if arguments.model == "update":
        _update(arguments)
    elif arguments.url is not None or arguments.installed:
        raise UsageError("--url and --installed belong to: tokenbook prices update")
    else:
        _show(arguments)


def _about(table: Table) -> listing.About:
    return {"schema": SCHEMA, "report": "prices", "data_date": table.date, "source": table.source}


def _update(arguments: Arguments) -> None:
    before = Table.newest()
    table = update.from_installed() if arguments.installed else update.download(arguments.url)
    entries = table.entries()
    added = sorted(set(entries) - set(before.entries()))
    if arguments.json:
        sys.stdout.write(
            to_json({**_about(table), "file": table.path, "models": len(entries), "added": added})
        )
    else:
        print(f"Updated the prices of {len(entries):,} models ({len(added):,} new) in {table.path}")


def _show(arguments: Arguments) -> None:
    loaded = settings.load()
    known = Prices(loaded.prices)
    now = times.now()
    if arguments.model is None:
        platform = VERTEX if is_vertex(arguments.provider) else ""
        rows = listing.catalogue(known, _providers(arguments, known.table), now, platform)
        catalogue: listing.Catalogue = {**_about(known.table), "rows": rows}
        options.show_plainly(arguments, catalogue, catalogue_page)
    else:
        report = _model(known, arguments.model, arguments.provider, now, loaded.file)
        options.show_plainly(arguments, report, model_page)
    if version := update.newer_installed(known.table):
        console.note(
            f"genai-prices {version} is installed. To use its prices: tokenbook prices update --installed"
        )


def _providers(arguments: Arguments, table: Table) -> set[str]:
    if not arguments.provider:
        return table.providers if arguments.all else set(_MAIN_PROVIDERS)
    if found := provider_id(arguments.provider, table.providers):
        return {found}
    raise UsageError(
        f"There is no price list for the provider {arguments.provider!r}."
        + (did_you_mean(arguments.provider, table.providers) or " See tokenbook prices --all.")
    )


def _model(known: Prices, model: str, provider: str, now: int, config_file: str) -> listing.ModelPrices:
    schedule = known.schedule(model, provider)
    if not (schedule.entry or schedule.own or schedule.is_local):
        listed = {entry.partition("/")[2] for entry in known.table.entries()} - {model}
        raise TokenbookError(
            f"{model!r} has no price in the data of {known.data_date}, so its usage is unpriced."
            f"{did_you_mean(model, listed)}\n"
            f"Run tokenbook prices update, or set dollars per million tokens in {config_file}:\n\n"
            f'  [prices."{model}"]\n  input = 3\n  output = 15'
        )
    today = listing.current(known, model, provider, now)
    limits = known.limits(model, provider)
    weekdays_from = schedule.weekly.weekdays_from if schedule.weekly else None
    return {
        **_about(known.table),
        **today,
        "entry": today["entry"] or schedule.entry or schedule.own[0].model,
        "custom": today["custom"] or not (schedule.entry or schedule.is_local),
        "context_window": limits.context_window,
        "largest_output": limits.largest_output,
        "weekends_off_peak_from": day_of(weekdays_from) if weekdays_from else None,
        "other_units": listing.other_units(known, model, provider, now),
        "rows": listing.history(known, model, provider, now),
    }
