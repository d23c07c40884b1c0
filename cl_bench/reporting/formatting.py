"""Numbers as people read them. What is undefined is a dash."""


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:z.1f}"


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:z.{digits}f}"


def megabytes(value: float | None) -> str:
    return "unknown" if value is None else f"{value / 1e6:,.1f} MB"


def privileges(names: list[str]) -> list[str]:
    return ["features of its own" if name == "own_features" else name.replace("_", " ") for name in names]


def overrides(values: dict[str, object]) -> list[str]:
    """The departures from the scenario's recipe, as a row shows them."""
    nouns = {"augment": "augmentation", "label_smoothing": "loss"}
    return [
        f"its own {nouns.get(key, key)}" if value == "its own" else f"{key}={value}" for key, value in values.items()
    ]
