"""Categories in an exported model: regular expressions that match every spelling which `predict` takes for one."""

import functools
import re
import unicodedata
from collections.abc import Mapping

import numpy as np

from ...transforms.tabular import NEW_CATEGORY
from .graph import Graph

_SPACE = r"[\s\v\x{1c}-\x{1f}\x{85}\p{Z}_]"


@functools.cache
def _folding_to_several() -> dict[str, list[str]]:
    """Such as the sharp s, which `casefold` makes ss, and a regular expression does not."""
    letters: dict[str, list[str]] = {}
    for letter in map(chr, range(0x10000)):
        if len(folded := letter.casefold()) > 1:
            letters.setdefault(folded, []).append(letter)
    return dict(sorted(letters.items(), key=lambda pair: -len(pair[0])))


def pattern_of(category: str) -> str:
    """In the syntax of RE2, all the cells whose `category_key` is `category`."""
    several, parts = _folding_to_several(), []
    for piece in re.findall(f"{'|'.join(several)}|.", category, re.DOTALL):
        whole = [piece, *several.get(piece, ())]
        spellings = dict.fromkeys([*whole, *(unicodedata.normalize("NFD", one) for one in whole)])
        escaped = ("".join(rf"\x{{{ord(letter):x}}}" for letter in one) for one in spellings)
        parts.append(f"{_SPACE}+" if piece == " " else f"(?:{'|'.join(escaped)})")
    guard = "'?" if category[:1] in ("=", "+", "@", "-") else ""
    zero = "(?:[.,]0)?" if re.fullmatch(r"-?\d+", category) else ""
    return f"(?i){_SPACE}*{guard}{''.join(parts)}{zero}{_SPACE}*"


def category_indices(graph: Graph, cells: str, codes: Mapping[str, float]) -> str:
    """From strings to what `codes` gives for each, as float32."""
    result = graph.constant(NEW_CATEGORY, np.float32)
    for category, code in codes.items():
        matches = graph.node("RegexFullMatch", cells, pattern=pattern_of(category))
        result = graph.node("Where", matches, graph.constant(code, np.float32), result)
    return result
