"""The SHA-256 of IBM's own AMLworld files, where it is known."""

AMLWORLD_LAYOUT = "amlworld"

ORIGINALS: dict[str, dict[str, str]] = {
    "HI-Small": {
        "transactions": "b19d39f515523373f991b689c07e11e7b0b95c17a2c27a87d91584ae16c5b040",
        "patterns": "2c546b5ce6009e73851f0139af053cf845f08bf92f3bc82fe1eb937dec2ef39b",
    },
    "LI-Small": {
        "transactions": "f7a9940339c78b5d1476071505b5867c0f5319640b9c4279d13f531bf965319d",
        "patterns": "734c15b7ff4be1a04a3529bd1524b92c1e8b62289d3ce4881423596ee47a208f",
    },
}
# The transactions that are public whatever their name. The larger sets' checksums are as others report them,
# so `download` does not insist on them.
PUBLIC = {
    *(files["transactions"] for files in ORIGINALS.values()),
    "9b959ae4e3d2926a8f10f6bab196f595c308a49a0a2c3d7b1a060cdd9203a991",  # HI-Slice
    "3126afb8155e7c8815d62bc5370549a7b5ae6bf7dfe872b3cd7813e66a3d7ff5",  # HI-Medium
    "0fc89584453c97472b1bfde7ca746e21d7167140c22a6c4875272b197a4a3910",  # LI-Medium
    "d13635e297c64673826217631fb88d635c4f506052e1bde833895eda2a65c3f2",  # HI-Large
}
