"""Categories, booleans and free text, as tf-idf over whole values and their words."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from nrl_graphdb.blocks.features.base import Encoder, Matrix, State, rarity, unit_rows

MAX_TERMS = 32_768
FEW_TERMS = 256  # a vocabulary this small also keeps the terms that only one node has
LONGEST_CATEGORY = 200

# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
_FIRST_HAN = "\u3400"
_SYMBOLS = "\u2600-\u27bf\U0001f300-\U0001faff"
_ASCII_WORDS = str.maketrans({code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)})


class Terms(Encoder):
    """Each value is a list of strings. The state holds 31-bit hashes of the terms, so none of the user's text."""

    def read(self, values: list[Any]) -> Matrix:
        hasher = FeatureHasher(2**31 - 1, input_type="string", alternate_sign=False, dtype=np.float32)
        rows: dict[tuple[str, ...], int] = {}
        order = [rows.setdefault(tuple(strings), len(rows)) for strings in values]
        return sparse.csr_array(hasher.transform(map(_terms, rows)))[order]

    def learn(self, values: Matrix) -> State | None:
        hashes, holders = np.unique(values.indices, return_counts=True)
        shared = int(np.count_nonzero(holders > 1))
        if not shared:
            return None
        size = len(hashes) if len(hashes) <= FEW_TERMS else min(shared, MAX_TERMS)
        kept = np.sort(np.argsort(-holders, kind="stable")[:size])
        return {"hashes": hashes[kept].astype(np.int32), "weights": rarity(holders[kept], values.shape[0])}

    def encode(self, values: Matrix, state: State) -> Matrix:
        hashes = state["hashes"]
        columns = np.searchsorted(hashes, values.indices).clip(max=len(hashes) - 1).astype(np.int32)
        weights = (1 + np.log(values.data)) * state["weights"][columns] * (hashes[columns] == values.indices)
        rows = sparse.csr_array((weights, columns, values.indptr.copy()), shape=(values.shape[0], len(hashes)))
        rows.eliminate_zeros()
        return unit_rows(rows)


def _terms(strings: tuple[str, ...]) -> list[str]:
    terms = []
    for string in strings:
        if string.isascii():
            terms += string.translate(_ASCII_WORDS).split()
        else:
            string = unicodedata.normalize("NFKC", string.encode(errors="replace").decode())
            terms += _words(string.casefold().replace("_", " "))
        if len(string) <= LONGEST_CATEGORY:
            terms.append(f"={string.strip()}")  # tells C++ from C#, and New York from York New
    return terms


def _words(text: str) -> list[str]:
    """Words, and where a script has no spaces, overlapping pairs of letters and single Han characters."""
    spaced, unspaced = _patterns()
    words = []
    for run in unspaced.findall(text):
        words += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
        words += [letter for letter in run if letter >= _FIRST_HAN]
    return words + spaced.findall(unspaced.sub(" ", text) if words else text)


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    # \w leaves out combining marks, which would cut Hindi or Tamil words at every vowel.
    marks = "".join(letter for letter in map(chr, range(0x300, 0x1F000)) if unicodedata.category(letter)[0] == "M")
    return re.compile(f"\\w[\\w{marks}]*|[{_SYMBOLS}]"), re.compile(f"[{_UNSPACED}]+")
