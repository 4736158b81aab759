"""`tokenbook setup`."""

from tokenbook import settings
from tokenbook.cli import console
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.ledger.upkeep.schedule import forget_schedule
from tokenbook.render.text import plain
from tokenbook.reports.engine.opening import required_ledger
from tokenbook.setup.edits import Member
from tokenbook.setup.places import as_typed
from tokenbook.setup.plan import Result, set_up, take_back
from tokenbook.setup.schedulers import HOURLY, SCHEDULERS
from tokenbook.usage.folders import from_home

_STYLES = {"to do": "cyan", "done": "green", "taken back": "green", "failed": "red"}


def setup(parser: Parser) -> Run:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--apply", action="store_true", help="make the changes; without it, only show them")
    action.add_argument("--undo", action="store_true", help="take back what --apply did")
    parser.add_argument("--scheduler", choices=list(SCHEDULERS), help="by default, the system's own")
    parser.examples(("tokenbook setup", "see what would change"), ("tokenbook setup --apply", "do it"))
    return _run


def _run(arguments: Arguments) -> int:
    loaded = settings.load()
    if arguments.undo:
        results = take_back()
    else:
        required_ledger(loaded, "setup")
        results = set_up(loaded, arguments.scheduler, apply=arguments.apply)
    states = set()
    for result in results:
        _show(result)
        states.add(result.state)
        if result[:2] == (HOURLY, "taken back"):
            forget_schedule(loaded.values["store.path"])
    if "to do" in states:
        print("\nNothing was changed. To do this: tokenbook setup --apply")
    elif "done" in states:
        print("\nTo take this back: tokenbook setup --undo")
    elif not states:
        print("There is nothing to take back.")
    return int("failed" in states and (arguments.apply or arguments.undo))


def _show(result: Result) -> None:
    paint = console.screen().paint
    state = paint(result.state, _STYLES.get(result.state, "dim"))
    print(f"{paint(plain(result.title), 'bold')}: {state}" + (f": {plain(result.why)}" if result.why else ""))
    if result.step is None:
        return
    for edit in result.step.edits:
        print(f"  {plain(from_home(edit.place))}")
        text = f'"{edit.name}": {edit.text}' if isinstance(edit, Member) else edit.text
        for line in text.splitlines():
            print(paint(f"    + {plain(line)}", "dim"))
    for command in result.step.start:
        print(f"  $ {plain(as_typed(command))}")
