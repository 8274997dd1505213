"""Whether a wrapper is sure to leave a policy's observations and actions alone.

Playing it cannot show that, since it may step in only when a good policy is well ahead. So its
source is read, and anything but the plainest way of passing them on counts as a change.
"""

import ast
import inspect
import textwrap
from collections.abc import Callable

import gymnasium as gym

from rlsuite.training.env.layers import Env, is_from_a_library


def _root(node: ast.expr) -> ast.expr:
    """`a`, of `a[0].b`."""
    return _root(node.value) if isinstance(node, ast.Subscript | ast.Attribute) else node


def _times_changed(function: ast.FunctionDef, name: str) -> int:
    targets = (
        _root(node)
        for node in ast.walk(function)
        if isinstance(node, ast.Name | ast.Subscript | ast.Attribute)
        and not isinstance(node.ctx, ast.Load)
    )
    return sum(isinstance(each, ast.Name) and each.id == name for each in targets)


def _first_name(node: ast.expr | None) -> str | None:
    """`a`, of `a, b, c` or of `a` alone."""
    first = node.elts[0] if isinstance(node, ast.Tuple) and node.elts else node
    return first.id if isinstance(first, ast.Name) else None


def _passes_on(method: Callable[..., object]) -> bool:
    """Whether a `step` or a `reset` calls the inner one once, and returns its observation."""
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(method))).body[0]
    except (OSError, SyntaxError, TypeError):  # it was typed at a prompt, or is compiled
        return False
    if not isinstance(function, ast.FunctionDef):
        return False
    calls = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and node.func.attr in ("reset", "step")
    ]
    statements = (each for each in function.body if isinstance(each, ast.Assign | ast.Return))
    statement = next((each for each in statements if [each.value] == calls), None)
    if statement is None:
        return False
    if function.name == "step":
        action = function.args.args[1].arg
        if [ast.unparse(each) for each in calls[0].args] != [action]:
            return False
        if _times_changed(function, action):
            return False
    returned = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    if isinstance(statement, ast.Return):
        return returned == [statement]
    observation = _first_name(statement.targets[0])
    if observation is None or _times_changed(function, observation) != 1:
        return False
    return all(_first_name(each.value) == observation for each in returned)


def is_passive(wrapper: Env) -> bool:
    """A library's wrapper is taken to do all that it does within a few random steps."""
    if isinstance(wrapper, gym.ActionWrapper | gym.ObservationWrapper):
        return False
    methods = (
        vars(kind)[name]
        for kind in type(wrapper).__mro__
        for name in ("reset", "step")
        if name in vars(kind) and not is_from_a_library(kind)
    )
    return all(map(_passes_on, methods))
