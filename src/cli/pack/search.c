/* `entail pack search`. It asks the registry itself, and needs no server. */
#include <stdlib.h>

#include "cli/pack/verbs.h"
#include "cli/rows.h"
#include "pack/registry.h"
#include "value/print.h"

typedef struct {
    char **words; /* Ends with NULL. */
    Buffer rows;  /* A JSON array of the columns' names and the rows. */
    size_t count;
} Search;

static void add_offer(void *context, const PackOffer *offer) {
    Search *search = context;
    for (char **word = search->words; *word != NULL; word++)
        if (!strcasestr(offer->name, *word) && !strcasestr(offer->title, *word) &&
            !strcasestr(offer->description, *word))
            return;
    const char *cells[] = {offer->name, offer->version, offer->is_builtin ? "built in" : "registry",
                           offer->description[0] != '\0' ? offer->description : offer->title};
    if (search->count++ > 0) buffer_byte(&search->rows, ',');
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        buffer_byte(&search->rows, i == 0 ? '[' : ',');
        print_json_string(&search->rows, bytes_of(cells[i]));
    }
    buffer_byte(&search->rows, ']');
}

/* By each of the names that the server knows it by. */
static const char *setting(const char *const names[3]) {
    for (size_t i = 0; i < 3; i++) {
        const char *value = getenv(names[i]);
        if (value != NULL && value[0] != '\0') return value;
    }
    return NULL;
}

int pack_search_verb(int argc, char **argv) {
    static const char *const LOCATIONS[] = {"ENTAIL_PACKS__REGISTRY", "ENTAIL_REGISTRY",
                                            "INPUTLAYER_REGISTRY"};
    static const char *const TOKENS[] = {"ENTAIL_PACKS__REGISTRY_TOKEN", "ENTAIL_REGISTRY_TOKEN",
                                         "INPUTLAYER_REGISTRY_TOKEN"};
    enum { REGISTRY, FORMAT, FLAG_COUNT };
    Flag flags[FLAG_COUNT] = {
        [REGISTRY] = {"--registry", "PLACE", "The URL of an index, or a folder (ENTAIL_REGISTRY)", NULL},
        [FORMAT] = {"-f, --format", "FORMAT", ROW_FORMATS, NULL},
    };
    Usage usage = {"[WORD...]", 0, SIZE_MAX,
                   .description =
                       "Lists the built-in packs and the registry's, or those that have all the words."};
    int exit_code;
    if (!cli_parse(argc, argv, &usage, flags, FLAG_COUNT, &exit_code)) return exit_code;
    RowWriter writer = {.out = stdout, .format = FORMAT_TABLE};
    if (flags[FORMAT].value != NULL && !row_format_parse(bytes_of(flags[FORMAT].value), &writer.format))
        return cli_usage_error(argv[0], "--format is " ROW_FORMATS ", not '%s'", flags[FORMAT].value);
    PackRegistry registry = {setting(LOCATIONS), .token = setting(TOKENS)};
    if (flags[REGISTRY].value != NULL) {
        /* The token of one registry is not for another. */
        if (registry.location != NULL && strcmp(registry.location, flags[REGISTRY].value) != 0)
            registry.token = NULL;
        registry.location = flags[REGISTRY].value;
    }
    Error err = {0};
    Search search = {argv + 1, buffer_make(cli_memory()), 0};
    buffer_text(&search.rows, "[[\"name\",\"version\",\"source\",\"description\"],[");
    Status status = pack_offers(cli_memory(), &registry, add_offer, &search, &err);
    buffer_text(&search.rows, "]]");
    JsonDocument answer FREED_BY(json_document_free) = json_document_make(cli_memory());
    if (status == ENTAIL_OK) status = json_parse_buffer(&answer, &search.rows);
    if (status == ENTAIL_OK)
        status = rows_print(&writer, json_at(answer.root, 0), json_at(answer.root, 1), &err);
    buffer_free(&search.rows);
    return cli_finish(status, &err);
}
