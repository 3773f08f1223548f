/* The builds of kernels.c that this processor can run. Each function gives NULL if it cannot. */
#include "kernels.h"

extern const Kernels riata_avx512;

#if defined(RIATA_X86) && !defined(_WIN32)
static inline const Kernels *riata_avx512_if_usable(void) {
    const int has_all = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512vl");
    return has_all ? &riata_avx512 : NULL;
}
#else
static inline const Kernels *riata_avx512_if_usable(void) { return NULL; }
#endif
