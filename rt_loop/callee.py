"""Compiles a kernel for other kernels to call: to LLVM's code and no further.

Numba would optimise it, make machine code and a Python wrapper, and then do the same again inside each
caller. Here only the kernel that Python calls is optimised, once, with all that it calls.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unoptimised(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class CalleeCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        state: Any = self.state
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        state.library = _Unoptimised(state.targetctx.codegen(), func.__qualname__)
        # Callers look it up by its entry point: any built-in will do, since nothing enters there.
        result = super().compile_extra(func)._replace(entry_point=object().__sizeof__)
        state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
