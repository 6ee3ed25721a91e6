import json

from aml_compact_pipeline_tests.small import contents


def test_clean_deletes_only_what_the_product_wrote(small, cli):
    assert cli("show", "small")[0] == 0 and list(small.work.glob("small/pictures/*.svg"))
    output = next(small.work.glob("small/transactions/*")).name
    next(small.work.glob("small/coreset/*/stage.json")).write_text("damaged")
    mine = [
        "small/notes.txt", "small/pictures/notes.txt", "small/pictures/mine.svg", "q3/download/statement.csv",
        "small/transactions/notes.txt", "small/transactions/2024/a.csv", f"small/transactions/{output}/a.txt",
        "q4/report/draft/stage.json",
    ]  # fmt: skip
    for name in mine:
        (small.work / name).parent.mkdir(parents=True, exist_ok=True)
        (small.work / name).write_text("mine")
    before = sum(map(len, contents(small.work).values()))
    freed = json.loads(cli("clean", "--json")[1])
    assert {name for name, body in contents(small.work).items() if body} == set(mine)
    assert freed["datasets"] == {"small": before - 4 * len(mine)}
    assert not (small.work / "small" / "coreset").exists()
