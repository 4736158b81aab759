"""A name that is cut keeps what tells it from the others."""

from random import Random

from tests.support.logs import reply
from tokenbook.render.text import cut_apart, width_of


def test_only_names_that_would_look_alike_lose_their_middle():
    names = ["feature/checkout-redesign-one", "feature/checkout-redesign-two", "fix/an-unrelated-long-name"]
    assert cut_apart(names, 15) == ["feat…design-one", "feat…design-two", "fix/an-unrelat…"]


def test_a_difference_in_the_middle_is_kept():
    names = [f"company/platform/{part}/packages/server/source" for part in ("north", "south")]
    assert cut_apart(names, 15) == ["comp…north/pac…", "comp…south/pac…"]


def test_cut_names_fit_and_stay_apart():
    random = Random(1)
    for _ in range(300):
        stem = "".join(random.choices("ab/-漢", k=60))
        places = random.sample(range(60), 2)
        names = [stem, stem + "x", *(f"{stem[:at]}Z{stem[at:]}" for at in places)]
        width = random.randint(1, 40)
        shown = cut_apart(names, width)
        assert max(map(width_of, shown)) <= width
        assert width < 16 or len(set(shown)) == len(names), (names, width)


def test_a_table_tells_long_branches_apart(home, cli):
    stem = "feature/" + "a-very-long-description-" * 4
    home.claude_log("a.jsonl", *(reply(end, output=1, branch=stem + end) for end in ("one", "two")))
    lines = cli.run("monthly", "--by", "branch", env={"COLUMNS": 80}).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert [sum(f"-{end}" in line for line in lines) for end in ("one", "two")] == [1, 1]


def test_doctor_and_prune_fit_80_columns_and_lose_no_path(home, cli):
    name = f"{'a-folder-with-a-long-name/' * 3}{'x' * 90}.jsonl"
    log = home.claude_log(name, reply("m1", output=1), "{broken")
    doctor = cli.run("doctor", env={"COLUMNS": 80}).out
    log.unlink()
    prune = cli.run("prune", "--departed-before", "2100-01-01", env={"COLUMNS": 80}).out

    for out in (doctor, prune):
        assert max(map(len, out.splitlines())) <= 80
        assert name in "".join(out.split()).replace("\\", "/")
