"""What a case shows, and how its prompt is counted."""

from aml_compact_pipeline.section import Section


class ContextSettings(Section):
    selector: str = "ranked"
    past_only: bool | None = None


class PromptSettings(Section):
    tokenizer: str | None = None
