import tomllib
import traceback

import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.sources.made_up import HEADER, MAPPING, ROW, read_own, read_text

SECRET = "GB29NWBK60161331926819"


def test_a_ledger_is_private_and_blank_labels_are_context(tmp_path):
    mapping = MAPPING + 'typology = "why"\nscore = "risk"\nalert = "hit"\nattempt = "case"\n'
    mapping += '[labels]\nillicit = ["SAR"]\nbenign = ["cleared", 1]\nunknown = ["open"]'
    ledger = read_own(
        tmp_path,
        mapping,
        bad=["sar", "Cleared", "", "open", "1.0", "SAR"],
        why=["Mule ring", "Payroll", "Mule ring", "", "", ""],
        risk=["0.9", "12%", "", "3", "0", "1"],
        hit=["Y", "n", "", "1", "0", "TRUE"],
        case=["K-9", "K-1", "", "", "", "K-2"],
    )
    assert ledger.transactions.select(["label", "typology", "own_score", "alert", "attempt"]).to_pydict() == {
        "label": [1, 0, None, None, 0, 1],
        "typology": ["Mule ring", None, None, None, None, None],
        "own_score": [0.9, 0.12, None, 3, 0, 1],
        "alert": [1, 0, 0, 1, 0, 1],
        "attempt": [0, None, None, None, None, 1],
    }
    assert (ledger.info.private, ledger.info.licence, ledger.info.typologies) == (True, None, ["Mule ring"])


def test_one_label_needs_no_list_and_alerts_may_be_in_german(tmp_path):
    mapping = MAPPING + 'alert = "hit"\n[labels]\nillicit = "SAR"\nbenign = 2'
    table = read_own(tmp_path, mapping, bad=["SAR", "2"], hit=["Nein", "ja"]).transactions
    assert (table["label"].to_pylist(), table["alert"].to_pylist()) == ([1, 0], [0, 1])


def test_a_setting_given_outside_the_mapping_wins(tmp_path):
    mapping = MAPPING + '[source]\ntime_zone = "Asia/Tokyo"'
    hours = [
        read_own(tmp_path, mapping, when=["2024-01-01 10:00"], settings=given).transactions[0][0].as_py().hour
        for given in ({}, {"time_zone": "UTC"})
    ]
    assert hours == [1, 10]


def test_a_second_header_in_another_order_is_refused(tmp_path):
    turned = HEADER.replace("From Bank", "?").replace("To Bank", "From Bank").replace("?", "To Bank")
    with pytest.raises(UserError, match="line 3"):
        read_text(tmp_path, f"{HEADER}\n{ROW}\n{turned}\n{ROW}\n")


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (["escalated"] * 5, "'escalated'"),
        (["see Zq Planted"], "a value shaped like 'xxx xx xxxxxxx'"),
        (["yes, Zq"] * 9 + ["yes"], "a value shaped like 'xxx, xx'"),
    ],
)
def test_an_unlisted_label_is_shown_only_if_it_is_common(tmp_path, labels, shown):
    with pytest.raises(UserError, match=rf"line 32, column 'bad': {shown} is no known label.*\[labels\]"):
        read_own(tmp_path, bad=["0"] * 30 + labels)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (MAPPING.replace('label = "bad"', ""), "a build needs them.*columns"),
        (MAPPING.replace('"bad"', '""'), "columns.label: it is empty"),
        (MAPPING.replace('"bad"', '"worse"'), "no column 'worse'.*'when', 'from'"),
        (MAPPING.replace('"bad"', "“bad”"), "not valid TOML.*line 6"),
        (MAPPING + 'curency = "x"', "columns.curency is not known: use one of .*currency"),
        (MAPPING + 'sender_bank = "x"', "both sender_bank and receiver_bank"),
        (MAPPING + 'payment_format = "bad"', "one column for label and payment_format"),
        (MAPPING + '[labels]\nbenign = [""]', "blank label is always context"),
        (MAPPING + '[labels]\nbenign = ["a"]\nillicit = ["A"]', "in two lists"),
        (MAPPING + '[source]\ntime_zone = "Paris"', "source.time_zone: not the name of a time zone"),
    ],
    ids=range(10),
)
def test_a_bad_mapping_is_refused(tmp_path, mapping, message):
    with pytest.raises(UserError, match=message):
        read_own(tmp_path, mapping, x=["1"])


@pytest.mark.parametrize(
    "text",
    [
        f"when,from,to,sum,bad,kind\n{SECRET},a,b,1,0,x\n",
        f"when,from,to,sum,bad,kind\n2024-01-01,a,b,{SECRET},0,x\n",
        f"when,from,to,sum,bad,kind\n2024-01-01,a,b,1,{SECRET},x\n",
        f"when,from,to,sum,bad,kind\n2024-01-01,a,b,1,0,x\n2024-01-01,{SECRET}\n",
        f"when,from,to,sum,bad,kind\n2024-01-01,{SECRET},b,1,0,rent for {SECRET}\n",
        f"1 Jan 2024,{SECRET},b,€1,no,x\n",
        f"Statement of {SECRET}\ntime,payer,payee,sum,bad,kind\n2024-01-01,a,b,1,0,x\n",
    ],
    ids=range(7),
)
def test_no_refusal_shows_an_account(tmp_path, text):
    with pytest.raises(UserError) as refusal:
        read_text(tmp_path, text, mapping=MAPPING + 'payment_format = "kind"')
    assert SECRET[4:14] not in "".join(traceback.format_exception(refusal.value))


def test_free_text_is_no_category(tmp_path):
    with pytest.raises(UserError, match=r"line 1002, column 'memo'.*limit of 1,000"):
        read_own(tmp_path, MAPPING + 'payment_format = "memo"', memo=[f"bill {n}" for n in range(1001)])


def test_a_fault_in_a_private_ledgers_patterns_shows_no_account(tmp_path):
    row = ROW.replace("AAAA00010", "7731905000000012.0")
    (patterns := tmp_path / "patterns.txt").write_text(
        f"BEGIN LAUNDERING ATTEMPT - CYCLE\n{row}\nEND LAUNDERING ATTEMPT\n"
    )
    (mapping := tmp_path / "mapping.toml").write_text(MAPPING)
    (ledger := tmp_path / "ledger.csv").write_text(
        ",".join(tomllib.loads(MAPPING)["columns"].values()) + "\n"
    )
    with pytest.raises(UserError, match=r"patterns\.txt, line 2.*rounded") as refusal:
        read_dataset({"transactions": ledger, "mapping": mapping, "patterns": patterns}, SourceSettings())
    assert "7731905" not in str(refusal.value)


def test_none_among_a_ledger_s_own_words_must_be_listed(tmp_path):
    mapping, outcomes = MAPPING + '[labels]\nillicit = "SAR"\nbenign = ["Cleared"]', ["SAR", "None", ""]
    with pytest.raises(UserError, match="'None' is no known label"):
        read_own(tmp_path, mapping, bad=outcomes)
    listed = read_own(tmp_path, mapping.replace('"Cleared"', '"none"'), bad=outcomes)
    assert listed.transactions["label"].to_pylist() == [1, 0, None]
    assert read_own(tmp_path, bad=["1", "None"]).transactions["label"].to_pylist() == [1, None]


@pytest.mark.parametrize(
    ("account", "channel", "refused"),
    [
        ("739100073542", "SO_739100073542", True),
        ("739100073542", "acct739100073542x", True),
        ("DE89 7391 0007 3542", "via de89739100073542", True),
        ("DE89739100073542", "via DE89 7391 0007 3542", True),
        ("Treasury", "to_Treasury", True),
        ("739100073542", "SO_739100073543", False),
        ("Credit", "Accreditation", False),
    ],
)
def test_an_account_is_found_inside_a_category(tmp_path, account, channel, refused):
    mapping, columns = MAPPING + 'payment_format = "way"', {"to": [account], "way": [channel]}
    if refused:
        with pytest.raises(UserError, match="holds account numbers"):
            read_own(tmp_path, mapping, **columns)
    else:
        assert read_own(tmp_path, mapping, **columns).transactions["payment_format"].to_pylist() == [channel]


def test_an_offset_that_may_be_minutes_is_refused(tmp_path):
    with pytest.raises(UserError, match="hours or minutes"):
        read_own(tmp_path, MAPPING + 'time_zone = "zone"', when=["2024-01-01 10:00"], zone=["-240"])
