import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.answers.parser import Answer, parse_answer, verdict_offset

TYPOLOGIES = [
    "fan-out",
    "fan-in",
    "cycle",
    "scatter-gather",
    "gather-scatter",
    "stack",
    "bipartite",
    "random",
]

SUSPICIOUS = [
    ("**Conclusion:** Suspicious **Explanation:** A1 splits it. **Pattern:** fan-out", "fan-out"),
    ("## Conclusion\nNormal business activity cannot explain this. The transfer is suspicious.", None),
    ("Conclusion: Legitimate purpose is unlikely; the transfer is suspicious.", None),
    ("Conclusion: Suspicious (not a routine payment)", None),
    ("Conclusion: Suspicious because no purpose is evident", None),
    ("Conclusion: Suspicious - no purpose is evident", None),
    ("Conclusion: Suspicious\nExplanation: A1 fans out, so the conclusion is not certain.", None),
    ("Conclusion: Suspicious\nPattern: stack\nIf these are wages, the verdict is benign.", "stack"),
    ("Conclusion: Suspicious\nPattern: cycle\nNote: a firm conclusion is uncertain without names.", "cycle"),
    ("Conclusion: Suspicious\nPattern: gather-scatter (fan-in then fan-out)", "gather-scatter"),
    ("Explanation: A1 fans out, so the conclusion is suspicious.", None),
    ("Conclusion: Suspicious\nExplanation: A1 pays nine accounts.\nPattern: fan-out", "fan-out"),
    ("conclusion:suspicious\r\npattern:FAN-IN", "fan-in"),
    ("**Conclusion:** Suspicious\n**Pattern:** Cycle", "cycle"),
    ("**Conclusion**: **Suspicious**\n**Observed Pattern**: *Gather-Scatter*", "gather-scatter"),
    ("## Conclusion\n\nSuspicious\n\n## Pattern\n\nStack", "stack"),
    ("1. Conclusion: Suspicious\n2. Explanation: loop\n3. Pattern: cycle.", "cycle"),
    ("- Conclusion - Suspicious\n- Pattern - bipartite", "bipartite"),
    ("| Conclusion | Suspicious |\n| Pattern | fan in |", "fan-in"),
    ("> Conclusion: `Suspicious`\n> Pattern: `fan_out`", "fan-out"),
    ("Conclusion: Suspicious. Explanation: it splits. Pattern: scatter gather.", "scatter-gather"),
    ('{"conclusion": "Suspicious", "pattern": "fan-out", "explanation": "not a cycle"}', "fan-out"),
    ('```json\n{\n  "Conclusion": "SUSPICIOUS",\n  "observed_pattern": "stack"\n}\n```', "stack"),
    ("{'verdict': 'suspicious', 'typology': 'random'}", "random"),
    ('{"suspicious": true, "pattern": null}', None),
    ('{"is_suspicious": true, "pattern": ["cycle"]}', "cycle"),
    ('{"prediction": 1}', None),
    ('{"conclusion":"Suspicious","pattern":"fan\\u2011in"}', "fan-in"),
    ("<conclusion>Suspicious</conclusion><pattern>fan-in</pattern>", "fan-in"),
    ("Conclusion: Suspicious\\nPattern: cycle", "cycle"),
    ("So we get $\\boxed{\\text{Suspicious}}$", None),
    ("Conclusion: Suspicious\nPattern: fan\u2011out", "fan-out"),
    ("Conclusion – Suspicious\nPattern: Scatter–Gather", "scatter-gather"),
    ("Conclusion：Ｓｕｓｐｉｃｉｏｕｓ\nPattern：fan\u00adin", "fan-in"),
    ("\ufeffConclusion:\u00a0Suspi\u200bcious\nPattern: FanOut", "fan-out"),
    ("Conclusion: 🚨 Suspicious 🚨", None),
    ("Conclusion: [Suspicious]\nPattern: [fan-out]", "fan-out"),
    ("Conclusion: Highly suspicious (85% confidence)", None),
    ("Conclusion: The transaction is likely part of money laundering.", None),
    ("Conclusion: Yes", None),
    ("Conclusion: Suspicious activity is present", None),
    ("Conclusion: Suspicious\nExplanation: A1 is new. Actually, it is normal for mules to be new.", None),
    ("Conclusion: Not legitimate", None),
    ("Final answer: illicit", None),
    ("Suspicious", None),
    ("SUSPICIOUS - fan-out", "fan-out"),
    ("Suspicious. Payroll would be normal, but this is not payroll.", None),
    ("Is it suspicious? Yes.", None),
    ("The target transfer is suspicious: it closes a cycle pattern.", "cycle"),
    ("I would classify this transaction as suspicious.", None),
    ("This looks suspicious, with random amounts.", None),
    ("Pattern: stack\nExplanation: layers\nConclusion: Suspicious", "stack"),
    ("<think>Conclusion: Not Suspicious? Pattern: cycle</think>Conclusion: Suspicious", None),
    ("Conclusion: Not Suspicious, I guess.</think>\nConclusion: Suspicious", None),
    ("<|channel|>analysis<|message|>It is benign.<|end|><|channel|>final<|message|>Suspicious", None),
    ("Conclusion: Not Suspicious\nLet me look again.\nConclusion: Suspicious\nPattern: cycle", "cycle"),
    ("Conclusion: Not Suspicious\nWait, the money returns, so it is suspicious.", None),
    ("Conclusion: ~~Not Suspicious~~ Suspicious", None),
    ("Conclusion: Suspicious\nExplanation: A2 alone is not suspicious, and its activity is normal.", None),
    ("Conclusion: Suspicious\nExplanation: checked for payroll. Result: no, none found.", None),
    ("Conclusion: Suspicious\nExplanation: Is it payroll? Answer: no.", None),
    (
        "Conclusion: Suspicious\nExplanation: Actually, the amount alone is normal. It is normal to split.",
        None,
    ),
    ("Conclusion: Suspicious\nPattern: not a cycle but a fan-in", "fan-in"),
    ("Conclusion: Suspicious\nPattern: fan-out (possibly scatter-gather)", "fan-out"),
    ("Conclusion: Suspicious\nPattern: none (closest: stack)", None),
    ("Conclusion: Suspicious\nPattern: smurfing", None),
    ("Conclusion: Suspicious\nPattern: fan-out, fan-in, cycle, stack", None),
    ("Conclusion: Suspicious | Explanation: a loop | Pattern: cycle", "cycle"),
    (
        "Conclusion: Suspicious\nExplanation: Small legs. On closer inspection, alone it looks legitimate, "
        "but the funds return.\nPattern: cycle",
        "cycle",
    ),
    ("Conclusion: Not Suspicious\nExplanation: Routine. Wait, it is suspicious.\nPattern: cycle", "cycle"),
    ("Conclusion: Suspicious\nExplanation: The alternative conclusion - legitimate pay - fails.", None),
    ("Conclusion: Suspicious\nPattern: Gather–scatter (fan-in followed by fan-out)", "gather-scatter"),
    ("Conclusion: Suspicious\nPattern: Fan-out, possibly the start of a scatter-gather or stack", "fan-out"),
    ("Conclusion: Suspicious\nPattern: cycle\nExplanation: A clear pattern: A1 pays A2.", "cycle"),
    ("Conclusion—Suspicious\nPattern—Stack", "stack"),
    ("Conclusion: Mildly suspicious", None),
    ("Conclusion: Suspicious, low confidence", None),
    ("Conclusion: Suspicious (low confidence)", None),
    ("Conclusion: Suspicious (low)", None),
    ("Conclusion (target transfer A1→A2): Suspicious", None),
    ("Step 3 result: no, nothing returns.\nThe transfer is suspicious, with a fan-out pattern.", "fan-out"),
]

BENIGN = [
    "## Conclusion\nSuspicious indicators are absent, so the transfer is **Not Suspicious**.",
    "## Conclusion\nLaundering typologies such as cycle do not apply. The transfer is not suspicious.",
    "Conclusion: Laundering unlikely given the routine payments",
    "Conclusion: Suspicious activity was not detected in the target transfer.",
    '{"verdict":{"suspicious":false,"pattern":"none"}}',
    "Conclusion: Suspicious - No",
    "Conclusion: [ ] Suspicious [x] Not Suspicious",
    "Conclusion:\n☐ Suspicious\n☑ Not Suspicious",
    "Conclusion:\n1. Not Suspicious",
    "Conclusion: Not\nSuspicious",
    "Conclusion: Not Suspicious—no pattern found",
    "Conclusion: Not sufficiently suspicious",
    "Conclusion: Not Suspicious Explanation: routine Pattern: none",
    "Conclusion: Not Suspicious\nPattern: none\n\nExample 13\n0 A1>A2 5.00\nConclusion: Suspicious",
    "Conclusion: Not Suspicious\nExplanation: Regular payroll.\nPattern: none",
    "Conclusion: NOT SUSPICIOUS\nPattern: fan-out",
    "Conclusion: **Not** Suspicious",
    "Conclusion: not_suspicious",
    "Conclusion: NotSuspicious",
    "Conclusion: Not\u2011Suspicious",
    "Conclusion: Non-suspicious",
    "Conclusion: Unsuspicious",
    "Verdict: benign",
    "Classification: Legitimate",
    "Conclusion: No",
    "Conclusion: No suspicious activity detected.",
    "Conclusion: No evidence of money laundering",
    "Conclusion: No suspicious activity was detected",
    "Conclusion: Probably not suspicious",
    "Conclusion: Unlikely to be suspicious",
    "Conclusion: This transfer doesn’t appear to be suspicious.",
    "Conclusion: Suspicious activity was not found, so the transfer is benign.",
    '{"conclusion": "Not Suspicious", "explanation": "nothing suspicious"}',
    '{"suspicious": false}',
    "Suspicious: No",
    "Not Suspicious.",
    "No, not suspicious.",
    "After review:\n\n**Not Suspicious**",
    "The answer is Not Suspicious.",
    "It isn't suspicious.",
    "I do not consider this transfer suspicious.",
    "At first it looks suspicious. Overall, the transaction is legitimate.",
    "[THINK]Conclusion: Suspicious[/THINK]Conclusion: Not Suspicious",
    "Conclusion: Suspicious\nOn second thought, this is not suspicious.",
    "Conclusion: Suspicious\nCorrection: Not Suspicious",
    "Conclusion: Suspicious | Not Suspicious\n\nConclusion: Not Suspicious",
    "Conclusion: Not Suspicious\nExplanation: a suspicious transfer would show a cycle pattern.",
    "Conclusion: Uncertain\nFinal verdict: Not Suspicious",
    "## Conclusion\n\nOn balance, **Not Suspicious**.",
    "Conclusion: Not Suspicious\nExplanation: One might reach the opposite conclusion: suspicious layering.",
    "Conclusion: Not Suspicious\nExplanation: A3 is odd. Actually, it is suspicious, but apart from A1.",
    "Conclusion: No clear evidence of money laundering",
    "Conclusion: Leaning Not Suspicious",
    "Conclusion: Money laundering unlikely",
    "Conclusion: Suspicious activity not detected",
    "Conclusion: Laundering risk is low",
    "Conclusion: Suspicious: No",
]

NON_ANSWERS = [
    ("Conclusion: Money laundering cannot be established from this data.", "unparsed"),
    ("Conclusion: Money laundering cannot be ruled out.", "unparsed"),
    (None, "empty"),
    (" \n\t", "empty"),
    ("<think>It is suspicious.</think>", "empty"),
    ("Conclusion: Uncertain\nPattern: none", "abstained"),
    ("Conclusion: Cannot be determined", "abstained"),
    ('{"conclusion": "insufficient information"}', "abstained"),
    ("I'm sorry, but I can't help with that.", "abstained"),
    ("Conclusion: Suspicious | Not Suspicious", "unparsed"),
    ("Conclusion: Suspicious | Not Suspicious | Uncertain\nPattern: <typology or none>", "unparsed"),
    ("Conclusion: Suspicious or Not Suspicious", "unparsed"),
    ("Conclusion: Suspicious/Not Suspicious", "unparsed"),
    ("Conclusion: <Suspicious or Not Suspicious>", "unparsed"),
    ("Conclusion:", "unparsed"),
    ("Conclusion: 1. A1 pays A2.", "unparsed"),
    ("Suspicious transfers often form cycles.", "unparsed"),
    ("Conclusion: Money laundering schemes have many forms.", "unparsed"),
    ("We must decide whether this transfer is suspicious.", "unparsed"),
    ("The transfer is suspicious if it closes a loop.", "unparsed"),
    ("The transfer is suspicious. The transfer is not suspicious.", "unparsed"),
    ("Conclusion: Normal-looking on its face, but odd", "unparsed"),
    ("Conclusion: Legitimate explanations are unlikely", "unparsed"),
    ("Pattern: fan-out", "unparsed"),
    ("A1 -> A2 500.00 Euro", "unparsed"),
]


# As SmolLM2-135M-Instruct wrote them on simulated cases, with whether the token limit ended each.
SMOLLM2 = [
    (
        'Based on the provided information, the account marked "A1 business 737" is not suspicious. '
        "It is a legitimate business that has been opened for",
        True,
        Answer(0),
    ),
    ("The TARGET transfer appears to be money laundering.", False, Answer(1)),
    (
        "Yes, the transfer is suspicious of money laundering. The amount of $3511.77 US Dollar",
        True,
        Answer(1),
    ),
    (
        "Based on the given information, the target transfer is suspicious. "
        'The sender\'s name is "A1" and the amount',
        True,
        Answer(1),
    ),
    (
        "Based on the given information, the target transfer is suspicious. "
        "The sender has sent a message to the recipient, but the",
        True,
        Answer(1),
    ),
    (
        "Based on the provided information, the account is not suspicious. The account is marked as TARGET, "
        "which means it is a commercial account. The account holder",
        True,
        Answer(0),
    ),
    (
        'Based on the provided information, the account marked "A1 business" is not suspicious. '
        "It is a legitimate business that has been registered and is open at the",
        True,
        Answer(0),
    ),
    (
        '"Suspicious" or "Not Suspicious" is a classification that indicates the nature of the transfer.\n\n',
        True,
        Answer(status="overrun"),
    ),
    (
        "Laundering patterns:\n- structuring: cash is split into deposits that stay under a reporting "
        "threshold\n- layering: funds are passed along a chain of accounts to hide their origin\n"
        "- mule_network",
        True,
        Answer(status="overrun"),
    ),
]


def read(text, typologies=TYPOLOGIES, **options):
    return parse_answer(text, typologies, **options)._replace(guessed=False)


@pytest.mark.parametrize(("text", "cut_short", "expected"), SMOLLM2)
def test_a_real_model_s_answers(text, cut_short, expected):
    assert read(text, TYPOLOGIES, cut_short=cut_short) == expected


@pytest.mark.parametrize(("text", "typology"), SUSPICIOUS)
def test_suspicious(text, typology):
    assert read(text, TYPOLOGIES) == Answer(1, None, typology)


@pytest.mark.parametrize("text", BENIGN)
def test_benign(text):
    assert read(text, TYPOLOGIES) == Answer(0)


@pytest.mark.parametrize(("text", "status"), NON_ANSWERS)
def test_non_answers(text, status):
    assert read(text, TYPOLOGIES) == Answer(status=status)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Conclusion: Suspicious\nExplanation: A1 pa", Answer(1)),
        ("Conclusion: Not", Answer(status="overrun")),
        ("Conclusion: Suspicious |", Answer(status="overrun")),
        ("<think>Conclusion: Suspicious, unless", Answer(status="overrun")),
        ("At first the transfer looks suspicious. However", Answer(status="overrun")),
        ("The transfer is suspicious. It is not suspicious in amount", Answer(status="overrun")),
        ("Let us see. The transfer is suspicious.", Answer(status="overrun")),
        ("", Answer(status="overrun")),
    ],
)
def test_an_answer_cut_short_must_have_reached_its_conclusion(text, expected):
    assert read(text, TYPOLOGIES, cut_short=True) == expected


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Structuring", "structuring"),
        ("mule network", "mule_network"),
        ("Mule-Networks", "mule_network"),
        ("`mule_network`", "mule_network"),
        ("layering", "layering"),
        ("rapid layering", "Rapid Layering"),
        ('"Smurfing (cash)"', "Smurfing (cash)"),
        ("GELDWÄSCHE über Dritte", "Geldwäsche über Dritte"),
        ("地下銀行", "地下銀行"),
        ("T.1+", "T.1+"),
        ("T.10", None),
        ("none of these", None),
        ("fan-out", None),
    ],
)
def test_typologies_are_the_release_s_own(written, name):
    names = ["structuring", "layering", "mule_network", "Rapid Layering", "Smurfing (cash)", "T.1+", "?"]
    names += ["Geldwäsche über Dritte", "地下銀行"]
    assert read(f"Conclusion: Suspicious\nPattern: {written}", names) == Answer(1, None, name)


@given(st.text(), st.lists(st.text(), max_size=3), st.booleans())
def test_any_text_gives_a_prediction_or_a_status(text, typologies, cut_short):
    answer = parse_answer(f"Conclusion: Suspicious\nPattern: {text}" * cut_short + text, typologies)
    assert (answer.prediction is None) != (answer.status is None)
    assert answer.typology in [None, *typologies]


@given(st.sampled_from(BENIGN), st.sampled_from([text for text, _ in SUSPICIOUS if "<" not in text]))
def test_thoughts_never_change_the_verdict(answer, thought):
    assert read(f"<think>{thought}</think>{answer}", TYPOLOGIES) == Answer(0)


DRAFT = "One bank. For now:\nConclusion: Suspicious\nPattern: fan-out\nStill, they were paid in May"
CLEARED = "Conclusion: Not Suspicious\nExplanation: Both are old suppliers.\nPattern: none"
FLAGGED = "Conclusion: Suspicious\nExplanation: The money comes back to A1.\nPattern: cycle"
MARKERS = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>",
    ),
    ("analysis", "assistantfinal"),
    ('<details type="reasoning">', "</details>"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),
    ("## Thinking\n", "\n## Final Response\n"),
    # No family has these, so only their form can tell.
    ("<mull>", "</mull>"),
    ("<|ponder_start|>", "<|ponder_end|>"),
    ("[MUSE]", "[/MUSE]"),
    ("<｜begin▁of▁brooding｜>", "<｜end▁of▁brooding｜>"),
]


@pytest.mark.parametrize(("opener", "closer"), MARKERS)
@pytest.mark.parametrize("template_opens", [False, True])
def test_reasoning_is_never_the_verdict(opener, closer, template_opens):
    thought = ("" if template_opens else opener) + DRAFT
    assert parse_answer(thought + closer + CLEARED, TYPOLOGIES) == Answer(0)
    assert read(thought + closer + "Not Suspicious") == Answer(0)
    assert read(thought + closer + "Suspicious") == Answer(1)
    assert read(thought + closer + "I am hungry.") == Answer(status="unparsed")
    assert read(thought + closer + CLEARED[:45], cut_short=True) == Answer(0)
    assert read(thought + closer + "Conclu", cut_short=True) == Answer(status="overrun")
    whole = thought + closer
    for end in range(len(whole) + 1):
        assert read(whole[:end], cut_short=True) == Answer(status="overrun"), whole[:end]
    assert (whole + CLEARED)[verdict_offset(whole + CLEARED) :].startswith("Not Suspicious\nExplanation")


@pytest.mark.parametrize(
    "text",
    [
        f"{FLAGGED}<|im_end|>",
        f"{FLAGGED}</s>",
        f"{FLAGGED}<end_of_turn>\n",
        f"{FLAGGED}<|im_end|>\n<|im_start|>user\nAnd the next?\n{CLEARED}",
        f"<|im_start|>assistant\n{FLAGGED}<|im_end|>",
        f"<|start_header_id|>assistant<|end_header_id|>\n\n{FLAGGED}<|eot_id|>",
        f"<|START_RESPONSE|>{FLAGGED}<|END_RESPONSE|>",
        f"<think>Benign?</think><answer>\n{FLAGGED}\n</answer>",
        f"<assessment>\n{FLAGGED}\n</assessment>",
        f"{FLAGGED}\n<reasoning>Conclusion: Not Suspicious</reasoning>",
        f"<thinking>{CLEARED}<reflection>No.</reflection>{CLEARED}</thinking><output>{FLAGGED}</output>",
        FLAGGED.replace("The money", "The [TARGET] money of <A1> [see the end of it]"),
        FLAGGED.replace("Suspicious", "<|begin_of_box|>Suspicious<|end_of_box|>"),
        FLAGGED.replace("The money", "A clerk's verdict: benign. Conclusion: legitimate, he says, yet it"),
        f"{FLAGGED}\n\nWere these wages, we would write conclusion: benign.",
        '{"conclusion": "Suspicious", "explanation": "<think>Conclusion: No", "pattern": "cycle"}',
    ],
)
def test_what_surrounds_an_answer_does_not_hide_it(text):
    assert read(text) == Answer(1, None, "cycle")


@pytest.mark.parametrize(
    ("text", "guessed"),
    [
        (FLAGGED, False),
        (f"Let me see.\n\n{FLAGGED}", False),
        ("- **Conclusion:** Not Suspicious\n- **Explanation:** Wages.", False),
        ("Pattern: none\nExplanation: Wages.\nConclusion: Uncertain", False),
        ('```json\n{"conclusion": "Suspicious", "explanation": "", "pattern": "stack"}\n```', False),
        ("Hello", False),
        ("This transfer looks suspicious.", True),
        ("Conclusion: probably fine, so not suspicious\nVerdict: benign", True),
        (f"{CLEARED}\nWait, it is suspicious.", True),
        (f"{CLEARED}\n{FLAGGED}", True),
        ("I cannot tell.", True),
    ],
)
def test_an_answer_says_whether_it_needed_a_guess(text, guessed):
    assert parse_answer(text, TYPOLOGIES).guessed is guessed


def test_json_that_is_cut_short_counts_once_its_verdict_is_whole():
    text = '{"conclusion": "Not Suspicious", "explanation": "Wages, not a \\"cycle\\".", "pattern": "none"}'
    whole = text.index('",') + 1
    assert {read(text[:end], cut_short=True) for end in range(whole, len(text))} == {Answer(0)}
    assert Answer(1) not in {read(text[:end], cut_short=True) for end in range(whole)}


@pytest.mark.parametrize(
    ("written", "probability"),
    [("0.85", 0.85), ("**0.85**", 0.85), ("85%", 0.85), ("0,85", 0.85), (".5.", 0.5), ("1", 1), ("0", 0),
     ("1e-3", 0.001), ("85", None), ("0.6-0.8", None), ("1/3", None), ("high", None), ("-0.2", None)],
)  # fmt: skip
def test_a_stated_probability(written, probability):
    assert parse_answer(f"{FLAGGED}\nProbability: {written}", TYPOLOGIES).probability == probability


def test_a_probability_comes_from_the_answer_and_never_from_the_reasoning():
    assert parse_answer(f"<think>Probability: 0.9</think>{CLEARED}", TYPOLOGIES).probability is None
    assert parse_answer('{"conclusion": "Not Suspicious", "probability": 0.0}', TYPOLOGIES).probability == 0


@pytest.mark.parametrize("verdict", [FLAGGED, "My verdict: illicit\nPattern: cycle"])
def test_a_verdict_is_found_anywhere_in_a_long_answer(verdict):
    filler = "The list goes on.\n" * 2000
    for text in (f"{verdict}\n{filler}", filler + verdict, f"{filler}{verdict}\n{filler}"):
        assert read(text) == Answer(1, None, "cycle")
