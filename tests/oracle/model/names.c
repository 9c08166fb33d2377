/* Slips in the names of variables and relations. */
#include <ctype.h>

#include "model/slips.h"

static size_t letter_count(const char *name) {
    size_t count = 0;
    for (; *name != '\0'; name++) count += isalpha(*name) != 0;
    return count;
}

static bool is_part_boundary(const char *name, size_t at) {
    return at == 0 || !isalpha(name[at - 1]) || !isalpha(name[at]) ||
           (isupper(name[at]) && (islower(name[at - 1]) || islower(name[at + 1])));
}

/* A digit, or a part of one letter. */
static bool tells_apart(const char *name, size_t at) {
    return isdigit(name[at]) ||
           (isalpha(name[at]) && is_part_boundary(name, at) && is_part_boundary(name, at + 1));
}

bool is_near(const char *a, const char *b) {
    if (strcmp(a, b) == 0 || letter_count(a) < 4 || letter_count(b) < 4) return false;
    size_t start = 0, a_end = strlen(a), b_end = strlen(b);
    while (a[start] == b[start]) start++;
    for (; a_end > start && b_end > start && a[a_end - 1] == b[b_end - 1]; a_end--) b_end--;
    bool swapped =
        a_end == start + 2 && b_end == a_end && a[start] == b[start + 1] && a[start + 1] == b[start];
    return (swapped || (a_end <= start + 1 && b_end <= start + 1)) && !tells_apart(a, start) &&
           !tells_apart(b, start);
}

bool is_misspelt(Context *context, const World *world, const char *name) {
    if (world_knows(world, context_relation(context, name))) return false;
    for (unsigned i = 0; i < context->name_count; i++)
        if (world_knows(world, i) && is_near(name, context->names[i])) return true;
    return false;
}

static unsigned uses_in(const Term *terms, uint32_t count, uint32_t variable) {
    unsigned uses = 0;
    for (uint32_t i = 0; terms != NULL && i < count; i++)
        uses += (terms[i].kind == TERM_VARIABLE && terms[i].variable == variable) +
                uses_in(terms[i].operands, terms[i].operand_count, variable);
    return uses;
}

static unsigned uses_in_literal(const Literal *literal, uint32_t variable) {
    return uses_in(literal->atom.terms, literal->atom.term_count, variable) +
           uses_in(literal->left, 1, variable) + uses_in(literal->right, 1, variable);
}

unsigned variable_uses(const Statement *statement, uint32_t variable) {
    unsigned uses = uses_in(statement->head.terms, statement->head.term_count, variable);
    for (uint32_t i = 0; i < statement->body_count; i++)
        uses += uses_in_literal(&statement->body[i], variable);
    for (uint32_t i = 0; i < statement->target_count; i++)
        uses += uses_in(statement->targets[i].atom.terms, statement->targets[i].atom.term_count, variable);
    if (statement->kind != STATEMENT_QUERY || statement->body_count == 0) return uses;
    return uses + uses_in(statement->body->atom.terms, query_leading_columns(statement), variable);
}

static bool is_used_once(const Statement *statement, uint32_t variable) {
    return variable_uses(statement, variable) == 1 && statement->variables[variable][0] != '_';
}

static void mark_part(const Statement *statement, uint32_t variable, bool *joined) {
    joined[variable] = true;
    for (const Literal *literal = statement->body; literal < statement->body + statement->body_count;
         literal++) {
        if (uses_in_literal(literal, variable) == 0) continue;
        for (uint32_t other = 0; other < statement->variable_count; other++)
            if (!joined[other] && uses_in_literal(literal, other) > 0) mark_part(statement, other, joined);
    }
}

static bool deletes_blindly(const Statement *statement) {
    bool has_loose = false, has_join = false;
    if (statement->kind != STATEMENT_DELETE_IF) return false;
    const Atom *deleted = &statement->body->atom;
    for (uint32_t i = 0; i < deleted->term_count; i++)
        if (deleted->terms[i].operand_count > 0) return false;
    for (uint32_t i = 0; i < statement->variable_count; i++) {
        bool is_deleted = uses_in_literal(statement->body, i) > 0;
        if (is_deleted && variable_uses(statement, i) > 1) return false;
        has_loose |= is_deleted && is_used_once(statement, i);
        has_join |= variable_uses(statement, i) > 1;
    }
    return has_loose && has_join;
}

bool has_stray_variable(Region *region, const Statement *statement) {
    if (deletes_blindly(statement)) return true;
    bool *joined = NULL; /* To the first that is used once. */
    for (uint32_t i = 0; i < statement->variable_count; i++) {
        if (!is_used_once(statement, i)) continue;
        if (joined == NULL) mark_part(statement, i, joined = NEW(region, bool, statement->variable_count));
        if (!joined[i]) return true;
        for (uint32_t j = 0; j < statement->variable_count; j++)
            if (statement->variables[j] != NULL && is_near(statement->variables[i], statement->variables[j]))
                return true;
    }
    return false;
}
