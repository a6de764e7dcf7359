"""How a processor is called, by the worker and by the test kit alike."""

import inspect
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any

from rillway.handle import AsyncStatefulProcessorHandle, Declarations, StatefulProcessorHandle
from rillway.processor import AsyncStatefulProcessor

YIELD_NOTHING = ("init", "handleInitialState", "close")


def is_async(processor: Any) -> bool:
    return isinstance(processor, AsyncStatefulProcessor)


def is_generator(function: Any) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def yielding_method(owner: Any, *names: str) -> str | None:
    """What is wrong with the first of these methods whose body would never run."""
    wrong = (name for name in names if is_generator(getattr(owner, name, None)))
    return next(
        (f"`{name}` has a `yield`, and can give no rows. Remove it." for name in wrong), None
    )


def initialise(processor: Any, time_mode: str) -> Declarations:
    declarations = _declarations_for(processor, time_mode)
    processor.init(StatefulProcessorHandle(declarations))
    declarations.close()
    return declarations


async def initialise_async(processor: Any, time_mode: str) -> Declarations:
    declarations = _declarations_for(processor, time_mode)
    await settled(processor.init(AsyncStatefulProcessorHandle(declarations)))
    declarations.close()
    return declarations


def _declarations_for(processor: Any, time_mode: str) -> Declarations:
    if problem := yielding_method(processor, *YIELD_NOTHING):
        raise TypeError(problem)
    return Declarations(time_mode)


async def settled(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


def rows_of(result: Iterable[Any] | None, fit: Callable[[Any], Any]) -> list[Any]:
    """A returned row is iterable too, and must not pass for several."""
    if type(result) is GeneratorType:
        return list(map(fit, result))
    if result is None:
        return []
    if isinstance(result, dict) or (isinstance(result, tuple) and hasattr(result, "__fields__")):
        return [fit(result)]
    return list(map(fit, result))


async def rows_of_async(result: Any, fit: Callable[[Any], Any]) -> list[Any]:
    if not hasattr(result, "__aiter__"):
        result = await settled(result)
    if hasattr(result, "__aiter__"):
        return [fit(row) async for row in result]
    return rows_of(result, fit)
