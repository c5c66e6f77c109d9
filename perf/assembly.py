"""Whether the kernels' innermost loops use vector instructions on this processor."""

import re
from collections.abc import Iterator

from fmda._jit.linking import pieces_of
from fmda._jit.policy import Kernel
from perf.calls import all_kernels, recorded_calls
from perf.options import Options, Row, Rows

_LABEL = re.compile(r"(\.?LBB\w+):")
_JUMP = re.compile(r"\s+(?:j\w+|b(?:\.\w+)?|[ct]bn?z)\s.*?(\.?LBB\w+)")
# Floating-point arithmetic on x86-64 and on AArch64.
_X86, _ARM = r"v?(add|sub|mul|div|sqrt|fn?m(add|sub)\d+)", r"f(add|sub|mul|div|sqrt|ml[as]|madd)"
_VECTOR = re.compile(rf"\s+({_X86}p[sd]\s|{_ARM}(\.|\s+v))")
_SCALAR = re.compile(rf"\s+({_X86}s[sd]\s|{_ARM}\s+[sd])")


def innermost_loops(assembly: str) -> Iterator[list[str]]:
    """Yield the lines from each label to a jump back to it, unless they hold another such loop."""
    lines, labels, last_end = assembly.splitlines(), {}, -1
    for number, line in enumerate(lines):
        if label := _LABEL.match(line):
            labels[label[1]] = number
        elif (jump := _JUMP.match(line)) and labels.get(jump[1], -1) > last_end:
            yield lines[labels[jump[1]] : number]
            last_end = number


def describe_loops(assembly: str) -> Row:
    """Count the loops whose arithmetic is mostly vector or mostly scalar, and find the widest register."""
    loops = [
        (list(filter(_VECTOR.match, loop)), list(filter(_SCALAR.match, loop)))
        for loop in innermost_loops(assembly)
    ]
    vectorised = [vector for vector, scalar in loops if len(vector) > len(scalar)]
    text = " ".join(line for loop in vectorised for line in loop)
    return {
        "vector": len(vectorised),
        "scalar": sum(0 < len(scalar) >= len(vector) for vector, scalar in loops),
        "instructions": sum(map(len, vectorised)),
        "bits": 512 if "zmm" in text else 256 if "ymm" in text else 128 if text else None,
    }


def _assembly(kernel: Kernel) -> str:
    # Numba's `inspect_asm` refuses cached code, but the cache also keeps the optimised module.
    library = next(iter(kernel.serial.overloads.values())).library
    pieces = getattr(library, "loaded_pieces", None) or pieces_of(library)
    modules = (each._shared_module or each._final_module for each in (library, *pieces))
    return "\n".join(map(library.codegen._tm.emit_assembly, modules))


def assembly(options: Options) -> Rows:
    """The loops of each kernel and of all the pieces that it calls."""
    return {name: describe_loops(_assembly(all_kernels()[name])) for name in sorted(recorded_calls())}
