"""The kernel cache: on a tiny kernel where compiling is needed, and on the methods where it must not be."""

import importlib
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from runs import ROOT, TESTS, execute, make_read_only, python, run, unprivileged

import fmda
from fmda._jit import cache
from fmda._jit.policy import Kernel
from fmda.methods import METHODS

SOURCE = """
from numba import prange
from fmda._jit.policy import kernel

@kernel
def add(values):
    for index in prange(len(values)):
        values[index] += {}
"""
USE = (
    "import numpy, tiny; a = numpy.zeros(3); tiny.add(a); print(a[0], len(tiny.add.serial.stats.cache_hits))"
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder with the module `tiny`, whose kernel is cached beside it."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder = tmp_path / "installed [1]"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    (folder / "tiny.py").write_text(SOURCE.format(7))
    yield folder
    sys.modules.pop("tiny", None)


def imported():
    sys.modules.pop("tiny", None)
    cache.source_digest.cache_clear()
    return importlib.import_module("tiny").add


def call(add=None, dtype=float):
    """Return what a freshly imported kernel adds, and whether it came from the cache."""
    add, values = add or imported(), np.zeros(3, dtype)
    add(values)
    return values[0], bool(add.serial.stats.cache_hits)


def entries(folder):
    return sorted(folder.rglob("*.nbc*"))


def test_a_kernel_compiles_once_for_each_signature(folder):
    assert [call(), call()] == [(7, False), (7, True)]
    assert [call(dtype=np.int16), call(dtype=np.int16), call()] == [(7, False), (7, True), (7, True)]


WITH_PIECES = """
from numba import prange
from fmda._jit.policy import kernel, leaf, piece

@piece
def inner(value):
    return value + 3

@leaf
def between(value):
    return inner(value) + 1

@piece
def outer(value):
    return between(inner(value))

@kernel
def add(values):
    for index in prange(len(values)):
        values[index] = outer(values[index])
"""


def test_each_twin_s_entry_carries_the_pieces_that_it_calls(folder):
    (folder / "tiny.py").write_text(WITH_PIECES)
    call(), imported().parallel(np.zeros(3))
    both = "import numpy, tiny; a = numpy.zeros(3); tiny.add.parallel(a); tiny.add(a)"
    said = python("-c", f"{both}; print(a[0], tiny.outer.signatures, tiny.inner.signatures)", cwd=folder)
    assert said == ("14.0 [] []\n", "")


def test_a_cached_twin_works_beside_one_that_has_to_compile(folder):
    (folder / "tiny.py").write_text(WITH_PIECES)
    python("-c", USE, cwd=folder)
    both = "import numpy, tiny; a = numpy.zeros(3); tiny.add(a); tiny.add.parallel(a); tiny.add(a)"
    assert python("-c", f"{both}; print(a[0], len(tiny.outer.signatures))", cwd=folder) == ("21.0 1\n", "")


def test_twins_do_not_share_an_entry(folder):
    call()
    add = imported()
    add.parallel(np.zeros(3))
    assert not add.parallel.stats.cache_hits and len(entries(folder)) == 2


def flip_machine_code(content):
    """Damage that unpickles and links without complaint: the constant 7 becomes 9."""
    seven, nine = np.float64(7).tobytes(), np.float64(9).tobytes()
    assert seven in content
    return content.replace(seven, nine)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda content: content[:-1], lambda content: bytes(len(content)), flip_machine_code],
    ids=["empty", "truncated", "zeroed", "machine code"],
)
def test_a_damaged_entry_is_compiled_again_and_mended(folder, damage, capfd):
    call()
    (entry,) = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [call(), call()] == [(7, False), (7, True)]
    assert capfd.readouterr() == ("", "")


def test_an_entry_under_another_s_name_is_not_run(folder):
    call(), call(dtype=np.int16)
    first, second = entries(folder)
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1]), second.write_bytes(contents[0])
    assert call() == (7, False)


def test_an_entry_that_cannot_be_replaced_costs_only_time(folder):
    call()
    (entry,) = entries(folder)
    entry.unlink(), entry.mkdir()
    assert call() == (7, False) and entries(folder) == [entry]


def test_an_edit_replaces_the_old_entries(folder):
    call(), call(dtype=np.int16)
    (folder / "tiny.py").write_text(SOURCE.format(8))
    assert call() == (8, False) and len(entries(folder)) == 1


def test_code_imported_before_an_upgrade_is_not_cached_as_the_new_code(folder):
    old = imported()
    (folder / "tiny.py").write_text(SOURCE.format(8))
    assert [call(old), call()] == [(7, False), (8, False)]


@pytest.mark.parametrize(("user", "edited"), [("warp.py", "simd.py"), ("rules/frame.py", "rules/motion.py")])
def test_an_edit_to_an_imported_piece_changes_the_digest(tmp_path, monkeypatch, user, edited):
    kernels = shutil.copytree(ROOT / "fmda/_jit", tmp_path / "_jit", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(cache, "__file__", str(kernels / "cache.py"))
    before = cache.source_digest(kernels / user)
    with (kernels / edited).open("a") as file:
        file.write("LANES = 8\n")
    cache.source_digest.cache_clear()
    assert cache.source_digest(kernels / user) != before


def test_a_kernel_without_a_source_file_runs_uncached():
    module = {"__name__": __name__}
    exec(compile(SOURCE.format(7), "frozen.py", "exec"), module)
    assert call(module["add"]) == (7, False)


def test_numba_cache_dir_is_the_only_place_used(folder, tmp_path, monkeypatch):
    call()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    assert [call(), call()] == [(7, False), (7, True)] and len(entries(tmp_path / "chosen")) == 1


def test_processes_fill_an_empty_cache_together(folder):
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: python("-c", USE, cwd=folder), range(2)))
    assert all(output.startswith("7.0") and not errors for output, errors in outputs)
    assert call() == (7, True) and len(entries(folder)) == 1


def locked_down(*arguments, home, **options):
    command = [*unprivileged(), sys.executable, *arguments]
    return execute(command, HOME=home, XDG_CACHE_HOME=None, **options)


def test_with_nowhere_to_write_a_damaged_cache_is_compiled_around(folder):
    call()
    (entry,) = entries(folder)
    entry.write_bytes(flip_machine_code(entry.read_bytes()))
    make_read_only(folder)
    assert locked_down("-c", USE, cwd=folder, home=folder) == ("7.0 0\n", "")


def test_a_read_only_numba_cache_dir_is_used(folder, tmp_path):
    python("-c", USE, cwd=folder, NUMBA_CACHE_DIR=tmp_path / "built")
    make_read_only(folder, tmp_path / "built")
    assert locked_down("-c", USE, cwd=folder, home=folder, NUMBA_CACHE_DIR=tmp_path / "built")[0] == "7.0 1\n"


def test_a_read_only_install_caches_in_the_user_s_home(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (folder / "__pycache__").touch()  # Stops even root from writing there.
    assert [call(), call()] == [(7, False), (7, True)] and len(entries(tmp_path / "home")) == 1


def test_a_read_only_install_tracks_from_its_prebuilt_cache(tmp_path):
    expected = [run(method) for method in METHODS]
    shutil.copytree(Path(fmda.__file__).parent, tmp_path / "fmda")
    if numba.config.CACHE_DIR:
        for package in (tmp_path / "fmda/_jit", tmp_path / "fmda/_jit/rules"):
            for built in Path(numba.config.CACHE_DIR).glob(f"{package.name}_*"):
                shutil.copytree(built, package / "__pycache__", dirs_exist_ok=True)
    make_read_only(tmp_path)
    options = {"home": tmp_path, "cwd": tmp_path, "PYTHONPATH": tmp_path, "NUMBA_CACHE_DIR": None}
    output, errors = locked_down(TESTS / "hosts.py", "without_compiling", *METHODS, **options)
    assert (output, errors) == (f"{expected}\n", "")


def test_every_kernel_is_cached_and_all_but_the_rules_release_the_gil():
    paths = (ROOT / "fmda/_jit").rglob("[!_]*.py")
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    twins = [twin for value in values if isinstance(value, Kernel) for twin in (value.serial, value.parallel)]
    assert twins and all(twin.targetoptions["nogil"] != (".rules." in twin.__module__) for twin in twins)
    assert all(isinstance(twin._cache, cache.KernelCache) for twin in twins)
