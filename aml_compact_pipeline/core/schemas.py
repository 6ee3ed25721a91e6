"""The tables that stages hand on and a release holds."""

import pyarrow as pa

# `data/test-*.parquet`. A kind of release may add columns after these.
CASES = pa.schema(
    [
        ("case_id", pa.string()),
        ("row", pa.int64()),
        ("label", pa.int8()),
        ("typology", pa.string()),
        ("score", pa.float64()),
        ("stratum", pa.string()),
        ("stratum_population", pa.int64()),
        ("ht_weight", pa.float64()),
        ("context_rows", pa.list_(pa.int64())),
        ("graph_text", pa.string()),
        ("prompt", pa.string()),
        ("prompt_hash", pa.string()),
    ]
)


# `data/transfers.parquet`: each transfer that a case's text shows one by one, as the text gives it.
TRANSFERS = pa.schema(
    [
        ("case_id", pa.string()),
        ("row", pa.int64()),
        ("source", pa.string()),  # the account's name in the text
        ("target", pa.string()),
        ("seconds", pa.float64()),  # after the target transfer; negative before it
        ("amount", pa.float64()),
        ("currency", pa.string()),
        ("amount_received", pa.float64()),
        ("receiving_currency", pa.string()),
        ("payment_format", pa.string()),
        ("is_target", pa.bool_()),
    ]
)


# `data/demonstrations.parquet`: training cases for few-shot prompts.
DEMONSTRATIONS = pa.schema(
    [("row", pa.int64()), ("label", pa.int8()), ("typology", pa.string()), ("graph_text", pa.string())]
)
