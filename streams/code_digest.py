"""A digest of what some modules do. It follows their source, so nobody can forget to raise a version number."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path


def code_digest(modules: Iterable[str], prose: frozenset[str], root: Path | None = None) -> str:
    """Covers `modules` and all that they import of their own packages.

    Layout, comments, docstrings and `prose` do not count. The packages are in `root`, or else where Python finds them.
    """
    digests: dict[str, str] = {}
    waiting = list(modules)
    roots = {package: root or _root_of(package) for package in {module.partition(".")[0] for module in waiting}}
    for module in waiting:
        if not _source_of(module, roots[module.partition(".")[0]]):
            raise ImportError(f"{module} has no source file: name a system as its module is named, or set its `module`")
    while waiting:
        module = waiting.pop()
        folder = roots.get(module.partition(".")[0])
        if folder and module not in digests and (path := _source_of(module, folder)):
            digests[module], imported = _read(path, prose, folder)
            waiting += imported
    return sha256(" ".join(digests[module] for module in sorted(digests)).encode()).hexdigest()


def _root_of(package: str) -> Path:
    """The folder that has the package, which may be a single module."""
    module = import_module(package)
    return Path(module.__path__[0] if hasattr(module, "__path__") else str(module.__file__)).parent


@cache
def _source_of(module: str, root: Path) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _read(path: Path, prose: frozenset[str], root: Path) -> tuple[str, list[str]]:
    """Each file is read once, so an upgrade on disk does not rename the code that this process has loaded."""
    tree = ast.parse(path.read_bytes())
    package = ".".join(path.parent.relative_to(root).parts)
    words: list[str] = []
    imported: list[str] = []

    def visit(node: object) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            imported.extend(_imported_by(node, package))
        if isinstance(node, ast.Constant):
            words.append("prose" if node.value in prose else repr(node.value))
        elif isinstance(node, ast.AST):
            words.append(type(node).__name__)
            for field, value in ast.iter_fields(node):
                children = [each for each in (value if isinstance(value, list) else [value]) if not _is_docstring(each)]
                # Empty fields are left out, since each release of Python adds some.
                if children and value is not None:
                    words.append(f"{field}:{len(children)}")
                    for child in children:
                        visit(child)
            words.append("end")
        else:
            words.append(repr(node))

    visit(tree)
    return sha256(" ".join(words).encode()).hexdigest(), imported


def _imported_by(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    else:
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield module
        yield from (f"{module}.{alias.name}" for alias in node.names)  # These may be modules too.


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
