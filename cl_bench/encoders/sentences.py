"""The models of sentence-transformers, from the hub or from a folder."""

import functools
import json
import re
import zlib
from collections import Counter
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.errors import UsageError, one_line
from ..common.randomness import PrivateRandom
from .tokens import TokenReader, Windows

_MODULES = "modules.json"
_BUCKETS = 4096
_FIRST_UNSPACED = 0x2E80  # from here on, a character is a word or a syllable, as in Chinese, Japanese and Korean


def _folder_of(name: str) -> str | None:
    """The model's folder, if it is one or the hub's cache has it. Given its name, the client would still go online.

    `modules.json` says how the model pools. transformers alone never fetches it, and without it the library takes the
    mean. So the cache counts only if it has that file, or knows that the model has none.
    """
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return name
    modules, config = (try_to_load_from_cache(_repository(name), file) for file in (_MODULES, "config.json"))
    found = [file for file in (modules, config) if isinstance(file, str)]
    return str(Path(found[0]).parent) if found and modules is not None else None


def _repository(name: str) -> str:
    return name if "/" in name else f"sentence-transformers/{name}"


def _load(name: str) -> Any:
    """transformers reads a `.bin` file with torch's `weights_only`, so no code in it is run."""
    from huggingface_hub import errors, hf_hub_download
    from sentence_transformers import SentenceTransformer

    if (folder := _folder_of(name)) is not None:
        try:
            return SentenceTransformer(folder, device="cpu", local_files_only=True)
        except (OSError, TypeError, ValueError):  # a download was broken off
            if folder == name:
                raise
    try:  # without a network this fails once, where the library would wait for each file and then do without it
        hf_hub_download(_repository(name), _MODULES)
    except errors.LocalEntryNotFoundError:
        raise
    except (errors.EntryNotFoundError, errors.RepositoryNotFoundError):
        pass  # a plain model of transformers has no such file
    return SentenceTransformer(name, device="cpu")


class Sentences(nn.Module):
    """From a list of texts of any length to their embeddings, of unit length."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            import sentence_transformers  # noqa: F401
            from transformers.utils import logging
        except ImportError as error:
            raise UsageError('Text needs the extra text. In the checkout, run: pip install ".[text]"') from error
        name, had_bars = name.removeprefix("sentences:"), logging.is_progress_bar_enabled()
        try:
            logging.disable_progress_bar()  # type: ignore[no-untyped-call]
            with PrivateRandom(0):
                self.model: Any = _load(name)
        except Exception as error:  # each version of the hub's client has errors of its own
            raise UsageError(
                f"Cannot get the sentence encoder {name} ({one_line(error)}).\n"
                "Go online once, or download it elsewhere and give its folder in scenario.encoder."
            ) from error
        finally:
            if had_bars:
                logging.enable_progress_bar()  # type: ignore[no-untyped-call]
        prompts = {key.lower(): prompt for key, prompt in self.model.prompts.items()}
        wanted = ("classification", (self.model.default_prompt_name or "").lower(), "query")
        # The E5 models ask for their prompt on their page, and not in their config.
        unlisted = "query: " if re.search(r"(?i)(^|[/-])e5-(small|base|large)(?!.*instruct)", name) else ""
        self.prompt: str = next(filter(None, map(prompts.get, wanted)), unlisted)

    @property
    def settings(self) -> str:
        """All besides the weights that shapes an embedding."""
        model, tokenizer = self.model, self.model.tokenizer
        rules = json.loads(getattr(tokenizer, "backend_tokenizer", tokenizer).to_str())
        configs = [part.config.to_dict() for part in model.modules() if hasattr(part, "config_class")]
        for config in (rules, *configs):  # each call sets these anew, or they only say where the model is
            for key in ("padding", "truncation", "_name_or_path"):
                config.pop(key, None)
        steps = [step.get_config_dict() for step in model]
        sides = [getattr(tokenizer, f"{kind}_side", None) for kind in ("padding", "truncation")]
        parts = [model.max_seq_length, model.truncate_dim, self.prompt, sides, steps, rules, configs]
        return json.dumps([metadata.version("sentence-transformers"), *parts], sort_keys=True, default=str)

    def _embed(self, texts: list[str], prompt: str | None) -> Tensor:
        options = {"convert_to_tensor": True, "normalize_embeddings": True, "show_progress_bar": False}
        return cast(Tensor, self.model.float().encode(texts, prompt=prompt, batch_size=16, **options))

    def first_window(self, texts: list[str]) -> Tensor:
        """As the library does by itself: the rest of a long text is cut off."""
        return self._embed(texts, None)

    def tokens(self, texts: list[str]) -> list[list[int]]:
        if self._is_static:
            return [one.ids for one in self.model.tokenizer.encode_batch(texts, add_special_tokens=False)]
        return cast(list[list[int]], self.model.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])

    @property
    def _is_static(self) -> bool:
        """Such a model takes any length, and has a tokenizer of another kind."""
        return not hasattr(self.model.tokenizer, "backend_tokenizer")

    def forward(self, texts: list[str]) -> Tensor:
        """A long text gets the mean over its windows."""
        if self._is_static:
            return self._embed(texts, self.prompt or None)
        return Windows(self.model.float(), self.prompt).of_many(self.tokens(texts))

    def token_reader(self, *, whole: bool) -> TokenReader | None:
        if self._is_static:
            return None
        usual = self.model.prompts.get(self.model.default_prompt_name) or ""
        windows = Windows(self.model.float(), self.prompt if whole else usual, whole=whole)
        return TokenReader.of(self.model.tokenizer.backend_tokenizer, windows.room, windows.of_one)


class SentencesAndWords(Sentences):
    """An embedding, and then hashed counts of the tokens, which know the names and terms that the model does not."""

    counts = _BUCKETS

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.model.float()
        self._terms = functools.lru_cache(2**18)(self._terms_of)

    def _terms_of(self, token: int) -> list[tuple[int, float]]:
        """The buckets that a token adds to, and how much: its own, and one for each character that is a word."""
        characters = getattr(self.model.tokenizer, "backend_tokenizer", self.model.tokenizer).id_to_token(token) or ""
        terms = [(str(token), 0.5), *((letter, 1.0) for letter in characters if ord(letter) >= _FIRST_UNSPACED)]
        hashes = [(zlib.crc32(term.encode()), weight) for term, weight in terms]
        return [(value % _BUCKETS, weight if value >> 20 & 1 else -weight) for value, weight in hashes]

    def forward(self, texts: list[str]) -> Tensor:
        counts = np.zeros((len(texts), _BUCKETS), np.float32)
        for row, tokens in zip(counts, self.tokens(texts), strict=True):
            for token, times in Counter(tokens).items():
                for bucket, weight in self._terms(token):
                    row[bucket] += times * weight
        embeddings = super().forward(texts)
        return torch.cat([embeddings, _damped(torch.from_numpy(counts)).to(embeddings.device)], 1)

    def token_reader(self, *, whole: bool) -> TokenReader | None:
        if (reader := super().token_reader(whole=whole)) is None:
            return None
        terms = [*map(self._terms_of, range(reader.padding)), []]
        table = np.zeros((len(terms), max(map(len, terms)), 2), np.float32)
        for row, own in zip(table, terms[:-1], strict=False):
            row[: len(own)] = own
        buckets, weights = torch.from_numpy(table[..., 0]).short(), torch.from_numpy(table[..., 1]).half()

        def features(tokens: Tensor) -> Tensor:
            counts = torch.zeros(_BUCKETS).scatter_add(
                0, buckets[tokens].flatten().long(), weights[tokens].flatten().float()
            )
            return torch.cat([reader.features(tokens), _damped(counts)])

        return replace(reader, features=features)


def _damped(counts: Tensor) -> Tensor:
    return functional.normalize(counts.sign() * counts.abs().sqrt(), dim=-1)
