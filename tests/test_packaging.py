"""The imports, the declared dependencies and the pinned ones agree."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
RUNTIME = [
    Requirement(line)
    for lines in (
        PYPROJECT["project"]["dependencies"],
        *PYPROJECT["project"]["optional-dependencies"].values(),
    )
    for line in lines
]
IMPORT = re.compile(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?(?: +#.*)?$|from (\w+)\S* import )", re.M)


def test_the_declared_dependencies_are_the_imported_ones():
    modules = {
        whole or part
        for path in (ROOT / "app").rglob("*.py")
        for whole, part in IMPORT.findall(path.read_text("utf-8"))
    } - {"handsell", *sys.stdlib_module_names}
    providers = packages_distributions()
    imported = {canonicalize_name(providers.get(module, [module])[0]) for module in modules}
    assert imported | {"tzdata"} == {each.name for each in RUNTIME}  # zoneinfo imports that one


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    pins = [re.fullmatch(r"([\w-]+)==([\w.]+)( ; .*)?", line) for line in lines if line[0] != "#"]
    assert all(pins), "a line holds more than a name and a version"
    for wanted in [*RUNTIME, *map(Requirement, PYPROJECT["dependency-groups"]["dev"])]:
        versions = [pin[2] for pin in pins if pin[1] == wanted.name]
        assert versions or wanted.name == "handsell", f"{wanted} is not in requirements.txt"
        assert all(version in wanted.specifier for version in versions), wanted
