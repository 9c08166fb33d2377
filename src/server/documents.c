#include "server/documents.h"

#include <md4c-html.h>

/* The build turns each file into a list of its bytes. */
static const unsigned char asyncapi[] = {
#include "asyncapi.yaml.inc"
};
static const unsigned char openapi[] = {
#include "openapi.yaml.inc"
};
static const unsigned char protocol[] = {
#include "protocol.md.inc"
};

Bytes document_asyncapi(void) { return (Bytes){(const char *)asyncapi, sizeof asyncapi}; }
Bytes document_openapi(void) { return (Bytes){(const char *)openapi, sizeof openapi}; }

static void append(const MD_CHAR *text, MD_SIZE length, void *out) { buffer_append(out, text, length); }

void document_write_protocol_page(Buffer *out) {
    buffer_text(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>The Entail protocol</title>\n<style>\n"
        ":root { color-scheme: light dark }\n"
        "body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: auto; padding: 1rem }\n"
        "table { border-collapse: collapse; display: block; overflow-x: auto; margin: 1rem 0 }\n"
        "th, td { border: 1px solid #8886; padding: .3rem .6rem; text-align: left; vertical-align: top }\n"
        "pre { background: #8882; padding: .8rem; overflow-x: auto }\n"
        "</style>\n<main>\n");
    if (md_html((const MD_CHAR *)protocol, sizeof protocol, append, out, MD_FLAG_TABLES | MD_FLAG_NOHTML,
                0) != 0)
        out->failed = true;
    buffer_text(out, "</main>\n</html>\n");
}
