"""Run the examples of the README and the manual: each page in order, in a folder that holds `street.mp4`."""

import os
import re
import shutil
import sys
import sysconfig
import textwrap

import pytest
from media import encode
from runs import ROOT, execute

from fmda.synthetic import Scene, Walker, steady

EXAMPLE = re.compile(r"^ *```(python|sh)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# These need the checkout and a registry. `.ci/run` runs them.
SET_UP = re.compile(
    r"^(make|git clone|cd fmda|pip install|python3? -m (venv|pip)|source \.venv)\b.*", re.MULTILINE
)


def examples(page):
    """Return the line number, language and code of each example."""
    text = page.read_text(encoding="utf-8")
    return [
        (text.count("\n", 0, match.start()) + 1, match[1], textwrap.dedent(match[2]))
        for match in EXAMPLE.finditer(text)
    ]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if examples(page)]


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Two walkers, who start in the boxes that the examples name."""
    walkers = [Walker(steady((498, 157), (-2, 0.5)), (31, 75)), Walker(steady((257, 218), (2, 0)), (33, 89))]
    return encode(tmp_path_factory.mktemp("docs") / "street.mp4", Scene(walkers, (768, 576), 40))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, street, tmp_path):
    shutil.copy(street, tmp_path)
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    for line, language, code in examples(page):
        script = tmp_path / f"example_at_line_{line}"
        script.write_text(code if language == "python" else SET_UP.sub("", code), encoding="utf-8")
        runner = [sys.executable] if language == "python" else ["bash", "-euo", "pipefail"]
        try:
            execute([*runner, script], cwd=tmp_path, PATH=search_path, PYTHONPATH=ROOT)
        except AssertionError as error:
            pytest.fail(f"{page.name}:{line}: {error}", pytrace=False)
