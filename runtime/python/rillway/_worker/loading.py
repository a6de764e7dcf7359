"""Finds the code that a manifest names as `module:name`."""

import importlib
import inspect
import os
import sys
from difflib import get_close_matches
from typing import Any

from rillway._worker.failures import Refusal, describe
from rillway._worker.link import Json


def find(code: Json) -> Any:
    module_name, _, path = code["reference"].partition(":")
    try:
        found: Any = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if f"{module_name}.".startswith(f"{error.name}."):
            where = f"in {os.getcwd()} or installed for {sys.executable}"
            raise Refusal(f"there is no module `{module_name}` {where}.") from None
        raise Refusal(
            f"`{module_name}` needs `{error.name}`, which is not installed for {sys.executable}. "
            + describe(error)
        ) from None
    except (Exception, SystemExit) as error:
        raise Refusal(f"importing `{module_name}` raised {describe(error)}") from None
    for name in path.split("."):
        if not hasattr(found, name):
            near = get_close_matches(name, dir(found), n=1)
            hint = f" Did you mean `{near[0]}`?" if near else ""
            origin = f" It is {found.__file__}." if hasattr(found, "__file__") else ""
            owner = getattr(found, "__name__", type(found).__name__)
            raise Refusal(f"`{owner}` has no `{name}`.{hint}{origin}")
        found = getattr(found, name)
    if not callable(found):
        raise Refusal(f"`{path}` is a {type(found).__name__}. Name a class or a function.")
    return found


def find_class(code: Json, *methods: str) -> Any:
    """A class with one of these methods, whose instances can be made from the `args`."""
    found = find(code)
    if not isinstance(found, type) or not any(hasattr(found, method) for method in methods):
        raise Refusal(f"it is not a class with the method `{methods[0]}`.")
    if inspect.isabstract(found):
        lacking = "` and `".join(sorted(found.__abstractmethods__))  # type: ignore[attr-defined]
        raise Refusal(f"the class must define `{lacking}`.")
    require_call(found, 0, code["args"])
    return found


def require_call(function: Any, values: int, args: Json) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*[None] * values, **args)
    except TypeError as error:
        given = [*["_"] * values, *(f"{name}=..." for name in args)]
        raise Refusal(f"it cannot be called with ({', '.join(given)}): {error}.") from None
