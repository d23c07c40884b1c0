"""Up to format 3, our additions ran under the papers' names, and some methods brought fixed features of their own.

A record gets the name that its method truly has, the options that it had no field for, and the privilege that it took.
An option that no run takes any more stays in it, so that runs which differed in that keep rows of their own.
"""

from collections.abc import Iterator
from typing import Any

from ...common.hashing import digest
from ...plugin.provenance import DISTRIBUTION

VARIANTS = {"openvae": "plain", "supervised-vae": "plain", "openpixelvae": "pixel", "openintrovae": "intro"}
GENERATIVE = ("dgr", "vgr", "lgm", "curl", "mergan", "dual-vae")
_REFITTING = ("evt", "openmax", "mahalanobis", "rmds", "knn", "vim")
_WITHOUT_EMBEDDING = {"novelty", "msp", "entropy", "reconstruction", "openmax", "energy", "max-logit"}
_OF_LIMIX = ("relative", "former_threshold", "patches")
_RETIRED = {
    **dict.fromkeys(("limix", "limix-student"), (*_OF_LIMIX, "reuse", "router", "vote", "warm_start", "vae_batch")),
    **dict.fromkeys(("openvae-plus", *GENERATIVE), ("space", "patches")),
    "limix-plus": _OF_LIMIX,
    "batch-ensemble": ("patches",),
}
_FEATURE_SPACE_BYTES = 2**21  # less than any took


def members(record: Any) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The name, the prefix of the keys and the options of each strategy that a record has joined by a plus."""
    strategy = record.strategy
    if "+" in strategy.name:
        for name in strategy.name.split("+"):
            yield name, f"strategy.{name}", strategy.config.get(name, {})
    elif strategy.provider.distribution == DISTRIBUTION:
        yield strategy.name, "strategy", strategy.config


def retired_options(record: Any) -> set[str]:
    return {f"{prefix}.{key}" for name, prefix, _ in members(record) for key in _RETIRED.get(name, ())}


def input_options(record: Any) -> dict[str, Any]:
    """The options that give a new run the features which this one's method had chosen for itself."""
    if "own_features" not in record.strategy.privileges or record.format > 3:
        return {}
    for name, _, config in members(record):
        if name == "open-limix" or "space" in config:
            encoder = "random-patches" if config.get("patches") == "random" else "patches"
            return {"scenario.encoder": encoder, "train.backbone": "mlp", "train.augment": "none"}
    return {}


def current_scorer(name: str | None, scorers: Any) -> str | None:
    """A threshold that was kept for `evt` is for `evt-plus` in a run that has only that."""
    return "evt-plus" if name == "evt" and name not in scorers and "evt-plus" in scorers else name


def _read_pixels(record: Any) -> bool:
    """A record of the user's own data tells that only by its backbone and its pictures."""
    pictures = any(artifact.kind == "images" for artifact in record.artifacts)
    hints = record.scenario.medium is not None or pictures or not record.train["backbone"].startswith("mlp")
    return record.scenario.encoder is None and hints


def _had_a_feature_space(record: Any, config: dict[str, Any]) -> bool:
    """Small images got none by default. The record has no size of its images, but its state shows the features."""
    if config["space"] == "pixels" or not _read_pixels(record) or record.reconstruction is not None:
        return False
    beyond_weights = (record.cost.state_bytes or 0) - 4 * record.cost.parameters
    by_default = record.train["backbone"] in (("mlp", "conv") if config["patches"] == "whitened" else ("conv",))
    by_default = by_default and config.get("generator", "vae") == "vae" and beyond_weights > _FEATURE_SPACE_BYTES
    return bool(config["space"] == "features" or by_default)


def _limix(record: Any, name: str, config: dict[str, Any]) -> tuple[str, bool]:
    labelled = record.reconstruction is None
    config |= {"warm_start": False, "vae_batch": None, "patches": "random"} | config
    by_elbo = (config["router"] or ("features" if labelled else "elbo")) == "elbo"
    config["router"] = (
        "elbo" if by_elbo else "patches" if labelled and config["patches"] == "whitened" else "random-patches"
    )
    if config["relative"] or not by_elbo:  # which is in a unit that no gate has now
        config["former_threshold"], config["threshold"] = config["threshold"], None
    embeds = not set(record.open_set) <= _WITHOUT_EMBEDDING or record.policy is not None
    ours = config["reuse"] == "distil" or config["warm_start"] or (labelled and config["vae_batch"] is not None)
    is_plus = name == "limix" and (ours or embeds or not by_elbo)
    return "limix-plus" if is_plus else name, _read_pixels(record) and (embeds or not by_elbo)


def _generative(record: Any, name: str, config: dict[str, Any]) -> tuple[str, bool]:
    config |= {"space": "pixels", "patches": "random", "residual": 0.0} | config
    features = _had_a_feature_space(record, config)
    if name in VARIANTS:
        config |= {"variant": VARIANTS[name]} | ({"residual": 1.0} if features and config["residual"] is None else {})
        return "openvae-plus", features
    has_a_vae = name not in ("mergan", "vgr") and config.get("generator") != "wgan-gp"
    if config["residual"] is None:
        config["residual"] = float(features and has_a_vae)
    if config.setdefault("jitter", False) is None:
        on_conv = record.train["backbone"] == "conv" and record.reconstruction is None
        config["jitter"] = has_a_vae and on_conv and not features
    _add(record, ["our residuals"] * bool(config["residual"]) + ["our jitter"] * config["jitter"])
    return name, features


def _ensemble(record: Any, config: dict[str, Any]) -> bool:
    labelled = record.reconstruction is None
    whitened = labelled and config.setdefault("patches", "random") == "whitened"
    config["router"] = "patches" if whitened else "random-patches"
    routes = not (labelled and record.scenario.config.get("task_labels"))
    if routes:
        votes = whitened and config["vote"] > 0 and _read_pixels(record)
        _add(record, [f"our router on {config['router']}"] + ["our vote"] * votes)
    return routes and _read_pixels(record)


def _is_also_analytic_2(record: Any) -> bool:
    """Its second version computes the same on images, with fewer classes than features and 21 rows for each."""
    rows, labels, enough = 0, set[int](), True
    for experience in record.scenario.experiences:
        rows, labels = rows + experience.train, labels | set(experience.labels)
        enough &= rows >= 21 * len(labels)
    counted = not (record.parent or record.policy or record.scenario.online)  # or else the record hides the rows
    tabular = not (_read_pixels(record) or record.scenario.encoder)
    return (
        enough
        and counted
        and not tabular
        and len(labels) <= min(4000, (record.strategy.config.get("features") or 2048) // 2)
    )


def _add(record: Any, additions: list[str]) -> None:
    if additions:
        record.details["additions"] = [*record.additions, *additions]


def _member(record: Any, name: str, config: dict[str, Any]) -> tuple[str, bool]:
    """Bring its options up to date. Return its true name, and whether it read fixed features of its own."""
    if name in ("limix", "limix-student"):
        return _limix(record, name, config)
    if name in (*VARIANTS, *GENERATIVE):
        return _generative(record, name, config)
    if name == "batch-ensemble":
        return name, _ensemble(record, config)
    if name == "fecam":
        config.setdefault("off_diagonal", 0.0)
    return name, name in ("analytic", "patch-lda", "open-limix") and _read_pixels(record)


def migrate(record: Any) -> None:
    strategy = record.strategy
    for name, prefix, config in list(members(record)):
        true_name, own_features = _member(record, name, config)
        if own_features and "own_features" not in strategy.privileges:
            strategy.privileges.append("own_features")
        strategy.name = "+".join(true_name if part == name else part for part in strategy.name.split("+"))
        if prefix != "strategy" and name in strategy.config:
            strategy.config[true_name] = strategy.config.pop(name)
        if record.label and true_name not in record.label:
            record.label = record.label.replace(name, true_name, 1)
    if strategy.name == "analytic" and strategy.provider.distribution == DISTRIBUTION and _is_also_analytic_2(record):
        strategy.version, strategy.provider.code = 2, digest([b"analytic 2"])
    for name in (name for name in _REFITTING if name in record.open_set):
        record.open_set[name].config.setdefault("refit", False)
    renamed = {"evt": "evt-plus"}
    record.open_set = {renamed.get(name, name): result for name, result in record.open_set.items()}
    record.scorers = list(record.open_set)
    if "evt" in strategy.scorers:
        strategy.scorers = [renamed.get(name, name) for name in strategy.scorers]
    for artifact in (one for one in record.artifacts if one.kind in ("scores", "probabilities")):
        artifact.name = renamed.get(artifact.name, artifact.name)
