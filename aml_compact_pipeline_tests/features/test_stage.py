from aml_compact_pipeline_tests.small import make_build


def test_a_missing_rate_and_a_spent_budget_are_each_named_once_even_on_reuse(small, capsys):
    path = small.raw / "small_Trans.csv"
    path.write_text(path.read_text().replace("Euro", "Krona"))
    for reused in (False, True):
        output = make_build(small, "features.slice_rows=2000", "features.cycle_budget=1").ensure(
            "graph_features"
        )
        said, over = capsys.readouterr().err, output.summary["rows_over_cycle_budget"]
        assert (output.reused, output.summary["slices"] > 1, over > 0) == (reused, True, True)
        assert said.count("no exchange rate for 'Krona'") == said.count(f"{over:,} of the rows hit") == 1
