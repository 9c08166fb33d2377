#include "model/slips.h"

#include "model/json.h"

bool misses_relation(Context *context, const World *world, const char *name, uint32_t arity) {
    return !world_allows_arity(world, context_relation(context, name), arity) ||
           is_misspelt(context, world, name);
}

/* json_items of a constant that is no array. */
static bool has_bad_list(Context *context, const Term *terms, uint32_t count) {
    EACH(term, terms, count, const Term) {
        bool is_bad = term->kind == TERM_ITEMS && term_is_constant(term->operands, TYPE_STRING) &&
                      !json_text_is_array(context, cell_of(term->operands->constant));
        if (is_bad || has_bad_list(context, term->operands, term->operand_count)) return true;
    }
    return false;
}

static bool lists_no_array(Context *context, const Statement *statement) {
    bool found = has_bad_list(context, statement->head.terms, statement->head.term_count);
    EACH(target, statement->targets, statement->target_count, const Target)
        found |= has_bad_list(context, target->atom.terms, target->atom.term_count);
    EACH_LITERAL(literal, statement)
        found |= has_bad_list(context, literal->atom.terms, literal->atom.term_count) ||
                 has_bad_list(context, literal->left, literal->left != NULL) ||
                 has_bad_list(context, literal->right, literal->right != NULL);
    return found;
}

bool has_slip(Context *context, const World *world, const Body *body) {
    const Statement *statement = body->statement;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        if (!is_relational(&statement->body[i])) continue;
        bool only_read =
            !literal_negates(&statement->body[i]) && (i > 0 || statement->kind != STATEMENT_DELETE_IF);
        if (only_read
                ? !world_allows_arity(world, context_relation(context, atom->relation), atom->term_count)
                : misses_relation(context, world, atom->relation, atom->term_count))
            return true;
    }
    for (uint32_t i = 0; i < statement->target_count; i++) {
        const Target *target = &statement->targets[i];
        if (!target->inserts &&
            misses_relation(context, world, target->atom.relation, target->atom.term_count))
            return true;
    }
    if (has_misfit(context, world, body) || lists_no_array(context, statement)) return true;
    if (statement->kind == STATEMENT_QUERY && !statement->has_head && !has_choices(statement)) return false;
    return has_stray_variable(context->region, statement) ||
           (statement_is_rule(statement) &&
            recursion_is_unsound(context, world, context_relation(context, statement->name)));
}
