"""What a scenario reads its data through: named data sets, and the user's own."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from ..common.console import say
from ..common.errors import UsageError
from ..common.hashing import digest
from ..common.models import Provider
from ..common.wording import suggest
from ..interface.specs import Dataset
from ..planning.registry import Registry
from . import cache
from .arrays import VALIDATION_SHARE, ArrayData, Medium, concatenate
from .downloads import download, locate
from .found import Found, find_path, from_listing
from .images import resize, resized
from .own import choose, has_colour, read_as, read_together
from .preprocessing import Preprocessing
from .readers.folders import FileListing, samples_in
from .readers.npz import Part, read_npz
from .reading import Reading
from .remarks import tell
from .streams import Unknowns, share_for
from .usage import DatasetInfo


class Sources:
    """What a scenario's `build` reads data through. It notes all that was read, for the record.

    Args:
        data_dir: Where the named data sets are. By default it is `CL_BENCH_DATA`, or the cache.
        data: The user's `--data` arguments.
        registry: The plugins that provide data sets. By default they are the installed ones.
        downloads: Whether a missing data set is downloaded.
        seed: The run's seed.

    Examples:
        >>> sources = data.Sources()
        >>> digits = sources.load("digits", train=100)
        >>> sources.unknowns("photo-patches", like=digits, size=20).test.shape
        (20, 1, 8, 8)
    """

    def __init__(
        self,
        data_dir: Path | None = None,
        data: Sequence[str] = (),
        registry: Registry | None = None,
        *,
        downloads: bool = True,
        seed: int = 0,
    ) -> None:
        self.data = tuple(data)
        """The user's `--data` arguments."""
        self.used: list[DatasetInfo] = []
        self._data_dir = cache.data_dir(data_dir)
        self._registry = registry or Registry()
        self._downloads = downloads
        self._teaching = True
        self._read: dict[str, object] = {}  # what a data set's own reader has returned
        self._seed = seed
        self.seed_was_read = False

    @property
    def seed(self) -> int:
        """The run's seed. A scenario that reads it gets another stream for each seed, and they all share a table."""
        self.seed_was_read = True
        return self._seed

    def load(
        self, name: str, *, train: int | None = None, test: int | None = None, image_size: int | None = None
    ) -> ArrayData:
        """Load a data set by its name. `train` and `test` keep only so many of the first samples."""
        entry = self._registry.get(Dataset, name)
        data = self.read(entry.spec, image_size)
        if train is not None or test is not None:
            # Copies, so that the rest can be freed.
            data = replace(data, train=data.train[:train], test=data.test[:test]).map(lambda x: x.copy())
        self._note(name, data, data.content_hash(), Provider.model_validate(entry.plugin.provider(entry.spec)))
        return data

    def _note(self, name: str, data: ArrayData, content: str, provider: Provider | None = None) -> None:
        usage = DatasetInfo(
            name=name,
            train=len(data.train),
            test=len(data.test),
            hash=content,
            provider=provider,
            taught=self._teaching,
        )
        if usage not in self.used:
            self.used.append(usage)

    @contextmanager
    def _for_unknowns(self) -> Iterator[None]:
        self._teaching = False
        try:
            yield
        finally:
            self._teaching = True

    def unknowns(self, name: str, *, like: ArrayData, size: int) -> Unknowns:
        """Up to `size` test inputs of a data set in the shape of `like`, and as many training inputs for tuning."""
        with self._for_unknowns():
            data = self.load(name, train=size, test=size)
        if data.shape != like.shape and "vector" in (data.medium, like.medium):
            raise UsageError(f"{name} has the shape {data.shape}, and cannot be made into {like.shape}. Leave it out.")
        if not len(data.test):
            raise UsageError(f"{name} has no test samples to serve as unknowns. Leave it out, or give it some.")
        return Unknowns(name, resize(data.test.x, like.shape), resize(data.train.x, like.shape))

    def own(
        self,
        arguments: Sequence[str],
        *,
        image_size: int | None = None,
        encoder: str | None = None,
        medium: Medium | None = None,
        label_column: str | None = None,
        per_class: int | None = None,
    ) -> tuple[list[tuple[str, ArrayData]], Preprocessing]:
        """Read `--data` arguments in one shape: each one's name and data, and the preprocessing that was chosen.

        `medium` and `label_column` settle what is ambiguous. `per_class` keeps only the first so many samples of each
        class in each split of a file or folder. It says how it understood the data.
        """
        reading = Reading(image_size, encoder, medium, label_column)
        found = [self._find(arguments[0], reading)]
        if len(arguments) > 1:  # the others are read as the first is
            like = choose(found, reading) if found[0].medium not in ("image", "audio") else None
            found += [self._find(other, replace(reading, trained=like)) for other in arguments[1:]]
        found = [source.first(per_class) for source in found]
        datasets, preprocessing = read_together(found, reading)
        return [self._told(*pair, preprocessing) for pair in zip(found, datasets, strict=True)], preprocessing

    def own_as(self, arguments: Sequence[str], preprocessing: Preprocessing) -> list[tuple[str, ArrayData]]:
        """Read `--data` arguments as an earlier run read its own."""
        results = []
        for source in (self._find(argument, Reading(trained=preprocessing)) for argument in arguments):
            results.append(self._told(source, read_as(source, preprocessing), preprocessing))
            if preprocessing.medium == "image" and preprocessing.shape[0] == 1 and has_colour(source):
                warnings.warn(
                    f"{source.name} has colour, and the model was trained on grey images, so it is made grey. "
                    "Classes that differ only in colour cannot be told apart.",
                    stacklevel=1,
                )
        return results

    def _told(self, source: Found, data: ArrayData, preprocessing: Preprocessing) -> tuple[str, ArrayData]:
        tell(source, data, preprocessing)
        return self._noted(source, replace(data, validation_share=share_for(len(data.train))), preprocessing)

    def own_unknowns(self, argument: str, preprocessing: Preprocessing, *, size: int) -> Unknowns:
        """Up to `size` inputs from a `--data` argument, and some for tuning. They need no classes or labels."""
        with self._for_unknowns():
            source, origin = self._find(argument, Reading(trained=preprocessing, labelled=False)), None
            if source.named and isinstance(whole := source.content, ArrayData):
                source = replace(source, content=replace(whole, train=whole.train[:size], test=whole.test[:size]))
                origin = digest(whole.test[:size].content())
            else:
                nameless = [Part(part.inputs, ["unknown"], np.zeros_like(part.index)) for part in source.parts]
                source = replace(source, content=nameless)
            _, data = self._noted(source, read_as(source, preprocessing), preprocessing)
        if source.named:
            return Unknowns(source.name, data.test.x, data.train.x, origin=origin)
        # None of it is ever trained on, so all of it can be examined, but for what is set aside for tuning.
        everything = concatenate([data.train, data.test])
        order = np.random.RandomState(0).permutation(len(everything))
        test, validation = everything[order].split(VALIDATION_SHARE)
        past = f", and {len(test) - size:,} as they are past scenario.unknown_size" if len(test) > size else ""
        say(
            f"Of the {len(everything):,} unknowns in {source.name}, {min(size, len(test)):,} are examined. "
            f"{len(validation):,} are left out for tuning{past}."
        )
        return Unknowns(source.name, test.x[:size], validation.x[:size], origin=self.used[-1].hash)

    def look_at(self, argument: str, preprocessing: Preprocessing, *, labelled: bool = True) -> Found:
        """A `--data` argument as it is stored, for a model with this preprocessing."""
        return self._find(argument, Reading(trained=preprocessing, labelled=labelled))

    def _is_name(self, argument: str) -> bool:
        return argument in (entry.spec.name for entry in self._registry.entries(Dataset))

    def _find(self, argument: str, reading: Reading) -> Found:
        path = Path(argument).expanduser()
        if self._is_name(argument):
            spec = self._registry.get(Dataset, argument).spec
            own = path.is_dir() and path.resolve() != (self._data_dir / argument).resolve() and samples_in(path)
            if own and (spec.fetch or locate(spec, self._data_dir)):
                raise UsageError(
                    f"{argument} is both a data set's name and a folder here. Write ./{argument} for the folder, "
                    "or run from another folder for the data set."
                )
            if not spec.canonical_order and (
                found := self._files(spec, reading)
            ):  # decoded later, at the size that is wanted
                return found
            if not own:
                data = self.load(argument)
                return Found(argument, argument, data.medium, data, named=True)
        if not argument or not path.exists():
            near = [entry.spec.name for entry in self._registry.entries(Dataset)]
            raise UsageError(
                f"--data {argument} is no file, no folder and no data set's name.{suggest(argument, near)}"
            )
        return find_path(path, reading)

    def _noted(self, source: Found, data: ArrayData, preprocessing: Preprocessing) -> tuple[str, ArrayData]:
        if not source.named:  # `load` has noted those
            self._note(source.name, data, (source if preprocessing.derived else data).content_hash())
        return source.name, data

    def read(self, spec: Dataset, image_size: int | None = None) -> ArrayData:
        """A data set in full, without a note for the record."""
        found = self._files(spec, Reading())
        if found and not spec.canonical_order:
            return read_together([found], Reading(image_size))[0][0]
        data = read_together([found], Reading())[0][0] if found else self._read_arrays(spec)
        if spec.canonical_order:
            data = replace(data, train=data.train.in_canonical_order(), test=data.test.in_canonical_order())
        return data.map(lambda x: resized(x, (x.shape[1], image_size, image_size))) if image_size else data

    def _located(self, spec: Dataset) -> Path:
        path = locate(spec, self._data_dir)
        if path is None and spec.fetch is not None and not self._downloads:
            raise UsageError(f"The data set {spec.name} is not in {self._data_dir}. Run `cl-bench data fetch` there.")
        return path or download(spec, cache.cache_dir() / "data", self._data_dir)

    def _files(self, spec: Dataset, reading: Reading) -> Found | None:
        """The data set's files, if it is a table, or a folder whose samples can be decoded later."""
        if spec.embedded or not (spec.fetch or locate(spec, self._data_dir)):
            return None
        path = self._located(spec)
        if path.suffix == ".npz":
            return None
        if spec.read is None or not path.is_dir():
            return replace(find_path(path, reading), name=spec.name)
        if spec.name not in self._read:
            self._read[spec.name] = spec.read(path)
        content = self._read[spec.name]
        return from_listing(spec.name, str(path), content) if isinstance(content, FileListing) else None

    def _read_arrays(self, spec: Dataset) -> ArrayData:
        if spec.embedded and spec.fetch is not None:
            return cast(ArrayData, spec.fetch(cache.cache_dir()))
        if spec.name in self._read:
            return cast(ArrayData, self._read.pop(spec.name))
        return read_npz(self._located(spec))
