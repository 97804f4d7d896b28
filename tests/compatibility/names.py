"""The public Python names, as one line for each promise, so that an addition changes no existing line."""

import ast
import enum
import inspect
import re
import sys
from functools import cache, cached_property
from importlib import import_module
from pkgutil import resolve_name

import attrs

PUBLIC_MODULES = ["agentctx", "agentctx.backends", "agentctx.cli", "agentctx.errors", "agentctx.testing"]
PROTOCOL_METHODS = {"__call__", "__contains__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"}


def promises():
    walk = Walk()
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            walk.export(f"{module.__name__}.{name}", getattr(module, name))
    return walk.lines


class Walk:
    """Follows annotations and attributes from the exported names to every class of ours that they reach."""

    def __init__(self):
        self.lines = set()
        self._seen = set()

    def export(self, name, value):
        self.lines.add(name)
        if inspect.isfunction(value):
            self.function(name, value)
        elif inspect.isclass(value):
            self.visit(value)
            # The others are handed out by the library, and their constructors are private.
            if attrs.has(value) or issubclass(value, Exception):
                self.function(label(value), value.__init__, skip=1)

    def visit(self, cls):
        if cls in self._seen or not is_ours(cls):
            return
        self._seen.add(cls)
        if issubclass(cls, Exception):
            self.lines |= {f"{label(cls)} inherits {base.__name__}" for base in cls.__mro__[1:-2]}
        if issubclass(cls, enum.Enum):
            self.lines |= {f"{label(cls)}.{each.name} = {each.value!r}" for each in cls}
            return
        for base in filter(is_ours, cls.__mro__):
            for name, annotation in declared(base):
                if not name.startswith("_"):
                    self.attribute(f"{label(cls)}.{name}", annotation, base)
            for name in vars(base):
                if name in PROTOCOL_METHODS or not name.startswith(("_", "test_")):
                    self.member(f"{label(cls)}.{name}", inspect.getattr_static(cls, name))

    def member(self, name, value):
        if isinstance(value, property | cached_property):
            getter = value.fget if isinstance(value, property) else value.func
            self.attribute(name, getter.__annotations__.get("return"), getter)
        elif isinstance(value, classmethod | staticmethod):
            self.function(name, value.__func__, skip=isinstance(value, classmethod))
        elif inspect.isfunction(value):
            self.function(name, value, skip=1)
        elif isinstance(value, str | int):
            self.lines.add(f"{name} = {value!r}")

    def attribute(self, name, annotation, owner):
        self.lines.add(f"{name}: {self.follow(annotation, owner)}" if annotation else name)

    def function(self, name, function, *, skip=0):
        """What must be passed is one line, which a new required argument changes. Each option has its own."""
        signature, required = inspect.signature(function), []
        for position, each in enumerate(list(signature.parameters.values())[skip:], 1):
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            text = f"{stars}{each.name}: {self.follow(each.annotation, function)}"
            if each.default is each.empty and not stars:
                required.append(f"keyword {text}" if each.kind is each.KEYWORD_ONLY else text)
                continue
            default = "" if stars else " = " + re.sub(r"<.* at 0x\w+>", "...", repr(each.default))
            self.lines.add(f"{name}(..., {text}{default})")
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                self.lines.add(f"{name}(..., {each.name} at {position})")
        result = self.follow(signature.return_annotation, function)
        self.lines.add(f"{name}({', '.join(required)}) -> {result}")

    def follow(self, annotation, owner):
        """Visits the classes in `annotation`, and spells it without the modules, which may move."""
        if annotation is inspect.Parameter.empty:
            return "Any"
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        for dotted in re.findall(r"[A-Za-z_][\w.]*", text):
            if inspect.isclass(found := look_up(dotted, owner.__module__)):
                self.visit(found)
        return re.sub(r"(?<![\w'])(?:[a-z_]\w*\.)+(?=\w)", "", text)


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "agentctx"


def label(cls):
    """With its feature, since several have a `Check` or an `Entry`."""
    return f"{cls.__module__.split('.')[1]}.{cls.__name__}"


def declared(cls):
    """The annotated fields, and what `__init__` assigns, with the class that it calls if it does."""
    yield from inspect.get_annotations(cls).items()
    (definition,) = (
        node
        for node in ast.walk(syntax(cls.__module__))
        if isinstance(node, ast.ClassDef) and node.name == cls.__name__
    )
    for node in ast.walk(definition):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            called = ast.unparse(node.value.func) if isinstance(node.value, ast.Call) else ""
            kind = called if inspect.isclass(look_up(called, cls.__module__)) else None
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for each in getattr(target, "elts", [target]):
                    if isinstance(each, ast.Attribute) and ast.unparse(each.value) == "self":
                        yield each.attr, kind


@cache
def syntax(module):
    return ast.parse(inspect.getsource(sys.modules[module]))


@cache
def imports(module):
    """Also those under TYPE_CHECKING, which the running module does not have."""
    return {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in ast.walk(syntax(module))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


@cache
def look_up(dotted, module):
    if not module.startswith("agentctx"):
        return None
    first, dot, rest = dotted.partition(".")
    start = first if first == "agentctx" else imports(module).get(first, f"{module}.{first}")
    try:
        return resolve_name(start + dot + rest)
    except (AttributeError, ValueError):  # A builtin, or a word in a Literal.
        return None
