#include "builtin/kernels.h"

/* SSE2 on x86-64 and NEON on Arm; elsewhere the compiler takes the registers apart. */
#define KERNEL_SET portable
#define KERNEL_BYTES 16
#define KERNEL_TARGET
#include "builtin/kernel_set.h"

#ifdef __x86_64__
#define KERNEL_SET avx2
#define KERNEL_BYTES 32
#define KERNEL_TARGET __attribute__((target("avx2")))
#include "builtin/kernel_set.h"

#define KERNEL_SET avx512
#define KERNEL_BYTES 64
#define KERNEL_TARGET __attribute__((target("avx512f")))
#include "builtin/kernel_set.h"
#endif

size_t kernels_supported(const Kernels *sets[KERNEL_SETS_MAX]) {
    size_t count = 0;
    sets[count++] = &portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) sets[count++] = &avx2;
    if (__builtin_cpu_supports("avx512f")) sets[count++] = &avx512;
#endif
    return count;
}

const Kernels *kernels_widest(void) {
    const Kernels *sets[KERNEL_SETS_MAX];
    return sets[kernels_supported(sets) - 1];
}
