from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, pay


def test_a_pair_is_not_new_where_the_text_counts_an_earlier_payment_that_it_does_not_list():
    contexts = contexts_of(ledger_of([pay(0, "a", "b"), pay(5, "a", "b")]), format="valued")
    cases = contexts.cases.to_pandas().rename(columns={"row": "case_id"})
    transfers = contexts.transfers.to_pandas().rename(columns={"case_row": "case_id"})
    assert signs(cases, transfers[transfers["is_target"]])["new_pair"].tolist() == [True, False]
