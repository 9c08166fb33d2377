/* `entail pack search`. It asks the registry itself, and needs no server. */
#include <stdlib.h>

#include "cli/pack/verbs.h"
#include "cli/rows.h"
#include "config/config.h"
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

int pack_search_verb(int argc, char **argv) {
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
    Config config FREED_BY(config_free) = {0};
    if ((exit_code = cli_load_config(argv[0], "/dev/null", NULL, NULL, 0, &config)) != EXIT_SUCCESS)
        return exit_code;
    PackRegistry registry = {config.registry, .token = config.registry_token};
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
