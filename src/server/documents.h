/* The descriptions of the API that the server serves. They are built into the binary from docs/.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"

Bytes document_asyncapi(void);
Bytes document_openapi(void);
/* docs/protocol.md, as one HTML page. */
void document_write_protocol_page(Buffer *out);
