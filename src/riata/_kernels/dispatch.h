/* The builds of kernels.c that this processor can run. Each function gives NULL if it cannot. */
#include "kernels.h"

extern const Kernels riata_baseline, riata_avx2, riata_avx512;

#if !defined(RIATA_X86)

static inline const Kernels *riata_avx2_if_usable(void) { return NULL; }
static inline const Kernels *riata_avx512_if_usable(void) { return NULL; }

#elif defined(_WIN32)

/* clang-cl does not link what __builtin_cpu_supports needs, and windows.h defines common words. */
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);

static inline const Kernels *riata_avx2_if_usable(void) {
    return IsProcessorFeaturePresent(40 /* PF_AVX2_INSTRUCTIONS_AVAILABLE */) ? &riata_avx2 : NULL;
}
static inline const Kernels *riata_avx512_if_usable(void) { return NULL; }

#else

static inline const Kernels *riata_avx2_if_usable(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &riata_avx2 : NULL;
}
static inline const Kernels *riata_avx512_if_usable(void) {
    const int has_all = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512vl");
    return has_all ? &riata_avx512 : NULL;
}

#endif
