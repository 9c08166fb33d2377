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

/* The manual's other pages are not served, and headings have no anchors, so such links show as plain text. */
static void copy_without_page_links(Bytes html, Buffer *out) {
    static const char START[] = "<a href=\"";
    const char *at = html.data, *end = html.data + html.length;
    for (const char *link; (link = memmem(at, (size_t)(end - at), START, sizeof START - 1)) != NULL;) {
        const char *target = link + sizeof START - 1,
                   *past = (const char *)memchr(target, '>', (size_t)(end - target)) + 1;
        bool is_page = memmem(target, (size_t)(past - target), "://", 3) == NULL;
        buffer_append(out, at, (size_t)((is_page ? link : past) - at));
        if (is_page) buffer_text(out, "<a>");
        at = past;
    }
    buffer_append(out, at, (size_t)(end - at));
}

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
    Buffer html = buffer_make(out->memory);
    if (md_html((const MD_CHAR *)protocol, sizeof protocol, append, &html, MD_FLAG_TABLES | MD_FLAG_NOHTML,
                0) != 0 ||
        html.failed)
        out->failed = true;
    else
        copy_without_page_links(buffer_bytes(&html), out);
    buffer_free(&html);
    buffer_text(out, "</main>\n</html>\n");
}
