"""The options of strategies that are joined by a plus: each one's under its name, and one recipe."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from pydantic import Field, ValidationError, create_model, model_validator

from .config import Config, Recipe, RecipeConfig
from .specs import Strategy


def recipe_fields(config: type[Config]) -> set[str]:
    return set(Recipe.model_fields) if issubclass(config, RecipeConfig) else set()


class CombinedOptions(RecipeConfig):
    members: ClassVar[Mapping[str, type[Config]]] = {}
    """Each strategy's own class of options."""

    def of_members(self) -> list[Config]:
        return [
            config.model_validate(
                dict(getattr(self, name)) | self.model_dump(include=recipe_fields(config)), by_name=True
            )
            for name, config in self.members.items()
        ]

    @model_validator(mode="after")
    def _suit_every_member(self) -> Self:
        try:
            self.of_members()
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from error
        return self


def combine_options(specs: Sequence[Strategy[Any]]) -> type[CombinedOptions]:
    fields: dict[str, Any] = {}
    for spec in specs:
        own: dict[str, Any] = {}
        follows = spec.config.inherited() if issubclass(spec.config, RecipeConfig) else []
        for name, info in spec.config.model_fields.items():
            if name not in follows:
                (fields if name in recipe_fields(spec.config) else own).setdefault(name, (info.annotation, info))
        part = create_model("Options", __base__=Config, **own)
        about = f"Its options, as strategy.{spec.name}.KEY. `cl-bench describe {spec.name}` lists them."
        fields[spec.name] = (part, Field(default_factory=part, description=about))
    options: type[CombinedOptions] = create_model("Options", __base__=CombinedOptions, **fields)
    options.members = {spec.name: spec.config for spec in specs}
    return options
