"""The record types in Python source, which is parsed and never run."""

import ast
import threading
import warnings
from collections.abc import Iterator

from agentctx.errors import InvalidInput

Found = tuple[str, int, dict[str, str]]

_DECORATORS = {"dataclass", "define", "frozen", "mutable", "s", "attrs"}
_BASES = {"TypedDict", "NamedTuple", "BaseModel", "BaseSettings"}
_FACTORIES = {"TypedDict", "NamedTuple", "namedtuple"}
_BUILTINS = {"List", "Dict", "Set", "FrozenSet", "Tuple", "Type"}
_WRAPPERS = {"Annotated", "Required", "NotRequired", "ReadOnly", "Final"}


def declarations(source: bytes) -> list[Found]:
    """Each type's name, line and fields. A nested type is named `Outer.Inner`."""
    try:
        return list(_within(_parse(source), ""))
    except SyntaxError as error:
        raise InvalidInput(f"It does not parse at line {error.lineno or 1}.") from None
    except (ValueError, MemoryError):
        raise InvalidInput("It does not parse.") from None


def _parse(source: bytes | str) -> ast.Module:
    # Warning filters belong to the whole process, so they are only swapped where no thread can see it.
    if threading.active_count() > 1:
        return ast.parse(source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def _within(parent: ast.AST, scope: str) -> Iterator[Found]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ClassDef):
            fields = dict(_class_fields(node))
            if (
                fields
                or _DECORATORS & {*map(_name, node.decorator_list)}
                or _BASES & {*map(_name, node.bases)}
            ):
                yield scope + node.name, node.lineno, fields
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _within(node, f"{scope}{node.name}.")
        elif isinstance(node, ast.Assign):
            if isinstance(node.value, ast.Call) and _name(node.value) in _FACTORIES:
                yield scope + _name(node.targets[0]), node.lineno, _call_fields(node.value)
        elif not isinstance(node, ast.expr):
            yield from _within(node, scope)


def _class_fields(declared: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for base in declared.bases:
        if isinstance(base, ast.Call) and _name(base) in _FACTORIES:
            yield from _call_fields(base).items()
    for node in declared.body:
        match node:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation):
                kind = _spelled(annotation)
                if kind.partition("[")[0] not in ("ClassVar", "KW_ONLY") and not name.endswith("__"):
                    yield name, kind
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
                if _name(call) in ("ib", "attrib") or (_name(call) == "field" and declared.decorator_list):
                    yield name, next((_spelled(k.value) for k in call.keywords if k.arg == "type"), "")
            case ast.FunctionDef(name="__init__", body=body):
                yield from _instance_fields(body)


def _instance_fields(body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    for line in body:
        if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Attribute):
            yield line.target.attr, _spelled(line.annotation)


def _call_fields(call: ast.Call) -> dict[str, str]:
    match call.args[1:]:
        case [ast.Dict(keys=keys, values=values)]:
            pairs = zip(keys, values, strict=True)
            return {str(key.value): _spelled(kind) for key, kind in pairs if isinstance(key, ast.Constant)}
        case [ast.Constant(value=str(names))]:
            return dict.fromkeys(names.replace(",", " ").split(), "")
        case [ast.List(elts=items) | ast.Tuple(elts=items)]:
            fields = {}
            for item in items:
                match item:
                    case ast.Tuple(elts=[ast.Constant(value=str(name)), kind]):
                        fields[name] = _spelled(kind)
                    case ast.Constant(value=str(name)):
                        fields[name] = ""
            return fields
        case []:
            return {k.arg: _spelled(k.value) for k in call.keywords if k.arg and k.arg != "total"}
    return {}


def _name(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return _name(inner)
    return ""


def _spelled(node: ast.expr) -> str:
    """One spelling for each type: `typing.Optional["List[int]"]` is `list[int] | None`."""
    return " | ".join(sorted(set(_options(node)), key=lambda option: (option == "None", option)))


def _options(node: ast.expr) -> list[str]:
    match node:
        case ast.Constant(value=str(text)):
            try:
                return _options(ast.parse(text.strip(), mode="eval").body)
            except (SyntaxError, ValueError):
                return [ast.unparse(node)]
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            return _options(left) + _options(right)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return [name.lower() if name in _BUILTINS else name]
        case ast.Subscript(value=outer, slice=inner):
            head, items = _spelled(outer), inner.elts if isinstance(inner, ast.Tuple) else [inner]
            if head in _WRAPPERS and items:
                return _options(items[0])
            if head in ("Union", "Optional"):
                return [option for item in items for option in _options(item)] + ["None"] * (head != "Union")
            return [f"{head}[{', '.join(map(ast.unparse if head == 'Literal' else _spelled, items))}]"]
    return [ast.unparse(node)]


def spelled(kind: str) -> str:
    """A type that was typed by hand, as it would be indexed had it come from Python source."""
    try:
        return _spelled(ast.parse(kind.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return kind
