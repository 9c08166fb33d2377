/* A variable that is used once joins nothing. That is often meant, so only three cases are faults. */
#include "base/scan.h"
#include "catalog/lint.h"
#include "lang/suggest.h"

typedef struct {
    const Term *first;
    uint16_t count;  /* It stops at 2. */
    uint16_t parent; /* A forest: the variables of one tree are joined. */
} Usage;

static uint16_t part_of(Usage *usages, uint32_t variable) {
    while (usages[variable].parent != variable)
        variable = usages[variable].parent = usages[usages[variable].parent].parent;
    return (uint16_t)variable;
}

/* With `link`, the variables are joined to the one that it has, which is the first that it meets. */
static void note_terms(Usage *usages, const Term *terms, uint32_t count, const Term **link) {
    EACH(term, terms, count, const Term) {
        note_terms(usages, term->operands, term->operand_count, link);
        if (term->kind != TERM_VARIABLE) continue;
        Usage *usage = &usages[term->variable];
        if (usage->count == 0) usage->first = term;
        usage->count += usage->count < 2;
        if (link == NULL) continue;
        if (*link == NULL) *link = term;
        usages[part_of(usages, term->variable)].parent = part_of(usages, (*link)->variable);
    }
}

static void note_statement(Usage *usages, const Statement *statement, bool with_outputs) {
    for (uint32_t i = 0; i < statement->variable_count; i++) usages[i] = (Usage){.parent = (uint16_t)i};
    EACH_LITERAL(literal, statement) {
        const Term *link = NULL;
        note_terms(usages, literal->atom.terms, literal->atom.term_count, &link);
        note_terms(usages, literal->left, literal->left != NULL, &link);
        note_terms(usages, literal->right, literal->right != NULL, &link);
    }
    if (!with_outputs) return;
    if (statement->kind == STATEMENT_QUERY)
        note_terms(usages, statement->body->atom.terms, query_leading_columns(statement), NULL);
    note_terms(usages, statement->head.terms, statement->head.term_count, NULL);
    for (uint32_t i = 0; i < statement->target_count; i++)
        note_terms(usages, statement->targets[i].atom.terms, statement->targets[i].atom.term_count, NULL);
}

static bool is_used_once(const Statement *statement, const Usage *usages, uint32_t variable) {
    const char *name = statement->variables[variable];
    return usages[variable].count == 1 && name != NULL && name[0] != '_';
}

/* Of two that are near and both used once, the later is blamed. */
static Status lint_near_names(const Lint *lint, const Usage *usages) {
    const char *const *names = lint->statement->variables;
    for (uint32_t i = lint->statement->variable_count; i-- > 0;) {
        if (!is_used_once(lint->statement, usages, i)) continue;
        for (uint32_t j = 0; j < lint->statement->variable_count; j++)
            if (names[j] != NULL && names_are_near(names[i], names[j]))
                return lint_fault(lint, usages[i].first->place,
                                  "Variable '%.64s' is used only once, and so joins nothing. Did you mean "
                                  "'%.64s'? If not, write _%.64s",
                                  names[i], names[j], names[i]);
    }
    return ENTAIL_OK;
}

static Status lint_parts(const Lint *lint, Usage *usages) {
    const char *const *names = lint->statement->variables;
    const Term *first = NULL;
    for (uint32_t i = 0; i < lint->statement->variable_count; i++) {
        if (!is_used_once(lint->statement, usages, i)) continue;
        if (first == NULL) first = usages[i].first;
        if (part_of(usages, i) == part_of(usages, first->variable)) continue;
        return lint_fault(lint, usages[i].first->place,
                          "Nothing joins the part of the body that has '%.64s' to the part that has "
                          "'%.64s', and each is used "
                          "only once, so every row of one meets every row of the other. Give the two one "
                          "name to join them, or write _ for each",
                          names[first->variable], names[i]);
    }
    return ENTAIL_OK;
}

/* A delete whose variables are all used once takes every row, whatever the rest of the body finds. */
static Status lint_deleted(const Lint *lint, const Usage *usages) {
    const Statement *statement = lint->statement;
    const Term *loose = NULL;
    bool joins_others = false;
    if (statement->kind != STATEMENT_DELETE_IF) return ENTAIL_OK;
    for (uint32_t i = 0; i < statement->variable_count; i++) joins_others |= usages[i].count > 1;
    EACH(term, statement->body->atom.terms, statement->body->atom.term_count, const Term) {
        if (term->operand_count > 0 || (term->kind == TERM_VARIABLE && usages[term->variable].count > 1))
            return ENTAIL_OK;
        if (term->kind == TERM_VARIABLE && is_used_once(statement, usages, term->variable)) loose = term;
    }
    if (loose == NULL || !joins_others) return ENTAIL_OK;
    return lint_fault(lint, loose->place,
                      "Nothing joins '%.64s' to the body, so a row would be deleted whatever it holds there. "
                      "Use the body's name for it, or write _",
                      statement->variables[loose->variable]);
}

/* SQL's NULL and Python's True are variables here, and so match anything. */
static Status lint_constants_in_capitals(const Lint *lint) {
    static const char *const CONSTANTS[] = {"null", "true", "false", NULL};
    const Statement *statement = lint->statement;
    for (uint32_t i = 0; i < statement->variable_count; i++) {
        const char *name = statement->variables[i];
        int found = name != NULL && strchr("NTF", name[0]) != NULL && strlen(name) >= strlen("null")
                        ? find_word(bytes_of(name), CONSTANTS)
                        : -1;
        if (found < 0) continue;
        Usage usages[VARIABLES_MAX];
        note_statement(usages, statement, statement->kind != STATEMENT_QUERY || statement->has_head);
        if (usages[i].count == 1)
            TRY((statement->kind == STATEMENT_QUERY ? lint_advice : lint_fault)(
                lint, usages[i].first->place,
                "'%s' is a variable, and so matches any value. Write %s, in lower case", name,
                CONSTANTS[found]));
    }
    return ENTAIL_OK;
}

Status lint_variables(const Lint *lint) {
    const Statement *statement = lint->statement;
    TRY(lint_constants_in_capitals(lint));
    if (statement->kind == STATEMENT_QUERY && !statement->has_head && statement->alternative_count == 0)
        return ENTAIL_OK; /* Each of its variables is a column. */
    Usage usages[VARIABLES_MAX];
    note_statement(usages, lint->statement, true);
    TRY(lint_near_names(lint, usages));
    TRY(lint_parts(lint, usages));
    return lint_deleted(lint, usages);
}
