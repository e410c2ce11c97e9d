"""What is built and declared. The full installs need an index: see benchmarks/startup.py."""

import ast
import os
import re
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@pytest.fixture(scope="module")
def root(pytestconfig):
    return pytestconfig.rootpath


@pytest.fixture(scope="module")
def project(root):
    return tomllib.loads((root / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def unpacked(root, tmp_path_factory):
    """The wheel, built from the source distribution as pip would, so that both are tried."""
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("package")
    build = [sys.executable, "-m", "hatchling", "build", "--directory", folder, "--target"]
    subprocess.run([*build, "sdist"], cwd=root, check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as source:
        source.extractall(folder / "source", filter="data")
    subprocess.run([*build, "wheel"], cwd=next((folder / "source").iterdir()), check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "wheel")
    return folder / "wheel"


def files(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths if path.is_file()}


def test_the_wheel_holds_the_package_and_the_shipped_model_and_no_other(root, unpacked):
    model = {f"store/shipped/mnist-v1/{name}" for name in files(root / "model_store" / "mnist-v1")}

    assert files(unpacked / "app") == files(root / "app") | model
    assert files(unpacked / "app") >= {
        "store/shipped/mnist-v1/manifest.json",
        "datasets/mnist_test/t10k-images-idx3-ubyte.gz",
        "datasets/mnist_test/NOTICE.txt",
        "training/recipes/mnist-v1.toml",
        "web/index.html",
        "py.typed",
    }


def test_the_wheel_evaluates_with_no_checkout_beside_it(unpacked, digits):
    env = os.environ | {"PYTHONPATH": str(unpacked), "PYTHONDONTWRITEBYTECODE": "1"}
    where = [sys.executable, "-c", "import app; print(app.__file__)"]
    assert str(unpacked) in subprocess.check_output(where, cwd=unpacked.parent, env=env, text=True)

    report = digits("evaluate", "--json", env=env).stdout

    assert int(re.search(r'"correct": ?(\d+)', report)[1]) > 9_700


def imported_names(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_the_dependencies_are_what_the_package_imports(root, project):
    providers = packages_distributions()
    ours_or_pythons = {"app", "tomllib", *sys.stdlib_module_names}
    imported = {
        canonicalize_name(providers.get(name, [name])[0])
        for name in set(imported_names(root / "app")) - ours_or_pythons
    }
    extras = {"onnx", "ray", "torch"}
    loaded_by_name = {"fastapi-offline", "httptools", "pillow-heif", "uvloop"}
    declared = {Requirement(line).name for line in project["dependencies"]}

    assert imported | loaded_by_name == declared | extras


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_each_requirement_has_one_pin_that_satisfies_it(root, project, python):
    def applying(lines):
        machine = {"python_version": python, "python_full_version": f"{python}.0"}
        return [r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(machine)]

    pins = applying((root / "constraints.txt").read_text().splitlines())
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert len(versions) == len(pins)
    assert not any(pin.url for pin in pins)

    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    for requirement in applying(project["dependencies"] + extras):
        if requirement.name not in ("digit-server", "torch"):
            assert versions[requirement.name] in requirement.specifier, "run scripts/pin"
