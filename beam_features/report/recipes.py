"""How a data set's features were made, as its settings tell: what its ids stand for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from beam_features.errors import SettingsError
from beam_features.plain import from_plain
from beam_features.plan.keys import key_of
from beam_features.plan.loading import MAY_GROW
from beam_features.plan.settings import parse_settings
from beam_features.transformers.contract import class_name
from beam_features.transformers.vocabulary import Vocabulary, VocabularyState


class RecipeStep(NamedTuple):
    """As the settings store it."""

    transformer: str
    parameters: dict[str, Any]
    state: Any


@dataclass(frozen=True)
class Recipe:
    """One transformer or chain, with what it learned."""

    name: str
    steps: Sequence[RecipeStep]

    @property
    def gives_float_ids(self) -> bool:
        return bool(self.steps) and self.steps[-1].transformer == "PositionEncoder"

    @property
    def knows_labels(self) -> bool:
        return bool(self.steps) and self.steps[-1].transformer == class_name(Vocabulary)

    def label_of(self, number: int) -> str | None:
        """What a vocabulary's id stands for. None for -1, and for a number that is no id."""
        vocabulary, state = self._vocabulary
        if number < 0 or number not in (vocabulary.describe(state).ids or ()):
            return None
        label: str | bytes | None = vocabulary.inverse(number, state)
        if label is None:
            return "(missing)" if vocabulary.encode_missing and number == len(vocabulary.reserved) else "(unseen)"
        return label.decode(errors="backslashreplace") if isinstance(label, bytes) else label

    def numbers_like(self, other: "Recipe") -> bool:
        """Whether every id that both give means the same in both. One list of labels may extend the other."""
        if self.steps == other.steps:
            return True
        if not (self.steps and other.steps) or self.steps[:-1] != other.steps[:-1]:
            return False
        our_rule, ours = _numbering(self.steps[-1])
        their_rule, theirs = _numbering(other.steps[-1])
        return our_rule == their_rule and ours[: len(theirs)] == theirs[: len(ours)]

    @cached_property
    def _vocabulary(self) -> tuple[Vocabulary, VocabularyState]:
        try:
            return Vocabulary(**self.steps[-1].parameters), from_plain(VocabularyState, self.steps[-1].state)
        except (ValueError, TypeError) as error:
            raise SettingsError(f'The settings of "{self.name}" are damaged: {error}') from None


def _numbering(step: RecipeStep) -> tuple[Any, list[Any]]:
    parameters = {key: value for key, value in step.parameters.items() if key not in MAY_GROW}
    if isinstance(step.state, dict) and isinstance(step.state.get("labels"), list):
        return (step.transformer, parameters), step.state["labels"]
    return step, []


class Recipes:
    """Those of some settings files, by path. A folder of windows can have several."""

    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self.all: list[Recipe] = []
        self._by_key: dict[str, list[Recipe]] = defaultdict(list)
        self.plans = {path: parse_settings(text, path) for path, text in texts.items()}
        for stored in self.plans.values():
            for entry in (entry for spec in stored.specs for entry in stored.fields_of(spec).values()):
                recipe = Recipe(entry.name, [RecipeStep(s.transformer, s.parameters, s.state) for s in entry.steps])
                self.all.append(recipe)
                for name in (recipe.name, f"{recipe.name}_indices", f"{recipe.name}_values"):
                    key = key_of(name, stored.suffixed_names) if stored.normalize_names else name
                    if recipe not in self._by_key[key]:
                        self._by_key[key].append(recipe)

    def of(self, key: str) -> list[Recipe]:
        """The recipes that give this feature. It is empty for the columns of a flat block, and for crosses."""
        return self._by_key.get(key, [])
