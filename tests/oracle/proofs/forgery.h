/* Shows that the checker of proofs can fail. */
#pragma once

#include <stdbool.h>

/* Takes real trees from the engine and plants one fault in each. True if every tree passes as it came, and is
 * refused, for the right reason, once it is forged. It prints what it finds. */
bool forgeries_are_caught(void);
