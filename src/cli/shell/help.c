#include "cli/shell/help.h"

#include "cli/terminal.h"
#include "lang/text.h"

enum { FORM_WIDTH = 36, LINE_WIDTH = 78 };

const HelpLine HELP_LINES[] = {
    {"language", "+stock(\"bolt\", 3)", "insert a fact; - deletes it"},
    {"language", "+low(Item) <- stock(Item, N), N < 5", "add a rule"},
    {"language", "?low(Item)", "ask a query"},
    {"language", "+stock(item: string, count: int)", "declare a schema"},
    {"language", "-stock(I, N) <- low(I)", "delete the facts that match"},
    {"language", "insert order(I) <- low(I)", "insert the rows that match, once"},
    {"language", "require stock(\"bolt\", N), N > 0", "commit only if this holds"},

    {"shell", ".watch ?<query>", "show its changes as they come"},
    {"shell", ".unwatch <watch>", "stop that watch, or all"},
    {"shell", ".import <relation> <file>", "load a CSV or JSON file; --help has more"},
    {"shell", ".load <file>", "run a file of statements"},
    {"shell", ".begin", "gather what follows as one transaction"},
    {"shell", ".commit", "send it"},
    {"shell", ".rollback", "forget it"},
    {"shell", ".format table|json|jsonl|csv|tsv", "how rows are written"},
    {"shell", ".limit <rows>", "how many are shown; 0 is all"},
    {"shell", ".timing on|off|full", "show how long each statement took, and with full, on what"},
    {"shell", ".help <topic>", "help on a topic or a command"},
    {"shell", ".quit", "leave; so does Ctrl-D"},

    {"explain", ".why ?<query>", "prove each row"},
    {"explain", ".why full ?<query>", "with all inputs of aggregates"},
    {"explain", ".why_not <relation>(...)", "tell why that row is missing"},
    {"explain", ".whatif ?<query>", "try the writes since .begin"},
    {"explain", ".debug ?<query>", "show the plan"},

    {"relations", ".rel", "list the stored relations"},
    {"relations", ".rel <relation>", "show its rows"},
    {"relations", ".rel drop <relation>", "delete it, with its schema"},
    {"relations", ".catalog", "describe all relations"},
    {"relations", ".profile", "show where the graph's memory and CPU go"},
    {"relations", ".clear prefix <prefix>", "empty those whose names start so"},
    {"relations", ".key <relation>(<column>, ...)", "let an insert replace the row of its key"},
    {"relations", ".key ... version <column> [keep <time>]", "only if its version is greater"},
    {"relations", "?tombstone <relation>(...)", "show the versions that deleted rows have left"},
    {"relations", ".expire <relation> <column>", "delete rows once that time has come"},
    {"relations", ".type", "list the named types"},
    {"relations", ".strict on|off", "make warnings errors"},
    {"relations", ".restore on|off", "accept a dump's rules and rows as they are"},
    {"relations", ".index list", "list the vector indexes"},
    {"relations", ".index create <name> on <relation>(<column>)", "make one"},
    {"relations", ".index stats|rebuild|drop <name>", "look after one"},

    {"sources", ".source list", "list the databases that the graph follows"},
    {"sources", ".source create <name> postgres <url> tables <table>, ...", "follow those tables"},
    {"sources", ".source alter <name> url|tables|copy ...", "change one, or copy again"},
    {"sources", ".source drop <name>", "stop following"},

    {"rules", ".rule list", "list the rules"},
    {"rules", ".rule def <relation>", "show its clauses"},
    {"rules", ".rule remove <relation> <position>", "remove one clause"},
    {"rules", ".rule clear|drop <relation>", "remove all its clauses, or the rule"},
    {"rules", ".session", "list what was written with no +"},
    {"rules", ".session clear", "forget all of that"},
    {"rules", ".session drop <relation>", "forget those clauses"},
    {"rules", ".ontology list", "list the installed packs of rules"},
    {"rules", ".ontology install|upgrade|remove <pack>", "change them"},

    {"graphs", ".kg list", "list the graphs"},
    {"graphs", ".kg create <name>", "make one, and switch to it"},
    {"graphs", ".kg use|drop <graph>", "switch to one, or delete it"},

    {"access", ".rights", "show what you may do"},
    {"access", ".user list", "list the users"},
    {"access", ".user create <name> <password> <role>", "add one"},
    {"access", ".user password|role <name> <value>", "change one"},
    {"access", ".user drop <name>", "delete one"},
    {"access", ".apikey list", "list the keys"},
    {"access", ".apikey create|expire <label> <ttl>", "make one, or set its end"},
    {"access", ".apikey revoke <label>", "end one now"},
    {"access", ".issuer list|create|drop", "whose signed tokens log in"},
    {"access", ".kg acl list <graph>", "list the grants"},
    {"access", ".kg acl grant <graph> <user> <role>", "give one"},
    {"access", ".kg acl revoke <graph> <user>", "take one back"},

    {"server", ".status", "show health, version and uptime"},
    {"server", ".metrics", "show all figures"},
    {"server", ".compact", "write a checkpoint"},
    {"server", ".backup <name>", "start a backup"},
    {"server", ".backup status", "tell how it went"},
    {"server", ".subscribe <name> ?<query>", "as .watch, under that name"},
    {"server", ".unsubscribe <watch>", "as .unwatch"},
    {NULL, NULL, NULL},
};

static void print_functions(FILE *out) {
    int column = 0;
    for (int i = 0; i <= FUNCTION_COUNT + AGGREGATE_WITHIN_RADIUS; i++) {
        bool is_function = i < FUNCTION_COUNT;
        const char *name =
            is_function ? function_name((Function)i) : aggregate_name((AggregateKind)(i - FUNCTION_COUNT));
        if (column + (int)strlen(name) + 4 > LINE_WIDTH || i == FUNCTION_COUNT) {
            (void)fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "  %s%s", name, is_function ? "()" : "<>");
    }
    (void)fputc('\n', out);
}

static bool is_about(const HelpLine *line, Bytes subject) {
    if (subject.length == 0) return strcmp(line->topic, "language") == 0 || strcmp(line->topic, "shell") == 0;
    if (word_matches(subject, line->topic)) return true;
    if (subject.data[0] == '.') subject = (Bytes){subject.data + 1, subject.length - 1};
    const char *word = line->form + (line->form[0] == '.');
    return bytes_equal(subject, (Bytes){word, strcspn(word, " ")});
}

static void print_topics(FILE *out) {
    (void)fputs("\nMore: .help", out);
    const char *last = "";
    for (const HelpLine *line = HELP_LINES; line->topic != NULL; last = line++->topic)
        if (strcmp(line->topic, last) != 0 && !is_about(line, bytes_of("")))
            (void)fprintf(out, " %s |", line->topic);
    (void)fputs(" functions\nTab completes, Ctrl-R searches the history, and Ctrl-C cancels.\n", out);
}

bool help_print(FILE *out, Bytes subject) {
    if (word_matches(subject, "functions")) {
        print_functions(out);
        return true;
    }
    const char *topic = NULL;
    for (const HelpLine *line = HELP_LINES; line->topic != NULL; line++) {
        if (!is_about(line, subject)) continue;
        if (topic != NULL && strcmp(topic, line->topic) != 0) (void)fputc('\n', out);
        topic = line->topic;
        (void)fprintf(out, "  %s%-*s%s  %s\n", terminal_style(out, STYLE_BOLD), FORM_WIDTH, line->form,
                      terminal_style(out, STYLE_PLAIN), line->effect);
    }
    if (subject.length == 0) print_topics(out);
    return topic != NULL;
}
