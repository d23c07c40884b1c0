"""`learn`: a new run that starts from a finished one, and has one more experience."""

import warnings
from dataclasses import replace

import numpy as np

from ..common.errors import UsageError
from ..common.hashing import digest
from ..common.wording import listed
from ..data.arrays import Samples
from ..data.sources import Sources
from ..data.streams import Experience, Stream
from ..planning.plan import Request
from ..plugin.config import Train
from ..plugin.registry import Registry
from ..protocols.base import describe_experiences
from ..storage.checkpoint import VALIDATION
from ..storage.record import ClassChange, PluginInfo
from ..training.job import Job, describe, describe_strategy
from ..transforms.encoders import encoding_on
from .saved import SavedRun

FALL = 0.1  # of a class's accuracy, beyond which there is a warning


def continuation(saved: SavedRun, request: Request, registry: Registry) -> Job:
    """The job of teaching `request.data` to `saved`. The old data is not read, and need not exist any more."""
    record, context = saved.record, saved.context
    if "past_data" in record.strategy.privileges:
        raise UsageError(f"{record.strategy.name} trains on all past data, which learn does not have. Use run instead.")
    sources = Sources(request.data_dir, request.data, registry)
    classes, new, preprocessing = list(record.scenario.classes), [], saved.preprocessing
    with registry.active(), encoding_on(lambda: context.device):
        found = [sources.look_at(argument, preprocessing) for argument in request.data]
        if saved.strategy.spec.takes_new_features:
            preprocessing = preprocessing.transform.with_new_values(preprocessing, found)
        datasets = sources.convert(found, preprocessing.unscaled(), classes)
    past = _past(saved, datasets[0][1].shape)
    for name, data in datasets:
        data = data.relabelled(classes)
        classes = list(data.classes)
        new.append(Experience(name, data.train, data.test, data.validation_share))
        if context.online:  # a file sorted by class would be a stream of its own
            new[-1].train = new[-1].train[np.random.RandomState(0).permutation(len(new[-1].train))]
    if len(classes) > context.labels:
        raise UsageError(
            f"That would make {len(classes)} classes, and the model has room for {context.labels}. "
            "Train it on the scenario split with a larger scenario.spare_labels."
        )
    spare = context.labels - len(classes)
    stream = Stream(new, classes, medium=data.medium, spare_labels=spare, online=context.online)
    scaled = preprocessing.scale is not None
    stream = stream.prepared_by(preprocessing) if scaled else replace(stream, preprocessing=preprocessing)
    first_varied = [len(past) + index if index else 0 for index in stream.first_varied]
    stream = replace(
        stream,
        experiences=[*past, *stream.experiences],
        first_varied=first_varied,
        even_rejects=record.scenario.own_data,
    )
    if saved.content["refitted"]:
        stream = replace(stream, refit=[False] * len(past) + [data.test_is_held_out for _, data in datasets])
    parent = f"seed{record.seed}-{record.config_hash}"
    fingerprint = stream.fingerprint([data.hash for data in sources.used if data.taught])
    scenario = record.scenario.model_copy(
        update={
            "fingerprint": digest([record.scenario.fingerprint.encode(), fingerprint.encode()]),
            "classes": classes,
            "experiences": record.scenario.experiences + describe_experiences(stream)[len(past) :],
            "datasets": record.scenario.datasets + sources.used,
            "unknowns": [],
            "online": context.online,
        }
    )
    return Job(
        request=replace(request, seed=record.seed, preset=record.preset, label=record.label),
        registry=registry,
        method=saved.strategy,
        scorers=saved.scorers,
        train=Train.model_validate(record.train),
        labelled=True,
        stream=stream,
        strategy=describe_strategy(saved.strategy),
        scenario=scenario,
        scorer_infos=[PluginInfo(**describe(part)) for part in saved.scorers],
        backbone=record.backbone,
        parent=parent,
        start=saved.content,
    )


def _past(saved: SavedRun, shape: tuple[int, ...]) -> list[Experience]:
    """`shape` may have more features than the old samples, which had 0 for those."""
    infos = saved.record.scenario.experiences
    held_out = saved.validation()
    if held_out is None:
        warnings.warn(
            f"{VALIDATION} is gone from the run folder, so thresholds rest on the new data alone.", stacklevel=1
        )
        nothing = Samples(np.zeros((0, *shape), np.uint8 if len(shape) == 3 else np.float32), np.zeros(0, np.int64))
        held_out = [nothing] * len(infos)
    if len(shape) == 1:
        held_out = [Samples(np.pad(part.x, ((0, 0), (0, shape[0] - part.x.shape[1]))), part.y) for part in held_out]
    return [Experience.past(info.name, info.labels, part) for info, part in zip(infos, held_out, strict=True)]


def warn_of_falls(changes: dict[str, ClassChange]) -> None:
    """One sample that turns is no fall, unless the class has no other."""
    drops = {name: change.before - (change.after or 0) for name, change in changes.items()}
    fallen = [n for n, c in changes.items() if drops[n] > FALL and (drops[n] * c.samples > 1.5 or not c.after)]
    if fallen:
        worst = sorted(fallen, key=lambda name: -drops[name])[:5]
        shown = listed(f"{name} from {changes[name].before:.0%} to {changes[name].after:.0%}" for name in worst)
        warnings.warn(
            f"The accuracy of {len(fallen)} old class(es) fell: {shown}. The old run is still there. Add samples of "
            "these to the new data, or train a strategy that forgets less.",
            stacklevel=1,
        )
