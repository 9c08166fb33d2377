#include "server/http/documents.h"

/* The build turns each file into a list of its bytes. */
static const unsigned char asyncapi[] = {
#include "asyncapi.yaml.inc"
};
static const unsigned char openapi[] = {
#include "openapi.yaml.inc"
};
static const unsigned char protocol[] = {
#include "protocol.html.inc"
};

Bytes document_asyncapi(void) { return (Bytes){(const char *)asyncapi, sizeof asyncapi}; }
Bytes document_openapi(void) { return (Bytes){(const char *)openapi, sizeof openapi}; }
Bytes document_protocol_page(void) { return (Bytes){(const char *)protocol, sizeof protocol}; }
