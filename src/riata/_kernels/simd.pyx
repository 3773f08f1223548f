"""Chooses the build of kernels.c that suits this processor."""

cdef extern from "kernels.h":
    const Kernels riata_baseline
    const Kernels* riata_avx2_if_usable()


def instruction_sets():
    """The builds that can run here, fastest last."""
    return ["baseline", "avx2"] if riata_avx2_if_usable() else ["baseline"]


def select(name):
    """Switch every later call to one of `instruction_sets()`."""
    global kernels
    if name not in instruction_sets():
        raise ValueError(f"this processor runs {instruction_sets()}, not {name!r}")
    kernels = riata_baseline if name == "baseline" else riata_avx2_if_usable()[0]


select(instruction_sets().pop())
