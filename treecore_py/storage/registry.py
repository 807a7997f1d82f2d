"""The classes that a model file may hold. Loading builds no others."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)

CLASSES: dict[str, type] = {}


def stored(cls: Class) -> Class:
    """Lets a dataclass or an estimator be saved. Files know it by its name, wherever its module moves.

    A dataclass is saved as the fields that its constructor takes; an estimator as its parameters and its
    attributes that end in "_". If the class has a method `check()`, loading calls it, and it must raise
    ValueError for any state that a kernel could not read safely.
    """
    known = CLASSES.setdefault(cls.__name__, cls)
    if known.__module__ != cls.__module__:
        raise TypeError(f"{known.__module__} already stores a class named {cls.__name__}")
    CLASSES[cls.__name__] = cls
    return cls


def is_fitted_name(name: str) -> bool:
    """Whether an estimator's attribute of this name is something that it learned."""
    return name[-1:] == "_" and name[0] != "_"
