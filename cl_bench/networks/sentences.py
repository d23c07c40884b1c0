"""The models of sentence-transformers, from the hub or from a folder."""

import functools
import json
from importlib import metadata
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ..common.errors import UsageError, one_line
from ..common.randomness import PrivateRandom


def _downloaded(name: str) -> str:
    """The model's folder, if the hub's cache has it. Given its name, the hub's client would still go online."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return name
    file = try_to_load_from_cache(name if "/" in name else f"sentence-transformers/{name}", "config.json")
    return str(Path(file).parent) if isinstance(file, str) else name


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
        load = functools.partial(SentenceTransformer, device="cpu", model_kwargs={"use_safetensors": True})
        try:
            logging.disable_progress_bar()  # type: ignore[no-untyped-call]
            with PrivateRandom(0):
                try:  # a model that has been downloaded needs no word with the hub
                    self.model = load(_downloaded(name), local_files_only=True)
                except (OSError, ValueError):
                    self.model = load(name)
        except Exception as error:  # each version of the hub's client has errors of its own
            raise UsageError(
                f"Cannot get the sentence encoder {name} ({one_line(error)}).\n"
                "Check its name, or download it elsewhere and give its folder as scenario.encoder."
            ) from error
        finally:
            if had_bars:
                logging.enable_progress_bar()  # type: ignore[no-untyped-call]

    @property
    def settings(self) -> str:
        """All besides the weights that shapes an embedding."""
        model: Any = self.model
        tokenizer = model.tokenizer
        rules = json.loads(getattr(tokenizer, "backend_tokenizer", tokenizer).to_str())
        configs = [part.config.to_dict() for part in model.modules() if hasattr(part, "config_class")]
        for config in (rules, *configs):  # each call sets these anew, or they only say where the model is
            for key in ("padding", "truncation", "_name_or_path"):
                config.pop(key, None)
        steps = [step.get_config_dict() for step in model]
        prompt = model.prompts.get(model.default_prompt_name or "")
        sides = [getattr(tokenizer, f"{kind}_side", None) for kind in ("padding", "truncation")]
        parts = [model.max_seq_length, model.truncate_dim, prompt, sides, steps, rules, configs]
        return json.dumps([metadata.version("sentence-transformers"), *parts], sort_keys=True, default=str)

    def forward(self, texts: list[str]) -> Tensor:
        features: Tensor = self.model.encode(
            texts, batch_size=len(texts), convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        )
        return features
