"""The base of every settings model, and the field types that they share."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from fedctl.config.models import values


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=to_camel, defer_build=True)

    @classmethod
    def left_out(cls) -> Self:
        """The section with its defaults. `cls()` would first build a validator, which is slow and not needed."""
        return cls.model_construct()

    def explicit(self) -> dict[str, Any]:
        """What was set, under the names and in the spelling that a file uses."""
        if not self.model_fields_set:
            # Most sections are empty, and a section's first dump builds its serializer.
            return {}
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


def blank_or(check: Callable[[str], str]) -> AfterValidator:
    return AfterValidator(lambda text: check(text) if text else "")


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a whole number")
    return value


def _as_typed(value: Any) -> Any:
    """YAML reads an unquoted `2` or `true` as no text, though that is how people write flags and labels."""
    return str(value).lower() if isinstance(value, int) else value


def listed(value: Any) -> Any:
    """A list may also be written as one text with commas."""
    return [piece.strip() for piece in value.split(",") if piece.strip()] if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_as_typed)]
Count = Annotated[int, BeforeValidator(_not_a_boolean)]
Name = Annotated[str, blank_or(values.object_name)]
Names = Annotated[tuple[Annotated[str, AfterValidator(values.object_name)], ...], BeforeValidator(listed)]
Namespace = Annotated[str, AfterValidator(values.dns_label)]
Image = Annotated[str, blank_or(values.image)]
Registry = Annotated[str, blank_or(values.registry)]
PullPolicy = Annotated[str, AfterValidator(values.one_of("Always", "IfNotPresent", "Never"))]
LabelKey = Annotated[str, AfterValidator(values.label_key)]
LabelValue = Annotated[Text, AfterValidator(values.label_value)]
Labels = dict[LabelKey, LabelValue]
