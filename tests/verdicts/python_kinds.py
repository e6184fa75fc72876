"""The Python projects. The judge makes its virtualenvs with uv, which is several times quicker than pip."""

from dataclasses import replace

from kind import INIT, Kind
from languages import Python
from published import Part, Published
from sample import Replacement, Sample

PYTEST = "pytest==9.1.1"
SETUPTOOLS = 'requires = ["setuptools==84.2.1"]\nbuild-backend = "setuptools.build_meta"'
UV_BUILD = 'requires = ["uv_build>=0.12,<0.13"]\nbuild-backend = "uv_build"'
IGNORED = {".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n"}


def sample(package: str, build_system: str, lock: str = "") -> Sample:
    manifest = f"""[project]
name = "sample"
version = "1.0"
requires-python = ">=3.11"
dependencies = ["inflection==0.5.1"]

[project.optional-dependencies]
test = ["{PYTEST}"]

[build-system]
{build_system}

[tool.pytest.ini_options]
addopts = "-q"
"""
    files = {
        **IGNORED,
        "pyproject.toml": manifest,
        f"{package}/__init__.py": "",
        f"{package}/words.py": "import inflection\n\n\ndef plural(word):\n    return inflection.pluralize(word)\n",
        "tests/test_words.py": "from sample.words import plural\n\n\n"
        'def test_plural():\n    assert plural("tree") == "trees"\n',
    }
    return Sample(
        Python(package),
        files,
        drop_dependency=Replacement("pyproject.toml", '"inflection==0.5.1"', "", lock),
        hide_tests=Replacement("pyproject.toml", '"-q"', '"-q --ignore=tests/test_{part}_front.py"'),
    )


def with_pip(name: str, source: Sample | Published, requirements: str, check: str, virtualenv: str = ".venv") -> Kind:
    return Kind(
        name,
        source,
        install=f"python3 -m venv {virtualenv}; {virtualenv}/bin/pip install -q {requirements}",
        clean_install=f"uv venv -q {virtualenv}; uv pip install -q -p {virtualenv} {requirements}",
        test=f"{virtualenv}/bin/pytest",
        settings=(INIT, f'checks.test.run = "{check}"'),
        virtualenv=virtualenv,
    )


def from_pypi(name: str, version: str, *parts: Part) -> Published:
    download = f"python3 -m pip download -q --no-deps --no-binary {name} -d ../download {name}=={version}"
    return Published(f"{download}; tar xf ../download/*.tar.gz --strip-components=1", IGNORED, parts)


# For a `src` folder setuptools writes a path file, and for a flat layout it installs a finder hook.
PIP_SRC = with_pip("pip-src", sample("src/sample", SETUPTOOLS), "-e '.[test]'", "python -m pytest")
PIP_FLAT = with_pip("pip-flat", sample("sample", SETUPTOOLS), "-e '.[test]'", "pytest", virtualenv="../virtualenv")

UV = Kind(
    "uv",
    sample("src/sample", UV_BUILD, lock="uv lock -q"),
    install="uv sync -q --extra test",
    clean_install="uv sync -q --locked --extra test",
    test="uv run pytest",
    settings=(INIT, 'checks.test.run = "uv run pytest"'),
    virtualenv=".venv",
)

ITSDANGEROUS = with_pip(
    "itsdangerous",
    from_pypi(
        "itsdangerous",
        "2.2.0",
        Part(
            "src/itsdangerous/url_safe.py",
            ("", "URLSafeSerializerMixin.load_payload = lambda *_, **__: None"),
            "tests/test_itsdangerous/test_url_safe.py",
        ),
        Part("src/itsdangerous/timed.py", ("", "TimestampSigner.get_timestamp = lambda _: 0")),
        Part("src/itsdangerous/signer.py", ("", "Signer.verify_signature = lambda *_: True")),
        Part("src/itsdangerous/encoding.py", ("", "bytes_to_int = len")),
    ),
    "-r requirements/tests.txt -e .",
    "pytest",
)

TOOLZ_SOURCE = from_pypi(
    "toolz",
    "1.0.0",
    Part("toolz/recipes.py", ("", "countby = lambda key, seq: {}")),
    Part("toolz/dicttoolz.py", ("", "valmap = keymap")),
    Part("toolz/utils.py", ("", "raises = lambda *_: True"), "toolz/tests/test_utils.py"),
)
# Its tests are inside the package, and its manifest does not name pytest.
TOOLZ = replace(
    with_pip("toolz", TOOLZ_SOURCE, f"-e . {PYTEST}", "pytest"),
    variables={"PYTHONPATH": "{checkout}"},
)
