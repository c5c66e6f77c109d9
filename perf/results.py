"""The suite's sections, and the JSON file that holds their latest figures."""

import json
import os
import platform
import re
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from llvmlite import binding

import fmda
from perf.options import Options, Rows

ROOT = Path(__file__).parents[1]
LATEST, BASELINES = ROOT / "build" / "perf.json", ROOT / "perf" / "baselines.json"

# Each section is the function of its name in a module, which is imported only if the section runs.
SPEED = {
    "kernels": "kernels",
    "assembly": "assembly",
    "methods": "methods",
    "peers": "versus",
    "scaling": "scaling",
    "threads": "scaling",
    "video": "video",
    "annotations": "annotations",
    "startup": "startup",
    "memory": "memory",
}
QUALITY = dict.fromkeys(("accuracy", "variants", "ablation"), "accuracy")
SECTIONS = SPEED | QUALITY | {"peer_accuracy": "accuracy"}

Results = dict[str, dict[str, Any]]
"""For each section, its `rows`, the `machine` that ran it, and whether the run was `partial`."""

_PACKAGES = ("numpy", "numba", "av", "opencv-contrib-python-headless", "dlib-bin")


def machine() -> dict[str, Any]:
    """Describe the processor and the libraries."""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    versions = {one.name: one.version for name in _PACKAGES for one in metadata.distributions(name=name)}
    return {
        "processor": named[1] if named else platform.processor() or platform.machine(),
        "cores": os.cpu_count(),
        "compiled for": os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name(),
        "versions": {"Python": platform.python_version()} | versions,
    }


def measure(section: str, options: Options) -> dict[str, Any]:
    """Run one section."""
    rows = getattr(import_module(f"perf.{SECTIONS[section]}"), section)(options)
    partial = options.quick or bool(options.only or options.changes)
    return {"machine": machine(), "partial": partial, "rows": rows}


def rows_of(results: Results, section: str) -> Rows:
    """Return a section's rows, of which there are none if it has not run."""
    return results.get(section, {}).get("rows", {})


def load(path: Path) -> Results:
    """Read results. A file that does not exist holds none."""
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise fmda.FileError(f"{path} is not JSON: {error}") from None


def merge(path: Path, results: Results) -> Results:
    """Replace these sections in a file, keep its others, and return them all."""
    merged = load(path) | json.loads(
        json.dumps(results), parse_float=lambda text: float(f"{float(text):.5g}")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(merged, indent=1) + "\n", encoding="utf-8")
    return merged
