"""What a variant asks of a model about each case, and how."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.answers import Reply, variant_label
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.evaluation.agent import Agent, agent_for
from aml_compact_pipeline.evaluation.confidence import LOGPROBS
from aml_compact_pipeline.evaluation.endings import request
from aml_compact_pipeline.prompts import answer_schema
from aml_compact_pipeline.release import CaseSet, Release, render_variant, template_text

if TYPE_CHECKING:
    from inspect_ai.model import GenerateConfig, Model


@dataclass(frozen=True)
class Questions:
    label: str
    """The variant, as the predictor records it."""
    prompts: dict[str, str]
    """By case id, in the release's order."""
    template: str
    setup: dict[str, Any] = field(default_factory=dict)
    """All else that shapes the answers."""
    config: dict[str, Any] = field(default_factory=dict)
    """What each request holds beside the decoding settings, by Inspect's names."""
    agent: Agent | None = None

    @property
    def stated(self) -> bool:
        return self.setup.get("confidence") == "stated"

    def sent_hash(self, case_id: str) -> str:
        prompt = self.prompts[case_id]
        return self.agent.sent_hash(case_id, prompt) if self.agent else prompt_hash(prompt)

    async def ask(self, model: "Model", config: "GenerateConfig", case_id: str) -> Reply:
        """One reply, however many requests that takes. `eval` and the Inspect task both ask so."""
        from aml_compact_pipeline.evaluation.agent_loop import Conversation  # It loads Inspect.

        if self.agent is None:
            return (await request(model, self.prompts[case_id], config))[0]
        return await Conversation(self.agent, model, config).hold(case_id)


def questions_for(
    release: CaseSet,
    variant: str,
    confidence: str | None,
    max_calls: int | None,
    max_case_tokens: int | None,
    check_counts: bool,
) -> Questions:
    if confidence not in (None, "logprobs", "stated"):
        raise UserError(f"--confidence is logprobs or stated, and not {confidence!r}.")
    stated = confidence == "stated"
    setup = {"confidence": confidence} if confidence else {}
    config = dict(LOGPROBS) if confidence == "logprobs" else {}
    if not isinstance(release, Release):
        if (variant, max_calls, max_case_tokens) != ("zero-shot", None, None):
            raise UserError("A plain table is asked in its own prompts. A variant needs a release.")
        prompts = dict(zip(release.cases["case_id"], release.cases["prompt"], strict=True))
        # Other prompts for the same cases make another predictor.
        return Questions(f"prompts-{digest(sorted(prompts.items()))[:12]}", prompts, "", setup, config)
    if agent := agent_for(release, variant, max_calls, max_case_tokens):
        agent = replace(agent, confidence=confidence, check_counts=check_counts)
        prompts = {case_id: agent.prompt(case_id) for case_id in release.cases["case_id"]}
        return Questions(agent.variant, prompts, agent.template, agent.setup, agent=agent)
    rendered = render_variant(release, variant, stated=stated)
    label = variant_label(variant)
    if label == "json":
        schema = answer_schema(release.typologies, stated=stated)
        config["response_schema"] = {"name": "answer", "json_schema": schema, "strict": True}
    prompts = dict(zip(rendered["case_id"], rendered["prompt"], strict=True))
    return Questions(label, prompts, template_text(variant), setup, config)
