"""Turn each function into machine code once.

Numba copies everything that a function calls into it, and optimises and assembles the whole again. A
piece at the bottom of a parallel kernel would go through LLVM ten times. Here a leaf is only ever
compiled as part of its callers, and a piece only by itself; its callers refer to it by name.
"""

import functools
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        # The passes over the whole module repeat those that Numba would run on each function here.
        module.data_layout = self.codegen._data_layout


class _LeafLibrary(_Library):
    """Hands its code to callers as it is, and emits none."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _PieceLibrary(_Library):
    """Hands callers no code, so that they call its own."""

    def _get_module_for_linking(self) -> Any:
        return binding.parse_assembly(str(self.codegen._create_empty_module(self.name)))

    def serialize_using_object_code(self) -> Any:
        return self.name, "object", (self._get_compiled_object(), self._final_module.as_bitcode())


def _compiler(library_class: type) -> type:
    class WithLibrary(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library_class(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return WithLibrary


LeafCompiler, PieceCompiler, KernelCompiler = map(_compiler, (_LeafLibrary, _PieceLibrary, _Library))


def pieces_of(library: Any) -> list[Any]:
    """Return the libraries of all pieces that a freshly compiled one reaches, each after those it calls."""
    found: dict[Any, None] = {}

    def visit(caller: Any) -> None:
        for callee in caller._linking_libraries:
            if callee not in found:
                visit(callee)
                found[callee] = None

    visit(library)
    return [callee for callee in found if isinstance(callee, _PieceLibrary)]


@functools.cache
def load_piece(codegen: Any, serialized: Any) -> Any:
    """Make a piece's machine code callable, once however many kernels share it."""
    return codegen.unserialize_library(serialized)
