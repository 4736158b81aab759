"""Other machines send no paths, and their usage must still reach the right client."""

from tests.billing.test_clients import use
from tests.team.fleet import over_routes


@over_routes
def test_a_path_finds_other_machines_usage_through_what_is_on_this_disk(machine, route):
    ben, reader = machine("ben"), route.reader
    reader.write("work/acme/api/.git/config", '[remote "origin"]\nurl = git@github.com:acme/api.git')
    reader.write("work/acme/notes/plan.txt", "")
    reader.config('[clients.acme]\nprojects = ["~/work/acme"]')
    use(ben, 1, "src/backend", "acme/api")
    use(ben, 10, "notes")
    use(ben, 100, "src/api", "globex/api")
    route.send(ben)
    assert route.totals("--project", "~/work/acme/*")["output"] == 11
    assert route.by("client") == {"acme": 11, "": 100}
    assert route.json("statement", "acme", "2026-03")["totals"]["output"] == 11
