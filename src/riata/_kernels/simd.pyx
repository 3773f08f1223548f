"""Chooses the build of kernels.c that suits this processor."""

cdef extern from "dispatch.h":
    const Kernels riata_baseline
    const Kernels* riata_avx2_if_usable()
    const Kernels* riata_avx512_if_usable()


cdef const Kernels* build_for(name):
    if name == "avx512":
        return riata_avx512_if_usable()
    return riata_avx2_if_usable() if name == "avx2" else &riata_baseline


def instruction_sets():
    """The builds that can run here, fastest last."""
    return [name for name in ("baseline", "avx2", "avx512") if build_for(name) != NULL]


def select(name):
    """Switch every later call to one of `instruction_sets()`."""
    global kernels
    if name not in instruction_sets():
        raise ValueError(f"this processor runs {instruction_sets()}, not {name!r}")
    kernels = build_for(name)[0]


select(instruction_sets().pop())
