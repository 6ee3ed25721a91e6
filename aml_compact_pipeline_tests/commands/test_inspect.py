import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.release.locate import load_release
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.reports.pages import unpack
from aml_compact_pipeline_tests.sources.made_up import HEADER, MAPPING, ROW, traffic, write_elliptic

# Both labels in every partition, as a build needs.
ROWS = f"{ROW}\n{ROW[:-1]}1\n" * 5


def test_a_known_layout_is_described(tmp_path, cli):
    (path := tmp_path / "x.csv").write_text(f"{HEADER},Memo\n" + f"{ROW},a\n{ROW[:-1]}1,b\n" * 5)
    code, printed, _ = cli("inspect", path, "--json")
    report = json.loads(printed)
    assert (code, report["layout"], report["accounts"], report["problems"]) == (0, "amlworld", 2, [])
    assert report["labels"] == {"illicit": 5, "benign": 5, "unlabelled": 0}
    assert (report["period"], report["unused_columns"]) == (["2022-09-01T00:20:00"] * 2, ["Memo"])
    assert "5 illicit, 5 benign" in cli("inspect", path)[1]


def test_a_problem_is_reported_and_a_setting_resolves_it(home, cli):
    home.raw.mkdir(parents=True)
    (path := home.raw / "x_Trans.csv").write_text(f"{HEADER}\n{ROWS.replace('2022/09/01', '01/09/2022')}")
    code, printed, error = cli("inspect", path, "--json")
    assert code == 1 and "source.date_order" in error
    assert json.loads(printed)["problems"][0].startswith("x_Trans.csv, line 2, column 'Timestamp'")
    code, printed, _ = cli("inspect", "x", "--set", "source.date_order=day-first")
    assert code == 0 and "2022-09-01 00:20" in printed
    assert printed.endswith("aml-compact build x --set source.date_order=day-first\n")


def test_any_of_elliptics_files_describes_the_set(tmp_path, cli):
    files = write_elliptic(tmp_path, (3, 9, 4), (2, 5, 3))
    assert "5 illicit, 14 benign, 7 unlabelled" in cli("inspect", files["links"])[1]


def test_a_draft_keeps_odd_names_and_the_settings_given(tmp_path, cli):
    (path := tmp_path / "x.csv").write_text("2024-01-01,a,b,1,0\n2024-01-01,a,b,1,1\n" * 5)
    names = ["time", 'payer "id"\n[x]', "payee\\", "amount", "label"]
    _, printed, _ = cli("inspect", path, "--set", f"source.header={json.dumps(names)}", "--write-mapping")
    assert list(tomllib.loads(printed)["columns"].values()) == names
    assert cli("inspect", path)[0] == 0
    saved = (tmp_path / "x_Mapping.toml").read_text()
    assert cli("inspect", path, "--write-mapping")[0] == 1
    assert (tmp_path / "x_Mapping.toml").read_text() == saved == printed


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}\n",
        "step,type,amount,nameOrig,nameDest,isFraud\n3,PAYMENT,9.5,C1,M2,0\n",
    ],
)
def test_own_data_under_a_public_header_is_private_and_can_be_given_a_mapping(tmp_path, cli, text):
    (path := tmp_path / "bank_Trans.csv").write_text(text)
    assert ", private, " in cli("inspect", path)[1]
    public = read_dataset({"transactions": path}, SourceSettings())
    assert cli("inspect", path, "--write-mapping")[0] == 0
    private = read_dataset(
        {"transactions": path, "mapping": tmp_path / "bank_Mapping.toml"}, SourceSettings()
    )
    assert (private.info.private, private.info.licence, private.info.credit) == (True, None, None)
    assert (private.transactions, private.accounts) == (public.transactions, public.accounts)


def test_a_draft_shows_no_finding_as_the_payment_format(tmp_path, cli):
    rows = "2024-01-01,a,b,1,Mule,R1,Fraud,Wire\n2024-01-01,a,b,1,,,Clean,Wire\n" * 3
    (path := tmp_path / "x.csv").write_text(
        f"time,from,to,amount,Fraud Type,Alert Type,Fraud,Txn Type\n{rows}"
    )
    columns = tomllib.loads(draft := cli("inspect", path)[1])["columns"]
    found = [columns[role] for role in ("label", "typology", "payment_format")]
    assert found == ["Fraud", "Fraud Type", "Txn Type"]
    assert 'in a list: "Fraud", "Clean"' in draft


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.assign(risk=t.risk.mask(t.index == 190)), [], "no finite score for 1 of the 40"),
        (lambda t: t.assign(bad=t.bad & (t.index < 160)), [], "test partition has no illicit row"),
        (lambda t: t.assign(bad=t.bad & (t.index > 120), risk=None), [], "training partition has no illicit"),
        (lambda t: t, ["--set", "coreset.design=paper"], "needs scores from 0 to 1"),
        (
            lambda t: t.assign(risk=None),
            ["--set", "boosters.scores_threshold=1"],
            "only to scores of your own",
        ),
    ],
    ids=range(5),
)
def test_inspect_refuses_what_a_build_would(home, cli, change, settings, message):
    t = traffic(200)
    columns = {"when": t.time, "from": t.sender, "to": t.receiver, "sum": t.amount, "bad": t.index % 9 == 0}
    home.raw.mkdir(parents=True)
    change(pd.DataFrame(columns).assign(risk=t.amount)).to_csv(home.raw / "x_Trans.csv", index=False)
    (home.raw / "x_Mapping.toml").write_text(MAPPING + 'score = "risk"')
    code, printed, _ = cli("inspect", "x", "--json", *settings)
    (problem,) = json.loads(printed)["problems"]
    assert code == 1 and message in problem and json.loads(printed)["rows"] == 200
    code, _, error = cli("build", "x", *settings)
    assert code == 1 and problem in error


def own_ledger(rows=1200):
    t, rng = traffic(rows), np.random.default_rng(1)
    local = t.time.dt.tz_localize("UTC").dt.tz_convert
    outcome = np.where(t.illicit, "SAR filed", "Cleared")
    return pd.DataFrame(
        {
            "Booked At": np.where(
                t.index % 2, local("Europe/Berlin").astype(str), local("Asia/Tokyo").astype(str)
            ),
            "Payer Name": "Zq Planted",
            "Payer": "7731905" + t.sender.astype(str).str.zfill(13),
            "Payee": "7731905" + t.receiver.astype(str).str.zfill(13),
            "Value": t.amount,
            "Channel": t.kind,
            "Outcome": np.where(rng.random(rows) < 0.3, "", outcome),
            "Scenario": np.where(t.illicit, rng.choice(["Mule ring", "=Layering"], rows), ""),
            "Risk Score": (t.amount / t.amount.max()).round(5),
            "Alerted": np.where(t.amount > 500, "Y", "N"),
        },
    ).sample(frac=1, random_state=0)


@pytest.mark.parametrize("own_score", [False, True])
def test_a_ledger_reaches_a_scored_release_and_shows_no_account(home, cli, hub, tmp_path, caplog, own_score):
    home.raw.mkdir(parents=True)
    ledger, path = own_ledger(), home.raw / "bank_Trans.csv"
    ledger.to_csv(path, index=False, sep=";", decimal=",")
    said = []

    def run(*arguments, expect=0):
        code, *texts = cli(*arguments)
        said.extend(texts)
        assert code == expect, texts
        return texts[expect]

    assert "--write-mapping" in run("build", "bank", expect=1)
    draft = run("inspect", path, "--write-mapping")
    assert '"SAR filed"' in draft
    edited = draft.replace("illicit = []", 'illicit = ["SAR filed"]').replace(
        "benign = []", 'benign = ["cleared"]'
    )
    (home.raw / "bank_Mapping.toml").write_text(edited.replace("# score", "score") if own_score else edited)
    # The typed format is the one that names a public set's accounts.
    form = f"contexts.format={'typed' if own_score else 'compact'}"
    run("build", "bank", "--set", "boosters.seeds=[1]", "--set", "boosters.trees=5", "--set", form)
    cases = (release := load_release("bank")).cases
    predictions = tmp_path / "predictions.csv"
    cases[["case_id"]].assign(prediction=1).to_csv(predictions, index=False)
    precision = json.loads(run("score", "bank", predictions, "--json"))["precision"]["value"]

    latest = ledger.sort_index().iloc[960:].query("Outcome != ''")
    assert precision == pytest.approx((latest["Outcome"] == "SAR filed").mean())
    assert cases["ht_weight"].sum() == pytest.approx(len(latest))
    assert set(cases["typology"].dropna()) <= {"Mule ring", "=Layering"}
    assert np.allclose(cases["score"], ledger["Risk Score"].iloc[cases["row"]]) == own_score
    assert "alert" in (release.folder / "README.md").read_text().lower()

    assert "privacy.allow_publishing" in run("publish", "bank", "--repo", "me/set", expect=1)
    run("inspect", path)
    run("show", "bank", "--out", tmp_path / "case.svg")
    run("report", "bank", predictions, "--out", tmp_path / "report.html", "--max-cases", 1000)
    for file in (*release.folder.rglob("*.*"), tmp_path / "case.svg", tmp_path / "report.html"):
        said.append(pd.read_parquet(file).to_json() if file.suffix == ".parquet" else file.read_text())
    # The report's cases are gzipped, and gzip in base64 starts with H4sI.
    (packed,) = re.findall(r"H4sI[\w+/=]+", said[-1])
    said.append(json.dumps(unpack(packed)))
    assert "[TARGET]" in said[-1]
    assert not [text[:200] for text in (*said, caplog.text) if "773190500000" in text or "Zq Planted" in text]


@pytest.mark.parametrize("title", [f"Account,{number},Currency,EUR" for number in ("AC7391000", "7391000")])
def test_a_draft_skips_a_statement_s_wide_title_and_offers_none_as_a_label(cli, tmp_path, title):
    rows = [f"2024-01-13,a,b,5,{outcome}" for outcome in ["SAR", "None"] * 6]
    (path := tmp_path / "x.csv").write_text("\n".join([title, "Time,Payer,Payee,Amount,Outcome", *rows, ""]))
    draft = cli("inspect", path)[1]
    assert 'sender = "Payer"' in draft and '"SAR", "None"' in draft and "7391000" not in draft
