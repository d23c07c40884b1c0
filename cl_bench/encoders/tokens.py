"""From a text's tokens to its embedding, in the same way for training, `predict` and an exported model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

MOST_WINDOWS = 100  # of one text, evenly spaced
_AT_ONCE = 16  # windows
# In an exported model, a size is a symbol, which min and max would replace by its value in the example.
_least: Any = torch.sym_min
_most: Any = torch.sym_max


class Windows:
    """Cuts a text into windows of equally many tokens that a sentence-transformers model takes, and embeds those."""

    def __init__(self, model: Any, prompt: str, *, whole: bool = True) -> None:
        self._model, self._whole, tokenizer = model, whole, model.tokenizer
        framed, bare = (tokenizer("a", add_special_tokens=special)["input_ids"] for special in (True, False))
        at = next(i for i in range(len(framed)) if framed[i : i + len(bare)] == bare)
        self._prompt = tokenizer(prompt.rstrip(), add_special_tokens=False)["input_ids"]
        self._head, self._tail = framed[:at] + self._prompt, framed[at + len(bare) :]
        self._padding: int = tokenizer.pad_token_id or 0
        self.room: int = max(1, model.max_seq_length - len(self._head) - len(self._tail))

    def cut(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The ids and the attention mask of each window. `tokens` has one more place, so that it is never empty."""
        size, head, tail = tokens.shape[0], len(self._head), len(self._tail)
        length = size - 1 if self._whole else _least(size - 1, self.room)
        count = _most((length + self.room - 1) // self.room, 1)
        step = (count + MOST_WINDOWS - 1) // MOST_WINDOWS
        windows = torch.arange((count + step - 1) // step)[:, None] * step
        starts, ends = windows * length // count, (windows + 1) * length // count
        place = torch.arange(head + _least(size, self.room) + tail)
        beyond = place - head - (ends - starts)  # the place within the tail
        frame = torch.tensor([*self._head, *self._tail, self._padding])
        inner = tokens[(starts + place - head).clamp(min=0).minimum(ends)]
        ids = torch.where(beyond < 0, inner, frame[head + beyond.clamp(0, tail)])
        return torch.where(place < head, frame[place.clamp(max=head)], ids), (beyond < tail).long()

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        device = self._model.device
        prompt = {"prompt_length": len(self._head)} if self._prompt else {}
        outputs = self._model({"input_ids": ids.to(device), "attention_mask": mask.to(device), **prompt})
        return functional.normalize(outputs["sentence_embedding"])

    def of_one(self, tokens: Tensor) -> Tensor:
        """The mean over the windows, of unit length."""
        return functional.normalize(self.embed(*self.cut(tokens)).mean(0), dim=0)

    def of_many(self, texts: Sequence[list[int]]) -> Tensor:
        """As `of_one` for each, with the windows of all the texts in batches."""
        cuts = [self.cut(torch.tensor([*tokens, 0])) for tokens in texts]
        rows = [row[keep.bool()] for ids, mask in cuts for row, keep in zip(ids, mask, strict=True)]
        pad, parts = torch.nn.utils.rnn.pad_sequence, []
        for batch in (rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE)):
            parts.append(self.embed(pad(batch, True, self._padding), pad(list(map(torch.ones_like, batch)), True)))
        by_text = torch.cat(parts).split([len(ids) for ids, _ in cuts])
        return functional.normalize(torch.stack([part.mean(0) for part in by_text]))


@dataclass(frozen=True)
class TokenReader:
    """What an exported model needs of a text encoder."""

    tokenizer: Any
    """For the caller. It cleans a text as `predict` does, adds no token and cuts none, and pads with `padding`."""
    padding: int
    room: int
    features: Callable[[Tensor], Tensor]
    """From one text's tokens, with one place of padding after them."""

    @classmethod
    def of(cls, backend: Any, room: int, features: Callable[[Tensor], Tensor]) -> "TokenReader":
        from tokenizers import Tokenizer, normalizers, processors

        tokenizer = Tokenizer.from_str(backend.to_str())
        cleaning = [normalizers.NFC(), normalizers.Replace("\u00a0", " "), normalizers.Strip()]
        own: Any = tokenizer.normalizer
        own = [] if own is None else list(own) if hasattr(own, "__len__") else [own]
        tokenizer.normalizer, tokenizer.post_processor = normalizers.Sequence(cleaning + own), processors.Sequence([])
        padding = max(tokenizer.get_vocab().values()) + 1  # which no text can hold
        tokenizer.no_truncation()
        tokenizer.enable_padding(pad_id=padding)
        return cls(tokenizer, padding, room, features)

    def examples(self, count: int) -> list[str]:
        """Texts of random tokens: an empty one, one of several windows, and short ones."""
        random, lengths = np.random.RandomState(0), [0, 2 * self.room + 5, *(3 + row % 9 for row in range(count))]
        return cast(
            list[str],
            self.tokenizer.decode_batch([random.randint(self.padding, size=n).tolist() for n in lengths[:count]]),
        )
