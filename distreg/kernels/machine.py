"""Turn LLVM text into machine code for this processor, and load it."""

import functools
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm
from numba.core import config
from numba.core.codegen import get_host_cpu_features

# Others hold bare addresses into this code, so it is never unloaded.
_engines: list[llvm.ExecutionEngine] = []


@functools.cache
def host() -> tuple[str, str, str]:
    """The platform, processor and features to compile for; numba's settings override them."""
    settings: Any = config  # numba fills the module in at run time.
    features = get_host_cpu_features() if settings.CPU_FEATURES is None else settings.CPU_FEATURES
    return llvm.get_process_triple(), settings.CPU_NAME or llvm.get_host_cpu_name(), features


def vector_width() -> int:
    """How many rows a kernel handles at once. AVX-512 has registers enough to interleave two vectors."""
    return 16 if "+avx512f" in host()[2].split(",") else 4


def target() -> llvm.TargetMachine:
    """A new code generator for the host. Each engine takes ownership of its own."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = host()
    # As in numba: code that is loaded at run time is static on x86, and position-independent on POWER.
    reloc = "static" if triple.startswith("x86") else "pic" if triple.startswith("p") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=2, reloc=reloc, codemodel="jitdefault", jit=True
    )


def assemble(text: str) -> bytes:
    """Compile a module to an object file.

    The text is already vectorised and free of repeats, so LLVM's optimiser is left out.
    """
    generator = target()
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = generator.triple, str(generator.target_data)
    module.verify()
    return generator.emit_object(module)


def link(code: bytes, name: str, symbols: Mapping[str, int]) -> int:
    """Load an object file that calls the given symbols, and return a function's address."""
    for symbol, address in symbols.items():
        llvm.add_symbol(symbol, address)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address(name)
