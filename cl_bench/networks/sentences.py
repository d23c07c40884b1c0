"""The models of sentence-transformers, from the hub or from a folder."""

import functools

from torch import Tensor, nn

from ..common.errors import UsageError, one_line
from ..common.randomness import PrivateRandom


class Sentences(nn.Module):
    """From a list of texts to their embeddings, of unit length."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils import logging
        except ImportError as error:
            raise UsageError('Text needs the extra text. In the checkout, run: pip install ".[text]"') from error
        name, had_bars = name.removeprefix("sentences:"), logging.is_progress_bar_enabled()
        load = functools.partial(SentenceTransformer, name, device="cpu", model_kwargs={"use_safetensors": True})
        try:
            logging.disable_progress_bar()  # type: ignore[no-untyped-call]
            with PrivateRandom(0):
                try:  # a model that has been downloaded needs no word with the hub
                    self.model = load(local_files_only=True)
                except (OSError, ValueError):
                    self.model = load()
        except Exception as error:  # each version of the hub's client has errors of its own
            raise UsageError(
                f"Cannot get the sentence encoder {name} ({one_line(error)}).\n"
                "Check its name, or download it elsewhere and give its folder as scenario.encoder."
            ) from error
        finally:
            if had_bars:
                logging.enable_progress_bar()  # type: ignore[no-untyped-call]

    def forward(self, texts: list[str]) -> Tensor:
        features: Tensor = self.model.encode(
            texts, batch_size=len(texts), convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        )
        return features
