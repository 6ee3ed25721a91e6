"""Turning accounts and categories into integer codes as batches stream past."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import ACCOUNTS
from aml_compact_pipeline.core.mapped import Spool, blocks, read_array
from aml_compact_pipeline.core.sheets.cells import Cells, all_within, mask, plain_word
from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.sources.identities import account_draws

MAX_CATEGORIES = 1_000
_JOINT = "\x1f"
_SMALLEST_MERGE = 2_000_000

_Texts = tuple[pa.Array, np.ndarray | slice]


class Codebook:
    """Numbers texts in order of first appearance, and keeps each text once.

    Arrow cannot keep a hash table between calls, so known texts are hashed again at each merge. Waiting
    until the new ones are three times as many keeps the whole linear.
    """

    def __init__(self, keep: Callable[[np.ndarray], None] | None = None) -> None:
        """The codes go to `keep` as they are found, if it is given."""
        self._known = pa.array([], pa.large_string())
        self._waiting: list[_Texts] = []
        self._codes: list[np.ndarray] = [np.empty(0, np.int32)]
        self._keep = keep or self._codes.append
        self._pool = ThreadPoolExecutor(1)
        self._merging: Future[None] | None = None

    def add(self, texts: pa.Array, picks: np.ndarray | slice = slice(None)) -> None:
        """`texts[picks]`, where the picks come to the texts in their order."""
        self._waiting.append((texts.cast(pa.large_string()), picks))
        if sum(len(each) for each, _ in self._waiting) > max(_SMALLEST_MERGE, 3 * len(self._known)):
            self._start_merge(in_background=threads() > 1)

    def add_saved(self, stem: Path) -> None:
        """All that was added to the book that `save_book` wrote there."""
        texts = pa.ipc.open_file(stem.with_suffix(".arrow").read_bytes()).get_batch(0)[0]
        self.add(texts, read_array(stem.with_suffix(".bin"), np.int32))

    def finish(self) -> tuple[np.ndarray, pa.Array]:
        """The code of every text that was added, and the text of every code."""
        self._start_merge(in_background=False)
        self._pool.shutdown()
        codes = np.concatenate(self._codes)
        self._codes.clear()
        return codes, self._known

    def _start_merge(self, *, in_background: bool) -> None:
        if self._merging:
            self._merging.result()
        waiting, self._waiting = self._waiting, []
        if in_background:
            self._merging = self._pool.submit(self._merge, waiting)
        else:
            self._merge(waiting)

    def _merge(self, waiting: list[_Texts]) -> None:
        encoded = pa.chunked_array([self._known, *(texts for texts, _ in waiting)]).dictionary_encode()
        codes = np.concatenate([np.empty(0, np.int32), *(each.indices.to_numpy() for each in encoded.chunks)])
        done = len(self._known)
        self._keep(codes[:0])
        for texts, picks in waiting:
            self._keep(codes[done : done + len(texts)][picks])
            done += len(texts)
        self._known = encoded.chunks[-1].dictionary if encoded.chunks else self._known


def save_book(stem: Path, codes: np.ndarray, texts: pa.Array) -> None:
    codes.tofile(stem.with_suffix(".bin"))
    batch = pa.record_batch({"text": texts})
    with pa.ipc.new_file(stem.with_suffix(".arrow"), batch.schema) as file:
        file.write_batch(batch)


def _without_decimals(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"^(\d+)[.,]0$", r"\1")


def _without_groups(text: pa.Array, marks: str) -> pa.Array:
    grouped = pc.match_substring_regex(text, rf"^[1-9]\d?\d?([{marks}]\d\d\d)+$")
    return pc.if_else(grouped, pc.replace_substring_regex(text, r"\D", ""), text)


def bank_codes(cells: Cells) -> pa.Array:
    """A bank is the same whatever the leading zeros of its code."""
    text = cells.text
    if not all_within(text, "0"):
        text = _without_groups(_without_decimals(text), r",.' \x{a0}\x{202f}")
    stripped = pc.ascii_ltrim(text, "0")
    if all_within(text, "0", "9") and pc.min(pc.binary_length(stripped)).as_py():
        return stripped
    return pc.if_else(pc.ascii_is_decimal(text), pc.ascii_lpad(stripped, 1, "0"), text)


def account_numbers(cells: Cells, keep_rounded: bool) -> tuple[pa.Array, int]:
    """The numbers as text, and how many of them a program has rounded."""
    if (short := mask(pc.binary_length(cells.text)) <= 4).any():
        few = cells.where(short)
        few.refuse(few.blank(), "is no account. Fill in a name, such as CASH, or remove the row.")
    if all_within(cells.text, "0"):
        return cells.text, 0
    # 8092210E0 is a true AMLworld account, so an exponent counts only with a sign or a decimal mark.
    rounded = cells.matches(r"\d(?:[.,]\d+)?e\+\d+|\d[.,]\d+e\d+|\d{16,}[.,]0+")
    if not keep_rounded:
        cells.refuse(
            rounded,
            "is an account number that a program has rounded, so different accounts may have become one. "
            "Export the file again with accounts as text, or accept that with "
            "--set source.rounded_accounts=keep.",
        )
    # Spreadsheets are told that a number is text by ="007" or '007.
    text = pc.replace_substring_regex(cells.text, r"""^="(.+)"$|^'(\d+)$""", r"\1\2")
    # Points and plain spaces are part of some true account numbers, so only these marks group digits.
    text = _without_groups(_without_decimals(text), r",\x{a0}\x{202f}")
    return pc.utf8_normalize(text, "NFC"), int(rounded.sum())


class AccountCodes:
    """An account is a bank and a number. Each is coded as first seen, a sender before its receiver."""

    def __init__(self, scratch: Path | None = None) -> None:
        ends = self._ends = Spool(scratch), Spool(scratch)

        def keep(codes: np.ndarray) -> None:
            for side, spool in enumerate(ends):
                spool.append(codes[side::2])

        self._book = Codebook(keep)

    def add(self, sender: tuple[pa.Array, pa.Array], receiver: tuple[pa.Array, pa.Array]) -> None:
        keys = pa.concat_arrays([pc.binary_join_element_wise(*side, _JOINT) for side in (sender, receiver)])
        self._book.add(keys.take(np.arange(len(keys)).reshape(2, -1).T.ravel()))

    def save(self, stem: Path) -> None:
        keys = self._book.finish()[1]
        save_book(stem, np.stack([each.finish() for each in self._ends], axis=1).ravel(), keys)

    def add_saved(self, stem: Path) -> None:
        self._book.add_saved(stem)

    def finish(self) -> tuple[np.ndarray, np.ndarray, pa.Table]:
        parts = pc.split_pattern(self._book.finish()[1], _JOINT, max_splits=1)
        table = pa.table([pc.list_element(parts, 0), pc.list_element(parts, 1)], ACCOUNTS.names)
        return self._ends[0].finish(), self._ends[1].finish(), table.cast(ACCOUNTS)


def account_notes(accounts: pa.Table) -> list[str]:
    """Signs that one account is spelt in two ways. Only the user can know, so nothing is merged."""
    notes, hashes = [], np.empty(accounts.num_rows, np.uint64)
    for block in blocks(accounts.num_rows):
        loose = pc.replace_substring_regex(
            pc.utf8_upper(pc.utf8_normalize(accounts["number"][block], "NFKC")), r"^[0 .-]+|[ .-]", ""
        )
        hashes[block] = account_draws(accounts[block].set_column(1, "number", loose), 0)
    if alike := np.count_nonzero(np.diff(np.sort(hashes)) == 0):
        notes.append(
            "Accounts that differ from another only by leading zeros, letter case, width or punctuation, and "
            f"were kept apart: {alike:,}."
        )
    return notes


def nearly_unique(counts: np.ndarray) -> bool:
    """Whether a column whose values stand this often each is free text, and no category."""
    return bool(len(counts) > max(8, counts.sum() / 2))


@dataclass
class Categories:
    """A column's few names. Spellings of one keyword are one name."""

    _codes: dict[str, int] = field(default_factory=dict)
    _uses: Counter[str] = field(default_factory=Counter)

    def read(self, batch: Cells) -> np.ndarray:
        cells, positions = batch.distinct()
        names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in cells.text.to_pylist()]
        for name, count in zip(names, np.bincount(positions).tolist(), strict=True):
            self._uses[name] += count
        codes = np.array([self._codes.setdefault(plain_word(name), len(self._codes)) for name in names])
        replace(cells, private=True).refuse(
            codes >= MAX_CATEGORIES,
            f"takes the column past the limit of {MAX_CATEGORIES:,} different values. "
            "Use a column of categories, not of free text.",
        )
        return codes.astype(np.int16)[positions]

    @property
    def uses(self) -> Counter[str]:
        """How often each spelling was read, in the order in which they first were."""
        return self._uses

    def add(self, uses: Mapping[str, int]) -> np.ndarray:
        """Take in another's `uses`, and give the code here of each of its codes, and last of -1."""
        self._uses.update(uses)
        words = dict.fromkeys(map(plain_word, uses))
        codes = [self._codes.setdefault(word, len(self._codes)) for word in words]
        if len(self._codes) > MAX_CATEGORIES:
            raise UserError(f"A column has more than {MAX_CATEGORIES:,} different values.")
        return np.array([*codes, -1], np.int16)

    def column(
        self, codes: np.ndarray, scratch: Path | None = None, uses: Counter[str] | None = None
    ) -> pa.DictionaryArray:
        """A dictionary of the names in use, sorted. -1 becomes null.

        Each has its most common spelling here, or among `uses`. A tie goes to the first.
        """
        usual = {plain_word(name): name for name, _ in reversed((uses or self._uses).most_common())}
        spelling = [usual[word] for word in self._codes]
        present = np.zeros(len(spelling) + 1, bool)
        for block in blocks(len(codes)):
            present[codes[block]] = True
        used = sorted(np.flatnonzero(present[:-1]).tolist(), key=spelling.__getitem__)
        lookup = np.zeros(len(present), np.int32)
        lookup[used] = range(len(used))
        missing, renumbered = codes < 0, Spool(scratch)
        renumbered.append(lookup[:0])
        for block in blocks(len(codes)):
            renumbered.append(lookup[codes[block]])
        indices = pa.array(renumbered.finish(), mask=missing if missing.any() else None)
        return pa.DictionaryArray.from_arrays(
            indices, pa.array([spelling[at] for at in used], pa.string()), safe=False
        )
