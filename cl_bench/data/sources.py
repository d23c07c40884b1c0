"""What a scenario reads its data through: named data sets, and the user's own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, cast

import numpy as np

from ..common.console import say
from ..common.dataset_info import DatasetInfo
from ..common.errors import UsageError
from ..common.hashing import digest
from ..common.locations import cache_dir, find_data_dir, private_cache
from ..common.models import Provider
from ..io.dataset import RawDataset, RawSplit
from ..io.folders import FileListing, samples_in
from ..io.images import resize, resized
from ..io.in_memory import InMemory, read_in_memory
from ..io.media import FILE_MEDIA, Medium
from ..io.options import ReadOptions
from ..io.readers import from_listing, read_path
from ..planning.plan import check_present
from ..plugin.registry import Registry
from ..plugin.specs import Dataset
from .arrays import VALIDATION_SHARE, ArrayData, Samples, concatenate
from .assembly import read_as, read_npz, read_together, without_untaught
from .diagnostics import tell
from .downloads import check_content, download, locate
from .preprocessing import Preprocessing
from .streams import Unknowns, share_for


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
        data_dir: str | Path | None = None,
        data: Sequence[str] = (),
        registry: Registry | None = None,
        *,
        downloads: bool = True,
        seed: int = 0,
    ) -> None:
        self.data = tuple(data)
        """The user's `--data` arguments."""
        self.used: list[DatasetInfo] = []
        self._data_dir = find_data_dir(data_dir)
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
        columns: Mapping[str, str] | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        decimal: Literal["point", "comma"] | None = None,
        split_by: str | None = "auto",
        in_order: bool = False,
    ) -> tuple[list[tuple[str, ArrayData]], Preprocessing]:
        """Read `--data` arguments in one shape: each one's name and data, and the preprocessing that was chosen.

        `per_class` keeps only the first so many samples of each class in each split of a file or folder. With
        `in_order`, all the samples are for training, in the order in which they are stored. The other options are those
        of the scenario `split`. It says how it understood the data.
        """
        mark = decimal and {"point": ".", "comma": ","}[decimal]
        options = ReadOptions(image_size, encoder, medium, label_column, columns or {}, header, encoding, mark)
        found = [self._find(arguments[0], options)]
        first = found[0]
        if first.medium not in FILE_MEDIA:  # the others are read as the first is
            like = Preprocessing(first.medium, (), schema=first.schema, label_column=first.label_column)
            options_for_others = like.read_options(labelled=True)
        else:
            options_for_others = options
        found += [self._find(other, options_for_others) for other in arguments[1:]]
        found = [one.as_a_sequence() if in_order else one.first(per_class).grouped(split_by) for one in found]
        datasets, preprocessing = read_together(found, options)
        results = self._told(found, datasets, preprocessing)
        classes = {name for _, data in results for name in data.classes}
        if (
            len(classes) < 2 and getattr(arguments[0], "y", None) is None
        ):  # labels that are given apart are not mistaken
            raise UsageError(
                f"{first.name} has only the class {min(classes)}, and a first run needs two. Check which column or "
                "folders hold its labels."
            )
        return results, preprocessing

    def own_as(self, arguments: Sequence[str], preprocessing: Preprocessing) -> list[tuple[str, ArrayData]]:
        """Read `--data` arguments as an earlier run read its own."""
        return self.convert([self.look_at(argument, preprocessing) for argument in arguments], preprocessing)

    def convert(
        self, found: Sequence[RawDataset], preprocessing: Preprocessing, classes: Sequence[str] = ()
    ) -> list[tuple[str, ArrayData]]:
        """What `look_at` has found, as a model's inputs. `classes` are those that the model was taught."""
        results = self._told(found, [read_as(one, preprocessing) for one in found], preprocessing, classes)
        for dataset in found:
            preprocessing.transform.warn_of_losses(dataset)
        return results

    def _told(
        self,
        found: Sequence[RawDataset],
        datasets: Sequence[ArrayData],
        preprocessing: Preprocessing,
        classes: Sequence[str] = (),
    ) -> list[tuple[str, ArrayData]]:
        taught = {*classes, *(data.classes[label] for data in datasets for label in data.train.labels)}
        results = []
        for dataset, whole in zip(found, datasets, strict=True):
            self._note_own(dataset, whole, preprocessing)
            data = whole if dataset.prepared else without_untaught(whole, taught)
            tell(dataset, data, preprocessing)
            results.append((dataset.name, replace(data, validation_share=share_for(len(data.train)))))
        return results

    def own_unknowns(self, argument: str, preprocessing: Preprocessing, *, size: int) -> Unknowns:
        """Up to `size` inputs from a `--data` argument, and some for tuning. They need no classes or labels."""
        with self._for_unknowns():
            dataset = self.look_at(argument, preprocessing, labelled=False)
            if dataset.prepared:
                first, *others = (one.picked(np.arange(len(one.index))[:size]) for one in dataset.splits)
                train, test = (first, others[0]) if others else (first.picked(first.index[:0]), first)
                data = read_as(replace(dataset, splits=[train, test]), preprocessing)
                origin = digest(Samples(test.inputs, test.index).content())
                return Unknowns(dataset.name, data.test.x, data.train.x, origin=origin)
            dataset = replace(dataset, splits=[RawSplit.unlabelled(split.inputs) for split in dataset.splits])
            data = read_as(dataset, preprocessing)
            self._note_own(dataset, data, preprocessing)
        # None of it is ever trained on, so all of it can be examined, but for what is set aside for tuning.
        everything = concatenate([data.train, data.test])
        order = np.random.RandomState(0).permutation(len(everything))
        examined, validation = everything[order].split(VALIDATION_SHARE)
        past = f", and {len(examined) - size:,} as they are past scenario.unknown_size" if len(examined) > size else ""
        for note in dataset.notes:
            say(note)
        say(
            f"Of the {len(everything):,} unknowns in {dataset.name}, {min(size, len(examined)):,} are examined. "
            f"{len(validation):,} are left out for tuning{past}."
        )
        return Unknowns(dataset.name, examined.x[:size], validation.x[:size], origin=self.used[-1].hash)

    def look_at(self, argument: str, preprocessing: Preprocessing, *, labelled: bool = True) -> RawDataset:
        """A `--data` argument as it is stored, for a model with this preprocessing."""
        return self._find(argument, preprocessing.read_options(labelled=labelled))

    def _is_name(self, argument: str) -> bool:
        return argument in (entry.spec.name for entry in self._registry.entries(Dataset))

    def _find(self, argument: str, options: ReadOptions) -> RawDataset:
        if isinstance(argument, InMemory):
            return read_in_memory(argument, options)
        path = Path(argument).expanduser()
        if self._is_name(argument):
            spec = self._registry.get(Dataset, argument).spec
            own = path.is_dir() and path.resolve() != (self._data_dir / argument).resolve() and samples_in(path)
            if own and (spec.fetch or locate(spec, self._data_dir)):
                raise UsageError(
                    f"{argument} is both a data set's name and a folder here. Write ./{argument} for the folder, "
                    "or run from another folder for the data set."
                )
            if not spec.canonical_order and (found := self._files(spec, options)):
                return found  # which is decoded later, at the size that is wanted
            if not own:
                data = self.load(argument)
                splits = [RawSplit(part.x, list(data.classes), part.y) for part in (data.train, data.test)]
                return RawDataset(argument, argument, data.medium, splits, prepared=True)
        check_present([str(argument)], self._registry)
        return read_path(path, options)

    def _note_own(self, dataset: RawDataset, data: ArrayData, preprocessing: Preprocessing) -> None:
        if not (dataset.prepared and self._is_name(dataset.name)):  # `load` has noted those
            self._note(dataset.name, data, (dataset if preprocessing.derived else data).content_hash())
        if self._teaching:
            for note in (one for one in self.used if one.name == dataset.name):
                note.content = note.content or dataset.content

    def read(self, spec: Dataset, image_size: int | None = None) -> ArrayData:
        """A data set in full, without a note for the record."""
        found = self._files(spec, ReadOptions())
        if found and not spec.canonical_order:
            return read_together([found], ReadOptions(image_size))[0][0]
        data = read_together([found], ReadOptions())[0][0] if found else self._read_arrays(spec)
        if spec.canonical_order:
            data = replace(data, train=data.train.in_canonical_order(), test=data.test.in_canonical_order())
        return data.map(lambda x: resized(x, (x.shape[1], image_size, image_size))) if image_size else data

    def _located(self, spec: Dataset) -> Path:
        path = locate(spec, self._data_dir)
        if path is None and spec.fetch is not None and not self._downloads:
            raise UsageError(f"The data set {spec.name} is not in {self._data_dir}. Run `cl-bench data fetch` there.")
        return path or download(spec, private_cache("data"), self._data_dir)

    def _files(self, spec: Dataset, options: ReadOptions) -> RawDataset | None:
        """The data set's files, if it is a table, or a folder whose samples can be decoded later."""
        if spec.embedded or not (spec.fetch or locate(spec, self._data_dir)):
            return None
        path = self._located(spec)
        if path.suffix == ".npz":
            return None
        if spec.read is None or not path.is_dir():
            check_content(spec, path, sorted(filter(Path.is_file, [path, *path.rglob("*")])) if spec.checksum else [])
            return replace(read_path(path, options), name=spec.name)
        if spec.name not in self._read:
            self._read[spec.name] = spec.read(path)
        content = self._read[spec.name]
        if not isinstance(content, FileListing):
            return None
        listed = from_listing(spec.name, str(path), content)
        check_content(spec, path, listed.files)
        return listed

    def _read_arrays(self, spec: Dataset) -> ArrayData:
        if spec.embedded and spec.fetch is not None:
            return cast(ArrayData, spec.fetch(cache_dir()))
        if spec.name in self._read:
            return cast(ArrayData, self._read.pop(spec.name))
        return read_npz(self._located(spec))
