"""Recipes: read, overridden, expanded into systems and checked, all before any work."""

from spkframe.recipe.expansion import Entry
from spkframe.recipe.layers import bundled_recipes
from spkframe.recipe.plan import Condition, Recipe, load_recipe
from spkframe.recipe.stored import save_system

__all__ = ["Condition", "Entry", "Recipe", "bundled_recipes", "load_recipe", "save_system"]
