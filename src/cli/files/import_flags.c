#include "cli/files/import_flags.h"

#include <strings.h>

#include "base/scan.h"
#include "protocol/decode.h"
#include "tabular/numbers.h"

/* The flags about the commit, the file's format, its rows, its columns and its cells. */
enum { REPLACE = LINK_FLAG_COUNT, DRY_RUN, DISTINCT, NUMBER_ROWS, QUIET };
enum { FORMAT = QUIET + 1, ENCODING, SEPARATOR, NO_QUOTES, ESCAPE };
enum { HEADER = ESCAPE + 1, NO_HEADER, SKIP, SKIP_FIRST, SKIP_LAST, SHORT_ROWS, KEEP_TOTALS, MEMBER };
enum { COLUMN = MEMBER + 1, IGNORE, TYPE, CENTS, KEY, REPEATED_KEYS, ERASE };
enum { NULL_TEXT = ERASE + 1, DECIMAL, DATE_ORDER, FIRST_YEAR, TIME_ZONE, TIME_UNIT, RAW_CELLS, FLAG_COUNT };

static const Flag FLAGS[FLAG_COUNT] = {
    LINK_FLAGS,
    [REPLACE] = {"--replace", NULL, "Leave just the file's rows, and commit only the difference", NULL},
    [DRY_RUN] = {"--dry-run", NULL, "Check and count all, and commit nothing", NULL},
    [DISTINCT] = {"--distinct", NULL, "Store equal rows once", NULL},
    [NUMBER_ROWS] = {"--number-rows", "NAME[=FIRST]",
                     "Keep equal rows apart, by numbering all rows in this column", NULL},
    [QUIET] = {"-q, --quiet", NULL, "Print only errors", NULL},
    [FORMAT] = {"-f, --format", "FORMAT", "csv, tsv, json or jsonl, if the file's name does not tell", NULL},
    [ENCODING] = {"--encoding", "NAME", "The file's encoding, if it is not UTF-8: windows-1252, for one",
                  NULL},
    [SEPARATOR] = {"--separator", "CHAR", "What stands between cells: one character, or tab", NULL},
    [NO_QUOTES] = {"--no-quotes", NULL, "Take quotes as plain text", NULL},
    [ESCAPE] = {"--escape", "CHAR", "What stands before a quote or a separator that is text, such as \\",
                NULL},
    [HEADER] = {"--header", NULL, "The table's first line names its columns", NULL},
    [NO_HEADER] = {"--no-header", NULL, "The table's first line is a row", NULL},
    [SKIP] = {"--skip", "LINES", "The table starts after this many lines", NULL},
    [SKIP_FIRST] = {"--skip-first", "ROWS", "Leave out this many rows below the header, such as units", NULL},
    [SKIP_LAST] = {"--skip-last", "ROWS", "Leave out this many rows at the end, such as totals", NULL},
    [SHORT_ROWS] = {"--short-rows", NULL, "Take two short lines as two rows, though they would add up to one",
                    NULL},
    [KEEP_TOTALS] = {"--keep-totals", NULL, "Import rows that look like totals or subtotals", NULL},
    [MEMBER] = {"--member", "NAME", "The rows are in this member of a JSON object", NULL},
    [COLUMN] = {"--column", "NAME=HEADING", "Fill a column from this heading or position (repeatable)", NULL},
    [IGNORE] = {"--ignore", "HEADING", "Leave this column out (repeatable)", NULL},
    [TYPE] = {"--type", "NAME=TYPE", "Give a new column this type, as in zip=string (repeatable)", NULL},
    [CENTS] = {"--cents", "NAME", "Store this column's 12.50 as the int 1250 (repeatable)", NULL},
    [KEY] = {"--key", "NAMES", "Declare these columns, with commas between, the relation's key", NULL},
    [REPEATED_KEYS] = {"--repeated-keys", NULL,
                       "Let rows share a key: the last stays, or the greatest version", NULL},
    [ERASE] = {"--erase", "NAME", "Where the file lacks this column, store null over its values (repeatable)",
               NULL},
    [NULL_TEXT] = {"--null", "TEXT", "Take a cell with this text as empty (repeatable)", NULL},
    [DECIMAL] = {"--decimal", "MARK", "point or comma", NULL},
    [DATE_ORDER] = {"--date-order", "ORDER", "dmy, mdy or ymd", NULL},
    [FIRST_YEAR] = {"--first-year", "YEAR", "The earliest that a year of two digits can be, such as 1930",
                    NULL},
    [TIME_ZONE] = {"--time-zone", "ZONE", "Of times that name none: +02:00 or Europe/Berlin (UTC)", NULL},
    [TIME_UNIT] = {"--time-unit", "UNIT",
                   "Of a number in a timestamp column: s, ms, us, ns, serial or yyyymmdd", NULL},
    [RAW_CELLS] = {"--raw-cells", NULL, "Keep text as it is written: NULL, \\N, and the ' of '=1+1", NULL},
};

typedef struct {
    Arena *arena;
    const Flag *flags;
    FileOptions *options;
    const Flag *refused; /* The first whose value is not valid. */
    const char *refused_value;
} Parse;

static void refuse(Parse *parse, const Flag *flag) {
    if (parse->refused != NULL) return;
    parse->refused = flag;
    parse->refused_value = flag->value;
}

static void gather(void *context, const Flag *flag) {
    Parse *parse = context;
    FileOptions *options = parse->options;
    Names *const lists[FLAG_COUNT] = {
        [COLUMN] = &options->columns, [IGNORE] = &options->ignored, [TYPE] = &options->types,
        [CENTS] = &options->cents,    [ERASE] = &options->erased,   [NULL_TEXT] = &options->nulls};
    Names *list = lists[flag - parse->flags];
    if (list == NULL) return;
    bool is_pair = list == &options->columns || list == &options->types;
    if ((is_pair && strchr(flag->value, '=') == NULL) || !ARENA_PUSH(parse->arena, *list, flag->value))
        refuse(parse, flag);
}

/* The position of its value among the words, from 1; or 0. */
static int choice_of(Parse *parse, size_t flag, const char *const *words) {
    const char *value = parse->flags[flag].value;
    int position = value != NULL ? find_word(bytes_of(value), words) + 1 : 0;
    if (value != NULL && position == 0) refuse(parse, &parse->flags[flag]);
    return position;
}

#define CHOICE(parse, flag, ...) choice_of(parse, flag, (const char *const[]){__VA_ARGS__, NULL})

static bool count_of(Parse *parse, size_t flag, uint64_t *out) {
    const char *value = parse->flags[flag].value;
    if (value != NULL && !parse_count(bytes_of(value), INT64_MAX, out)) refuse(parse, &parse->flags[flag]);
    return value != NULL;
}

static char character_of(Parse *parse, size_t flag) {
    const char *value = parse->flags[flag].value;
    /* A quote that escapes a quote is how CSV is read anyway. */
    if (value == NULL || (flag == (size_t)ESCAPE && strcmp(value, "\"") == 0)) return '\0';
    if (strcasecmp(value, "tab") == 0 || strcmp(value, "\\t") == 0) return '\t';
    if (strlen(value) != 1 || strchr("\"\r\n", value[0]) != NULL || (unsigned char)value[0] >= 0x80)
        refuse(parse, &parse->flags[flag]);
    return value[0];
}

static void read_numbering(Parse *parse, const Flag *flag) {
    FileOptions *options = parse->options;
    Bytes name = {flag->value, strcspn(flag->value, "=")};
    options->number_column = arena_text(parse->arena, name);
    options->has_first_number = flag->value[name.length] == '=';
    options->first_number = 1;
    if (options->number_column == NULL || !name_is_identifier(name) ||
        (options->has_first_number &&
         !scan_plain_int(bytes_of(flag->value + name.length + 1), &options->first_number)))
        refuse(parse, flag);
}

void note_nothing(const char *format, ...) { (void)format; }

static void read_options(Parse *parse) {
    const Flag *flags = parse->flags;
    FileOptions *options = parse->options;
    options->format = (FileFormat)CHOICE(parse, FORMAT, "csv", "tsv", "json", "jsonl");
    options->encoding = flags[ENCODING].value;
    options->member = flags[MEMBER].value;
    options->separator = character_of(parse, SEPARATOR);
    options->escape = character_of(parse, ESCAPE);
    options->distinct = flags[DISTINCT].value != NULL;
    options->repeated_keys = flags[REPEATED_KEYS].value != NULL;
    if (flags[NUMBER_ROWS].value != NULL) read_numbering(parse, &flags[NUMBER_ROWS]);
    if (count_of(parse, FIRST_YEAR, &options->first_year) &&
        (options->first_year < 1000 || options->first_year > 9900))
        refuse(parse, &flags[FIRST_YEAR]);
    options->no_quotes = flags[NO_QUOTES].value != NULL;
    options->short_rows = flags[SHORT_ROWS].value != NULL;
    options->keep_totals = flags[KEEP_TOTALS].value != NULL;
    options->raw_cells = flags[RAW_CELLS].value != NULL;
    if (flags[HEADER].value != NULL) options->header = HEADER_PRESENT;
    if (flags[NO_HEADER].value != NULL) options->header = HEADER_ABSENT;
    options->has_skip = count_of(parse, SKIP, &options->skip_lines);
    options->has_skip_first = count_of(parse, SKIP_FIRST, &options->skip_first_rows);
    options->has_skip_last = count_of(parse, SKIP_LAST, &options->skip_last_rows);
    options->decimal = "\0.,.,"[CHOICE(parse, DECIMAL, "point", "comma", ".", ",")];
    options->date_order = (DateOrder)(1U << CHOICE(parse, DATE_ORDER, "dmy", "mdy", "ymd") >> 1);
    options->time_unit = (TimeUnit)CHOICE(parse, TIME_UNIT, "s", "ms", "us", "ns", "serial", "yyyymmdd");
    options->time_zone = flags[TIME_ZONE].value;
    options->note = flags[QUIET].value != NULL ? note_nothing : cli_note;
}

bool import_parse(int argc, char **argv, Arena *arena, ImportRequest *out, int *exit_code) {
    Flag flags[FLAG_COUNT];
    memcpy(flags, FLAGS, sizeof flags);
    *out = (ImportRequest){0};
    Parse parse = {arena, flags, &out->file, NULL, NULL};
    Usage usage = {
        "RELATION FILE",
        2,
        2,
        "Loads a CSV, TSV, JSON or JSON Lines file, gzipped or not, as one commit. FILE may be -.\n"
        "A new relation gets a schema that fits the file. What the file leaves open is refused, with\n"
        "the flag that settles it.",
        gather,
        &parse};
    if (!cli_parse(argc, argv, &usage, flags, FLAG_COUNT, exit_code)) return false;
    read_options(&parse);
    out->relation = argv[1];
    out->path = argv[2];
    out->key = flags[KEY].value;
    out->replace = flags[REPLACE].value != NULL;
    out->dry_run = flags[DRY_RUN].value != NULL;
    out->quiet = flags[QUIET].value != NULL;
    memcpy(out->link, flags, sizeof out->link);
    if (parse.refused != NULL)
        *exit_code = cli_usage_error(argv[0], "'%s' is not valid for %s %s: %s", parse.refused_value,
                                     parse.refused->name, parse.refused->placeholder, parse.refused->help);
    else if (flags[HEADER].value != NULL && flags[NO_HEADER].value != NULL)
        *exit_code = cli_usage_error(argv[0], "give --header or --no-header, not both");
    else if (out->file.distinct && out->file.number_column != NULL)
        *exit_code = cli_usage_error(argv[0], "give --distinct or --number-rows, not both");
    else
        return true;
    return false;
}
