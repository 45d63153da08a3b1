import ast
import re
import tomllib
from importlib.metadata import packages_distributions

from tests.support.project import ROOT

FOLDERS = ["pasaje", "api", "services", "models", "alembic"]


def normalized(requirement):
    return re.sub("[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def packages_imported_in(folders):
    modules = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module or "")
    by_module = packages_distributions()
    providers = (by_module.get(module.partition(".")[0], []) for module in modules)
    return {normalized(name) for names in providers for name in names} - {"pasaje"}


def test_what_is_imported_is_declared_and_what_is_declared_is_used():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = set(map(normalized, project["dependencies"]))
    for_tests = set(map(normalized, project["optional-dependencies"]["dev"]))
    imported = packages_imported_in(FOLDERS)
    assert imported - declared == set()
    assert declared - imported - {"backports-zstd"} == {"python-multipart", "websockets"}
    assert packages_imported_in(["tests", "benchmarks"]) - declared - for_tests == set()
