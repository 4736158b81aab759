"""The report commands."""

import sys

from tokenbook.cli import console, options
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.reports.catalog import REPORTS, answer
from tokenbook.reports.engine.tally import Report


def report_command(parser: Parser, *own: str) -> Run:
    """The command for the report of the same name. `own` are the arguments that go to its builder."""
    name, kind = parser.command, REPORTS[parser.command]
    parser.usage = parser.usage or "%(prog)s [options]"
    options.add_selection(parser, kind.unit)
    options.add_access(parser)
    options.add_output(parser)

    def run(arguments: Arguments) -> int:
        given = {option: value for option in own if (value := getattr(arguments, option)) is not None}
        with console.Progress() as progress:
            report, notes = answer(
                name, options.access(arguments, progress), options.selection(arguments), **given
            )
        return options.show(arguments, report, lambda report: kind.function("render.pages")(report), notes)

    return run


def periods(parser: Parser) -> Run:
    _add_by(parser, "split each period by")
    parser.examples(
        (f"{parser.prog} --last 3 --by model", "the latest three, model by model"),
        (f"{parser.prog} --project . --since 2026-01-01", "what this repository has cost"),
        (f"{parser.prog} --by project,branch --csv", "a statement for a spreadsheet"),
    )
    return report_command(parser, "by")


def sessions(parser: Parser) -> Run:
    parser.usage = "%(prog)s [ID] [options]"
    parser.add_argument("id", nargs="?", metavar="ID", help="one session; part of its id is enough")
    parser.add_argument(
        "--timeline", action="store_true", help="its requests, messages and tool calls in order"
    )
    _add_top(parser, "20")
    parser.examples(
        ("tokenbook session --last 7", "the costliest sessions of the last seven days"),
        ("tokenbook session 4f2a9c", "one session, by model and subagent"),
        ("tokenbook session 4f2a9c --timeline", "where its cost built up"),
    )
    return report_command(parser, "id", "timeline", "top")


def projects(parser: Parser) -> Run:
    _add_top(parser, "all")
    parser.examples(
        ("tokenbook projects --last 30 --top 5", "the five costliest of the last 30 days"),
        ("tokenbook monthly --project shop --by branch", "one of them, branch by branch"),
    )
    return report_command(parser, "top")


def models(parser: Parser) -> Run:
    _add_top(parser, "all")
    parser.examples(
        ("tokenbook models --last 30", "each model's cost and cache hit rate"),
        ("tokenbook models --project . --json", "for this repository, with the price entries used"),
    )
    return report_command(parser, "top")


def compare(parser: Parser) -> Run:
    _add_by(parser, "split the cost (by default by source) by")
    parser.add_argument("--baseline-since", metavar="DATE", help="the baseline's first date")
    parser.add_argument("--baseline-until", metavar="DATE", help="the baseline's last date")
    parser.examples(
        ("tokenbook compare", "this month so far against the same days of the last"),
        ("tokenbook compare --last 7 --by project", "seven days against the seven before"),
        (
            "tokenbook compare -s 2026-03-01 -u 2026-03-31 --baseline-since 2026-01-01",
            "March against January",
        ),
    )
    return report_command(parser, "by", "baseline_since", "baseline_until")


def trends(parser: Parser) -> Run:
    from tokenbook.reports.trends import METRICS

    parser.add_argument("--metric", choices=METRICS, help="what to chart; by default cost")
    _add_by(parser, "add a line for each")
    parser.examples(
        ("tokenbook trends", "30 days of cost, spikes, and the month against its budget"),
        ("tokenbook trends --last 90 --metric hours --by source", "active hours, agent by agent"),
    )
    return report_command(parser, "metric", "by")


def events(parser: Parser) -> Run:
    from tokenbook.render.event_stream import write_events
    from tokenbook.reports.events import stream_events

    parser.usage = "%(prog)s [options]"
    options.add_selection(parser)
    options.add_access(parser)
    options.add_output(parser, default="jsonl")
    parser.examples(
        ("tokenbook events --last 1 | jq .cost_usd", "today's events, a JSON object on each line"),
        ("tokenbook events --project shop --csv > shop.csv", "one project's, for a spreadsheet"),
    )

    def run(arguments: Arguments) -> int:
        with console.Progress() as progress:

            def write(report: Report) -> None:
                progress.clear()
                write_events(report, arguments.format, sys.stdout)

            report, notes = stream_events(
                options.access(arguments, progress), options.selection(arguments), write
            )
        return options.finish(arguments, report["incomplete"], notes, shown=arguments.format == "json")

    return run


def _add_by(parser: Parser, purpose: str) -> None:
    from tokenbook.usage.fields import SPLITS

    parser.add_argument("--by", action="append", metavar="LIST", help=f"{purpose} {', '.join(SPLITS)}")


def _add_top(parser: Parser, usual: str) -> None:
    parser.add_argument(
        "--top", type=int, metavar="N", help=f"show the N costliest; 0 for all (default: {usual})"
    )
