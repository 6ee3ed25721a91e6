"""The variants in which a model investigates a case with tools."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aml_compact_pipeline.answers import Reply
from aml_compact_pipeline.contexts import TOOLS_VERSION, Investigation, Transcript
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.prompts import AGENT_VARIANTS, environment, explained
from aml_compact_pipeline.release import Release

FROM_TARGET, FROM_GRAPH = AGENT_VARIANTS
DEFAULT_CALLS = 20
MOST_CALLS = 500

# One turn submits. The others allow for a reminder to use the tools, and for a corrected submission.
_SPARE_TURNS = 4


@dataclass(frozen=True)
class Agent:
    release: Release
    variant: str
    max_calls: int = DEFAULT_CALLS
    max_case_tokens: int | None = None
    """Input and output, over all the turns of a case."""
    confidence: str | None = None
    check_counts: bool = True
    """Whether the server's token counts are trusted to show that it cut a conversation."""

    @property
    def most_turns(self) -> int:
        return self.max_calls + _SPARE_TURNS

    @property
    def setup(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("max_calls", "max_case_tokens", "confidence")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def template(self) -> str:
        loader = environment().loader
        assert loader is not None
        return loader.get_source(environment(), self._template_name)[0]

    @property
    def _template_name(self) -> str:
        return "investigate-period.jinja" if self.release.manifest.unit.by_period else "investigate.jinja"

    def open(self, case_id: str) -> Investigation:
        case = self.release.ledger.open(case_id, self._graph_texts.get(case_id))
        case.needs_confidence = self.confidence == "stated"
        return case

    def prompt(self, case_id: str) -> str:
        return self._render(self.open(case_id).opening, self.max_calls)

    def closing_prompt(self, shown: str) -> str:
        """The plain question on all that was found, since a tool call comes with no log-probabilities."""
        return self._render(shown, None)

    def sent_hash(self, case_id: str, prompt: str) -> str:
        """The same prompt is another question if the tools would answer otherwise."""
        ledger = self.release.ledger
        seen = ledger.hash_at(int(ledger.targets.at[case_id, "position"]))
        return prompt_hash(digest([prompt, seen, ledger.past_only, TOOLS_VERSION]))

    def is_about(self, case_id: str, reply: Reply) -> bool:
        """Two transfers can have the same opening, and other surroundings."""
        target = self.open(case_id).transcript().positions[0]
        return reply.transcript is not None and Transcript.read(reply.transcript).positions[0] == target

    @cached_property
    def _graph_texts(self) -> dict[str, str]:
        cases = self.release.cases
        return cases.set_index("case_id")["graph_text"].to_dict() if self.variant == FROM_GRAPH else {}

    def _render(self, case: str, max_calls: int | None) -> str:
        manifest, template = self.release.manifest, environment().get_template(self._template_name)
        about = {
            "typologies": explained(manifest.typologies),
            "one_in": manifest.one_in,
            "unit": manifest.unit,
        }
        rules = {"past_only": self.release.ledger.past_only, "stated": self.confidence == "stated"}
        return template.render(
            case=case, max_calls=max_calls, conventions=manifest.conventions, **about, **rules
        )


def agent_for(
    release: Release, variant: str, max_calls: int | None = None, max_case_tokens: int | None = None
) -> Agent | None:
    """None for a variant of fixed text."""
    name = variant.lower().replace("_", "-")
    limits = {"--max-calls": max_calls, "--max-case-tokens": max_case_tokens}
    for flag, limit in limits.items():
        if limit is not None and name not in AGENT_VARIANTS:
            raise UserError(f"{flag} limits a model's use of tools, so it needs --variant {FROM_TARGET}.")
        if limit is not None and (type(limit) is not int or limit < 1):
            raise UserError(f"{flag} must be a whole number from 1, and not {limit!r}.")
    if max_calls is not None and max_calls > MOST_CALLS:
        raise UserError(f"--max-calls is at most {MOST_CALLS}, since each call sends all earlier ones again.")
    calls = max_calls or DEFAULT_CALLS
    return Agent(release, name, calls, max_case_tokens) if name in AGENT_VARIANTS else None
