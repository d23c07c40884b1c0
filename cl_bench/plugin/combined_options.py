"""The options of strategies that are joined by a plus: all of theirs, under one recipe."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from pydantic import ValidationError, create_model, model_validator

from .config import Config, Recipe, RecipeConfig
from .specs import Strategy


class CombinedOptions(RecipeConfig):
    members: ClassVar[Sequence[tuple[type[Config], Mapping[str, str]]]] = ()
    """Each strategy's own class of options, and what each of its fields is called here."""

    def of_members(self) -> list[Config]:
        given = self.model_fields_set
        return [
            config.model_validate(
                {own: getattr(self, name) for own, name in names.items() if name in given}, by_name=True
            )
            for config, names in self.members
        ]

    @model_validator(mode="after")
    def _suit_every_member(self) -> Self:
        try:
            self.of_members()
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from error
        return self


def _declarer(config: type[Config], field: str) -> type:
    """The class that the field comes from. Every recipe's comes from the one recipe."""
    if issubclass(config, RecipeConfig) and field in Recipe.model_fields:
        return Recipe
    return next(one for one in config.__mro__ if field in vars(one).get("__annotations__", ()))


def combine_options(specs: Sequence[Strategy[Any]]) -> type[CombinedOptions]:
    """An option keeps its name. Where two have one name and another origin, each gets its strategy's name in front."""
    origins: dict[str, set[type]] = {field: {Recipe} for field in Recipe.model_fields}
    for spec in specs:
        for field in spec.config.model_fields:
            origins.setdefault(field, set()).add(_declarer(spec.config, field))
    fields: dict[str, Any] = {}
    members, formerly = [], dict[str, object]()
    for spec in specs:
        names, follows = {}, spec.config.inherited() if issubclass(spec.config, RecipeConfig) else []
        for field, info in spec.config.model_fields.items():
            shared = len(origins[field]) == 1 or _declarer(spec.config, field) is Recipe
            name = names[field] = field if shared else f"{spec.name.replace('-', '_')}_{field}"
            if field not in follows:
                info = copy.copy(info)
                info.alias = info.validation_alias = info.serialization_alias = None
                fields.setdefault(name, (info.annotation, info))
        members.append((spec.config, names))
        formerly |= {names[field]: value for field, value in spec.config.formerly.items()}
    options: type[CombinedOptions] = create_model("Options", __base__=CombinedOptions, **fields)
    options.members, options.formerly = members, formerly
    return options
