"""The SHA-256 of IBM's own AMLworld files, where it is known."""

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
