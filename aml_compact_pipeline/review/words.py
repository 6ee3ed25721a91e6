"""The words in which analysts give an outcome."""

import re
from dataclasses import dataclass, field
from typing import Self

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.sheets.cells import plain_word
from aml_compact_pipeline.sources import Labels, files_in, load_mapping

_OURS = {"Suspicious": 1, "Not suspicious": 0, "Cannot tell": -1}


@dataclass(frozen=True)
class Words:
    labels: Labels = field(default_factory=Labels)
    """The mapping's."""

    @classmethod
    def of(cls, home: Home, dataset: str) -> Self:
        mapping = files_in(home.raw, dataset).get("mapping")
        return cls(load_mapping(mapping).labels) if mapping else cls()

    @property
    def meanings(self) -> dict[str, int]:
        """For `read_flags`: the mapping's words, and ours, 1 and 0 unless it gives those a sense."""
        ours = {plain_word(word): meaning for word, meaning in _OURS.items()}
        return {"1": 1, "0": 0} | ours | self.labels.meanings()

    @property
    def choices(self) -> list[str]:
        """For illicit, benign and undecided: the bank's first word that a spreadsheet's list can hold."""
        own, meanings = (self.labels.illicit, self.labels.benign, self.labels.unknown), self.meanings
        usable = (
            [
                word
                for word in (*map(str, words), ours, str(meaning))
                if re.fullmatch(r"\w[\w ./()-]{0,60}", word) and meanings.get(plain_word(word)) == meaning
            ]
            for words, (ours, meaning) in zip(own, _OURS.items(), strict=True)
        )
        return [words[0] for words in usable if words]
