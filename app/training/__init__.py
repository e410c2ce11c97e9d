"""Training: a set and a recipe in, a model version out.

run = train("mine", load_recipe("quick").changed({"epochs": 5}), data="my-digits")
"""

from app.training.overfitting import overfit
from app.training.recipe import Recipe, load_recipe
from app.training.runs import Observer, Run, fit, train
from app.training.sweeps import Sweep, ranked

__all__ = ["Observer", "Recipe", "Run", "Sweep", "fit", "load_recipe", "overfit", "ranked", "train"]
