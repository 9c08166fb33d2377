#include "model/review.h"

#include "model/cover.h"
#include "model/schema.h"
#include "model/slips.h"
#include "model/versions.h"

typedef struct {
    Context *context;
    const Program *program;
    World *states;
    World *last;
} Review;

static const Relation *relation_in(const Review *review, size_t state, const char *name) {
    return &review->states[state].relations[context_relation(review->context, name)];
}

static bool holds_rule(Region *region, const Relation *relation, const Body *rule) {
    for (size_t i = 0; i < relation->clause_count; i++)
        if (rules_are_same(region, relation->clauses[i]->body, rule)) return true;
    return false;
}

/* A solution that two clauses share counts twice in a sum or a count, say. More solutions change a ranking.
 */
static bool clashes(Region *region, const Body *older, const Body *rule) {
    const Atom *head = &rule->statement->head;
    EACH(term, head->terms, head->term_count, const Term)
        if (term->kind == TERM_AGGREGATE &&
            (term->aggregate.kind == AGGREGATE_TOP_K || term->aggregate.kind == AGGREGATE_TOP_K_THRESHOLD))
            return false;
    return rule_is_tightened(region, older, rule) ||
           (counts_repeats(rule->statement) && rule_is_tightened(region, rule, older));
}

static bool rule_is_refused(const Review *review, const Statement *statement) {
    Context *context = review->context;
    const Relation *before = relation_in(review, 0, statement->name);
    const Relation *after = relation_in(review, review->program->count, statement->name);
    const Body *rule = body_prepare(context, statement);
    if (!holds_rule(context->region, after, rule) || holds_rule(context->region, before, rule)) return false;
    for (size_t i = 0; i < before->clause_count; i++) {
        const Body *older = before->clauses[i]->body;
        for (size_t j = 0; j < after->clause_count; j++)
            if (after->clauses[j]->statement == older->statement && clashes(context->region, older, rule))
                return true;
    }
    return has_slip(context, review->last, world_body(context, review->last, statement));
}

static bool is_redefined_after(const Review *review, size_t index, const char *name) {
    for (size_t i = index + 1; i < review->program->count; i++) {
        const Statement *later = &review->program->statements[i];
        if ((later->kind == STATEMENT_SCHEMA || later->kind == STATEMENT_DROP ||
             later->kind == COMMAND_RULE_DROP || later->kind == COMMAND_REL_ALTER) &&
            strcmp(later->name, name) == 0)
            return true;
    }
    return false;
}

/* The last state then says nothing of what the statement met. */
static bool is_migrated(const Review *review, size_t index, const char *name) {
    const Relation *first = relation_in(review, 0, name);
    return is_redefined_after(review, index, name) ||
           (first->facts != NULL &&
            first->schema != relation_in(review, review->program->count, name)->schema);
}

static bool write_is_refused(const Review *review, size_t index) {
    Context *context = review->context;
    const Statement *write = &review->program->statements[index];
    bool met_another_state = false;
    for (const Literal *literal = write->body; literal < write->body + write->body_count; literal++) {
        if (!is_relational(literal)) continue;
        met_another_state |= is_migrated(review, index, literal->atom.relation);
        if (literal_negates(literal) && !is_redefined_after(review, index, literal->atom.relation) &&
            !world_knows(review->last, context_relation(context, literal->atom.relation)))
            return true;
    }
    for (uint32_t i = 0; i < write->target_count; i++)
        met_another_state |= is_migrated(review, index, write->targets[i].atom.relation);
    return met_another_state ? has_stray_variable(context->region, write)
                             : has_slip(context, review->last, world_body(context, review->last, write));
}

/* One that removed nothing, and never could. */
static bool delete_is_refused(const Review *review, size_t index) {
    const Statement *delete = &review->program->statements[index];
    const Facts *facts = &delete->facts;
    const RowSet *before = relation_in(review, index, delete->name)->facts;
    bool removed =
        before != NULL && relation_in(review, index + 1, delete->name)->facts->count < before->count;
    if (removed || facts->row_count == 0 || is_migrated(review, index, delete->name)) return false;
    if (misses_relation(review->context, review->last, delete->name, facts->arity)) return true;
    const Statement *schema = relation_in(review, review->program->count, delete->name)->schema;
    for (size_t i = 0; schema != NULL && i < facts->row_count * facts->arity; i++) {
        Types written = 1U << facts->values[i].type,
              held = types_of_column(&schema->columns[i % facts->arity]);
        for (size_t j = 0; j < facts->computed.count; j++)
            if (facts->computed.items[j].index == i)
                written = types_of_term(&facts->computed.items[j].term, NULL);
        if (!(written & ALL_TYPES & (held & (MAY_FLOAT | MAY_DECIMAL) ? held | MAY_NUMERIC : held)))
            return true;
    }
    return false;
}

/* Whether the statement, a schema or a type, gives some relation a new schema, and `test` holds of it in the
 * end. */
static bool leaves_schema(const Review *review, size_t index,
                          bool (*test)(const World *world, const Relation *relation)) {
    StatementKind kind = review->program->statements[index].kind;
    for (unsigned i = 0; (kind == STATEMENT_SCHEMA || kind == STATEMENT_TYPE) && i < RELATIONS_MAX; i++)
        if (review->states[index].relations[i].schema != review->states[index + 1].relations[i].schema &&
            test(review->last, &review->last->relations[i]))
            return true;
    return false;
}

static bool has_unfit_rows(const World *world, const Relation *relation) {
    return !schema_takes(relation->schema, relation->facts) || has_tombstones(relation, world->now_ms, true);
}

/* Rows that come after a schema were checked against it, so a later schema is at fault. */
static bool comes_before_its_rows(const Review *review, size_t index) {
    const Statement *schema = &review->program->statements[index];
    if (schema->kind != STATEMENT_SCHEMA) return false;
    const Relation *held = &review->states[index].relations[context_relation(review->context, schema->name)];
    return (held->facts == NULL || held->facts->count == 0) && held->tombstones == NULL;
}

static bool has_nullable_column(const World *world, const Relation *relation) {
    (void)world;
    for (uint32_t i = 0; i < relation->schema->arity; i++)
        if (relation->schema->columns[i].nullable) return true;
    return false;
}

static bool has_new_null_join(const Review *review) {
    for (const Relation *held = review->last->relations; held < review->last->relations + RELATIONS_MAX;
         held++)
        for (size_t i = 0; i < held->clause_count; i++) {
            const Statement *rule = held->clauses[i]->statement;
            if (has_null_join(world_body(review->context, review->last, rule)) &&
                !has_null_join(world_body(review->context, review->states, rule)))
                return true;
        }
    return false;
}

static bool is_any(const World *world, const Relation *relation) {
    (void)world, (void)relation;
    return true;
}

static bool has_new_unfit_head(const Review *review) {
    for (unsigned i = 0; i < RELATIONS_MAX; i++) {
        const Relation *held = &review->last->relations[i];
        for (size_t j = 0; held->schema != NULL && j < held->clause_count; j++) {
            const Statement *rule = held->clauses[j]->statement;
            if (head_is_unfit(world_body(review->context, review->last, rule), held->schema) &&
                !(review->states->relations[i].schema == held->schema &&
                  head_is_unfit(world_body(review->context, review->states, rule), held->schema)))
                return true;
        }
    }
    return false;
}

static bool statement_is_refused(const Review *review, size_t index) {
    const Statement *statement = &review->program->statements[index];
    switch (statement->kind) {
    case STATEMENT_RULE: return rule_is_refused(review, statement);
    case STATEMENT_DELETE: return delete_is_refused(review, index);
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE: return write_is_refused(review, index);
    default: return false;
    }
}

static bool is_read_with_other_arity(const World *world, const char *name, int arity) {
    for (const Relation *reader = world->relations; reader < world->relations + RELATIONS_MAX; reader++)
        for (size_t i = 0; i < reader->clause_count; i++) {
            const Statement *rule = reader->clauses[i]->statement;
            for (const Literal *literal = rule->body; literal < rule->body + rule->body_count; literal++)
                if (is_relational(literal) && strcmp(literal->atom.relation, name) == 0 &&
                    (int)literal->atom.term_count != arity)
                    return true;
        }
    return false;
}

/* No rule reads the relation, but one reads a near name. */
static bool misses_its_readers(const Context *context, const World *world, unsigned relation) {
    RelationSet read = 0;
    for (unsigned i = 0; i < RELATIONS_MAX; i++) read |= world->depends[i];
    if ((read & relation_bit(relation)) || world->relations[relation].schema != NULL) return false;
    while (read != 0)
        if (is_near(context->names[relation], context->names[relation_take(&read)])) return true;
    return false;
}

static bool starts_a_stray_relation(const Review *review, size_t index) {
    const World *before = &review->states[index], *after = before + 1;
    for (unsigned i = 0; i < review->context->name_count; i++) {
        int arity = world_arity(review->last, i);
        if (arity == NO_ARITY) continue;
        if (world_arity(after, i) != NO_ARITY && world_arity(after, i) != world_arity(before, i) &&
            arity != world_arity(review->states, i) &&
            is_read_with_other_arity(review->last, review->context->names[i], arity))
            return true;
        if (before->relations[i].facts == NULL && after->relations[i].facts != NULL &&
            misses_its_readers(review->context, review->last, i))
            return true;
    }
    return false;
}

bool session_data_is_refused(Context *context, const World *stored, World *view, const Statements *session,
                             const Statement *statement) {
    unsigned relation = context_relation(context, statement->name);
    if (!world_knows(stored, relation) &&
        (is_read_with_other_arity(stored, statement->name, world_arity(view, relation)) ||
         (statement->kind == STATEMENT_SESSION_FACT && misses_its_readers(context, view, relation))))
        return true;
    if (statement->kind == STATEMENT_SESSION_FACT) return false;
    if (!world_is_stratified(view, relation))
        context_give_up(context, "a session rule in a cycle that a persistent rule has broken");
    const Relation *held = &stored->relations[relation];
    const Body *rule = world_body(context, view, statement);
    for (size_t i = 0; i < held->clause_count; i++)
        if (clashes(context->region, held->clauses[i]->body, rule)) return true;
    for (size_t i = 0; i < session->count; i++)
        if (session->items[i]->kind == STATEMENT_SESSION_RULE &&
            clashes(context->region, body_prepare(context, session->items[i]), rule))
            return true;
    return has_slip(context, view, rule);
}

Failure review_writes(Context *context, const Program *program, World *states, World *view,
                      const Statements *session) {
    Review review = {context, program, states, &states[program->count]};
    for (size_t i = 0; i < program->count; i++)
        if (leaves_schema(&review, i, has_unfit_rows) && !comes_before_its_rows(&review, i))
            return (Failure){i, ENTAIL_CONFLICT};
    for (size_t i = 0; i < program->count; i++)
        if (leaves_schema(&review, i, has_unfit_rows)) return (Failure){i, ENTAIL_CONFLICT};
    for (size_t i = 0; i < program->count; i++)
        if (statement_is_refused(&review, i)) return (Failure){i, ENTAIL_VALIDATION};
    for (size_t i = program->count; i-- > 0;)
        if (leaves_schema(&review, i, has_nullable_column) && has_new_null_join(&review))
            return (Failure){i, ENTAIL_VALIDATION};
    for (size_t i = 0; i < program->count; i++)
        if (starts_a_stray_relation(&review, i)) return (Failure){i, ENTAIL_VALIDATION};
    for (size_t i = program->count; i-- > 0;)
        if ((program->statements[i].kind == STATEMENT_RULE || leaves_schema(&review, i, is_any)) &&
            has_new_unfit_head(&review))
            return (Failure){i, ENTAIL_VALIDATION};
    for (size_t i = 0; i < program->count; i++)
        if (is_session_data(&program->statements[i]) &&
            session_data_is_refused(context, review.last, view, session, &program->statements[i]))
            return (Failure){i, ENTAIL_VALIDATION};
    return (Failure){ANY_STATEMENT, ENTAIL_OK};
}
