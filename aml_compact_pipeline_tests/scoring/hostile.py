"""Texts of the kinds that make a regular expression slow, or a parser crash."""

import random

PIECES = [
    "Conclusion: ", "Conclusion: Suspicious\n", "Explanation: ", "Explanation: it moves on.", "Pattern: ",
    "Probability: ", "verdict is ", "it is suspicious ", "not ", "likely ", "wait ", "if ",
    "fan-out ", "cycle ", "<a ", "~~", "by ",
    "<think>", "</think>", "<|channel|>", "<|end|>", "<mull>", "</mull>", "[THINK]", "<", "[", "<|",
    '{"conclusion": "Suspicious"', '{"a":', '"', "\\u", "\\ud800", "\\boxed", "```", "*", "|", "(", "_", "-",
    "A1", "A1 -> A2 -> ", "A1, ", "A{n}, ", "A{n}>", "A{n} paid A{n} ", "and paid A{n} ", "from ", "to ",
    "{n}.25 ", "${n} ", "{n},", "9", "1,000", " Euro", "<t{w}>", "</t{w}>", "[T{W}]", "{w} ", "\n", " ", ",",
    ". ", ":", "\t", "\r", "\x00", "\ufdfa", "\u0301", "\u0316\u0301", "ſ", "İ", "٣", "²", "\ue000", "🚨",
]  # fmt: skip


def hostile(seed, length):
    """The first seeds repeat one piece each. Later ones repeat a mixture, after a start of their own."""
    draw = random.Random(seed)
    if seed < len(PIECES):
        start, unit = [], [PIECES[seed]]
    else:
        start, unit = (
            draw.choices(PIECES, k=draw.randint(0, 3)),
            draw.choices(PIECES, k=draw.choice([2, 3, 5, 40])),
        )
    parts, size = start, 0
    while size < length:
        word = "".join(draw.choices("bcdfgjkqvwxz", k=4))
        block = "".join(unit).replace("{n}", str(draw.randrange(9999))).replace("{w}", word)
        parts.append(block.replace("{W}", word.upper()) * (1 if "{" in "".join(unit) else 50))
        size += len(parts[-1])
    return "".join(parts)[:length]
