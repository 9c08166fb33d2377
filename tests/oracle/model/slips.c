#include "model/slips.h"

bool misses_relation(Context *context, const World *world, const char *name, uint32_t arity) {
    return !world_allows_arity(world, context_relation(context, name), arity) ||
           is_misspelt(context, world, name);
}

bool has_slip(Context *context, const World *world, const Body *body) {
    const Statement *statement = body->statement;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        if (!is_relational(&statement->body[i])) continue;
        bool only_read =
            statement->body[i].kind == LITERAL_ATOM && (i > 0 || statement->kind != STATEMENT_DELETE_IF);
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
    if (has_misfit(context, world, body)) return true;
    if (statement->kind == STATEMENT_QUERY && !statement->has_head && !has_choices(statement)) return false;
    return has_stray_variable(context->region, statement) ||
           (statement_is_rule(statement) &&
            recursion_is_unsound(context, world, context_relation(context, statement->name)));
}
