"""Whether texts are English, for which there is a smaller and better encoder than for any language."""

import re
from collections.abc import Sequence

_LOOKED_AT = 2000  # texts, and characters of each
_CLEAR = 10  # nats by which another language must be more likely, as a few words fit many about alike


def _is_foreign(text: str) -> bool:
    from py3langid import rank

    likelihoods = dict(rank(text.lower()))
    return bool(max(likelihoods.values()) > likelihoods["en"] + _CLEAR)


def is_english(texts: Sequence[str]) -> bool:
    """True if hardly any word has a letter that English lacks, and hardly any text is clearly in another language."""
    some = [text[:_LOOKED_AT] for text in texts[:: max(1, len(texts) // _LOOKED_AT)] if text]
    words = [word for text in some for word in re.findall(r"[^\W\d_]+", text)]
    if not words or sum(len(word) for word in words if not word.isascii()) > 0.005 * sum(map(len, words)):
        return False
    together = " ".join(words[:: max(1, len(words) // 5000)])
    return not _is_foreign(together) and sum(map(_is_foreign, some)) <= 0.1 * len(some)
