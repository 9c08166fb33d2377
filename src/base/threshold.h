/* A size at which one method gives way to another that has the same result. Builds under AddressSanitizer
 * take the second, tiny size, so that their small tests go through the methods for large data too. */
#pragma once

#ifdef ENTAIL_TINY_THRESHOLDS
#define THRESHOLD(usual, tiny) (tiny)
#else
#define THRESHOLD(usual, tiny) (usual)
#endif
