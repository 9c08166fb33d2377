/* The descriptions of the API that the server serves. They are built into the binary from docs/.
 *
 * Threads     Any. */
#pragma once

#include "base/bytes.h"

Bytes document_asyncapi(void);
Bytes document_openapi(void);
/* docs/protocol.md, as one HTML page. */
Bytes document_protocol_page(void);
