"""Whether texts are English, for which there is a smaller and better encoder than for any language."""

import re
from collections.abc import Sequence

_LOOKED_AT = 2000  # texts, and characters of each
_COMMON = re.compile(
    r"(?i)\b(the|and|to|you|your|my|what|how|when|where|why|with|that|this|it|are|have|can|not|from|be|please)\b"
)


def is_english(texts: Sequence[str]) -> bool:
    """True if most have a common English word, and hardly any word has a letter that English lacks."""
    some = [text[:_LOOKED_AT] for text in texts[:: max(1, len(texts) // _LOOKED_AT)] if text]
    words = [word for text in some for word in re.findall(r"[^\W\d_]+", text)]
    foreign = sum(len(word) for word in words if not word.isascii())
    return foreign <= 0.005 * sum(map(len, words)) and sum(map(bool, map(_COMMON.search, some))) > 0.75 * len(some)
