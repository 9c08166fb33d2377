/* Opens and closes a prover, and runs .why and .why_not. */
#include "proof/prover.h"

#include "lang/subsume.h"
#include "lang/unparse.h"
#include "plan/columns.h"
#include "proof/stages.h"

typedef struct {
    Search search;
    size_t count;
    Hit hits[];
} Found;

typedef struct {
    const Statement *rule;
    Bytes text;
} RuleText;

static Status describe(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    const Prover *prover = context;
    const Rulebook *rulebook = &prover->options.solver.rulebook;
    if (strcmp(name, ISOLATED_RELATION) != 0)
        return rulebook->describe(rulebook->context, arena, name, arity, out);
    Definition whole = {0};
    TRY(rulebook->describe(rulebook->context, arena, prover->isolated->name, arity, &whole));
    out->schema = whole.schema;
    TRY_ALLOC(ARENA_PUSH(arena, out->clauses, prover->isolated));
    for (size_t i = 0; i < whole.clauses.count; i++) {
        const Statement *other = whole.clauses.items[i];
        if (rules_share_groups(other, prover->isolated) && !clauses_are_equivalent(other, prover->isolated))
            TRY_ALLOC(ARENA_PUSH(arena, out->clauses, other));
    }
    return ENTAIL_OK;
}

static Status types_of_columns(void *context, const char *name, uint32_t arity, const TypeSet **out) {
    Prover *prover = context;
    const Rulebook *rulebook = &prover->options.solver.rulebook;
    if (strcmp(name, ANSWER_RELATION) != 0)
        return rulebook->column_types(rulebook->context, name, arity, out);
    const bool *decimals = NULL;
    TypeSet *types = NULL;
    TRY(decimal_columns(&prover->arena, *rulebook, prover->options.command->inner, &decimals));
    if (decimals != NULL) TRY_ALLOC(types = ARENA_ARRAY(&prover->arena, TypeSet, arity));
    for (uint32_t i = 0; types != NULL && i < arity; i++) types[i] = decimals[i] ? TYPES_DECIMAL : 0;
    *out = types;
    return ENTAIL_OK;
}

/* Caches searches. An index is approximate and keeps changing, so two searches of one snapshot may differ. */
static Status search_once(void *context, const Search *search, Hit *hits, size_t *count) {
    Prover *prover = context;
    Found *found = map_get(&prover->searches, (Bytes){(const char *)search, sizeof *search});
    if (found != NULL) {
        *count = found->count;
        memcpy(hits, found->hits, found->count * sizeof(Hit));
        return ENTAIL_OK;
    }
    TRY(prover->searcher.run(prover->searcher.context, search, hits, count));
    TRY_ALLOC(found = arena_array(&prover->arena, 1, sizeof(Found) + *count * sizeof(Hit)));
    found->search = *search;
    found->count = *count;
    memcpy(found->hits, hits, *count * sizeof(Hit));
    return map_put(&prover->searches, (Bytes){(const char *)&found->search, sizeof *search}, found);
}

Status prover_open(const ProofOptions *options, Prover **out) {
    Execution *exec = options->solver.exec;
    Memory *memory = exec->scratch;
    Prover *prover = MEMORY_NEW(memory, Prover);
    TRY_ALLOC(prover);
    *prover = (Prover){.options = *options,
                       .arena = arena_make(memory),
                       .solver = options->solver,
                       .exec = exec,
                       .query = options->command->inner,
                       .searcher = exec->searcher,
                       .searches = map_make(memory),
                       .rule_texts = map_make(memory),
                       .rows = map_make(memory),
                       .text = buffer_make(memory)};
    prover->solver.rulebook =
        (Rulebook){.describe = describe, .context = prover, .column_types = types_of_columns};
    exec->now_ms = memory->env->wall_ms(memory->env);
    if (exec->searcher.run != NULL) exec->searcher = (Searcher){.run = search_once, .context = prover};
    *out = prover;
    return ENTAIL_OK;
}

void prover_close(Prover *prover) {
    if (prover == NULL) return;
    Execution *exec = prover->exec;
    exec->now_ms = 0;
    exec->searcher = prover->searcher;
    if (prover->has_provenance) provenance_close(&prover->provenance);
    map_free(&prover->searches);
    map_free(&prover->rule_texts);
    map_free(&prover->rows);
    buffer_free(&prover->text);
    arena_free(&prover->arena);
    MEMORY_DELETE(exec->scratch, prover);
}

Status prover_keep_text(Prover *prover, Bytes *out) {
    TRY(buffer_status(&prover->text));
    *out = (Bytes){arena_text(&prover->arena, buffer_bytes(&prover->text)), prover->text.length};
    buffer_clear(&prover->text);
    TRY_ALLOC(out->data);
    return ENTAIL_OK;
}

Status prover_rule_text(Prover *prover, const Statement *rule, Bytes *out) {
    RuleText *known = map_get(&prover->rule_texts, (Bytes){(const char *)&rule, sizeof(const Statement *)});
    if (known == NULL) {
        TRY_ALLOC(known = ARENA_NEW(&prover->arena, RuleText));
        known->rule = rule;
        unparse_rule(&prover->text, rule);
        TRY(prover_keep_text(prover, &known->text));
        TRY(map_put(&prover->rule_texts, (Bytes){(const char *)&known->rule, sizeof(const Statement *)},
                    known));
    }
    *out = known->text;
    return ENTAIL_OK;
}

Status prover_cheapest_row(Prover *prover, const Statement *statement, RowCost *cost, const void *context,
                           const Value **out) {
    Rows rows FREED_BY(rows_free) = {0};
    *out = NULL;
    TRY(solve(&prover->solver, statement, &rows, prover->options.err));
    const Value *least = NULL;
    uint32_t lowest = UINT32_MAX;
    for (size_t i = 0; i < rows.count; i++) {
        const Value *row = rows_at(&rows, i);
        uint32_t row_cost = cost != NULL ? cost(context, row) : 0;
        if (least != NULL &&
            (row_cost != lowest ? row_cost > lowest : values_compare(row, least, rows.width) >= 0))
            continue;
        least = row;
        lowest = row_cost;
    }
    if (least != NULL) TRY_ALLOC(*out = arena_copy(&prover->arena, least, rows.width * sizeof(Value)));
    return ENTAIL_OK;
}

Status prover_least_row(Prover *prover, const Statement *statement, const Value **out) {
    return prover_cheapest_row(prover, statement, NULL, NULL, out);
}

Status prover_too_large(Prover *prover) {
    return error_set(prover->options.err, ENTAIL_RESOURCE_EXHAUSTED,
                     "The proofs would pass %d MiB. Ask about fewer rows, with constants or with limit(N)%s.",
                     PROOF_BYTES_MAX / (1024 * 1024),
                     prover->options.command->proof == PROOF_WHY_FULL ? ", or leave out 'full'" : "");
}

Status prover_isolate(Prover *prover, const Statement *clause, const Value *group, const Statement **out) {
    Statement *query = ARENA_NEW(&prover->arena, Statement);
    Literal *atom = ARENA_NEW(&prover->arena, Literal);
    Term *terms = ARENA_ARRAY(&prover->arena, Term, clause->arity);
    TRY_ALLOC(query && atom && terms);
    for (uint32_t i = 0; i < clause->arity; i++)
        terms[i] = group == NULL || clause->head.terms[i].kind == TERM_AGGREGATE ? term_of_variable(i)
                                                                                 : term_of_value(group[i]);
    atom->atom = (Atom){.relation = ISOLATED_RELATION, .terms = terms, .term_count = clause->arity};
    *query = (Statement){.kind = STATEMENT_QUERY,
                         .place = clause->place,
                         .body = atom,
                         .body_count = 1,
                         .variable_count = clause->arity};
    prover->isolated = clause;
    *out = query;
    return ENTAIL_OK;
}

/* Its rows are not those of its first atom, so it is explained as a clause. */
static bool gives_own_columns(const Statement *query) {
    return query->kind == STATEMENT_QUERY && (query->has_head || query->body->atom.named != NULL);
}

Status prover_answer(Prover *prover, const Statement **query, Rows *rows) {
    if (prover->query->kind != STATEMENT_QUERY)
        TRY(prover_isolate(prover, prover->query, NULL, &prover->query));
    *query = prover->query;
    TRY(solve(&prover->solver, prover->query, rows, prover->options.err));
    if (!gives_own_columns(*query)) return ENTAIL_OK;
    Statement *clause = arena_copy(&prover->arena, *query, sizeof **query);
    TRY_ALLOC(clause);
    clause->name = ANSWER_RELATION;
    return prover_isolate(prover, clause, NULL, &prover->query);
}

typedef LIST(const char *) ColumnNames;

static Status add_name(Arena *arena, const Statement *asked, const Term *term, ColumnNames *names) {
    if (term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind)) {
        for (uint32_t i = 0; i < term->operand_count; i++)
            TRY(add_name(arena, asked, &term->operands[i], names));
        return ENTAIL_OK;
    }
    Buffer text = buffer_make(arena->memory);
    if (term->kind == TERM_CONSTANT)
        buffer_printf(&text, "_c%zu", names->count);
    else if (term->kind == TERM_VARIABLE)
        buffer_text(&text, asked->variables[term->variable]);
    else
        unparse_term(&text, asked, term);
    const char *name = buffer_move(&text, arena).data;
    TRY_ALLOC(name && ARENA_PUSH(arena, *names, name));
    return ENTAIL_OK;
}

Status prover_name_columns(const Prover *prover, Arena *arena, const char *const **names, size_t *count) {
    const Statement *asked = prover->options.command->inner;
    const Atom *first = asked->kind == STATEMENT_QUERY ? &asked->body[0].atom : &asked->head;
    ColumnNames list = {0};
    if (gives_own_columns(asked)) return column_names(arena, asked, NULL, names, count);
    for (uint32_t i = 0; i < first->term_count; i++) TRY(add_name(arena, asked, &first->terms[i], &list));
    for (uint32_t i = 0; asked->kind == STATEMENT_QUERY && i < asked->head.term_count; i++)
        TRY(add_name(arena, asked, &asked->head.terms[i], &list));
    if (list.count > 0) *names = list.items;
    *count = list.count;
    return ENTAIL_OK;
}

Status prover_why(Prover *prover, const Value *rows, size_t count, size_t width, Buffer *trees) {
    if (count > 0) TRY(why_gather(prover, rows, count, width));
    buffer_byte(trees, '[');
    for (size_t i = 0; i < count; i++) {
        ProofNode *root = NULL;
        if (i > 0) buffer_byte(trees, ',');
        TRY(why_root(prover, rows + i * width, &root));
        TRY(tree_lay_out(prover, root));
        TRY(tree_write_json(prover, trees));
    }
    buffer_byte(trees, ']');
    return buffer_status(trees);
}

static Status explain_missing(Prover *prover, uint32_t arity, ProofNode **out) {
    const Atom *atom = &prover->options.command->inner->body->atom;
    Value row[ARITY_MAX];
    for (uint32_t i = 0; i < atom->term_count; i++)
        TRY(exec_intern(prover->exec, atom->terms[i].constant, &row[i]));
    TRY(node_new(prover, NODE_WHY_NOT, bytes_of(atom->relation), row, atom->term_count, out));
    ProofNode *root = *out;
    root->heading = atom->heading;

    Blocker *miss = ARENA_NEW(&prover->arena, Blocker);
    TRY_ALLOC(miss);
    *miss = (Blocker){.kind = BLOCKER_HEAD, .rule_name = atom->relation, .clause_text = bytes_of("")};
    write_conclusion(&prover->text, root);
    buffer_text(&prover->text, " is neither stored nor derived");
    TRY(prover_keep_text(prover, &miss->reason));
    root->blocker = miss;

    Definition definition = {0};
    TRY(describe(prover, &prover->arena, atom->relation, arity, &definition));
    for (size_t i = 0; i < definition.clauses.count; i++)
        TRY(blockers_add(prover, root, definition.clauses.items[i], i));
    return ENTAIL_OK;
}

Status prover_why_not(Prover *prover, uint32_t arity, Buffer *trees, Buffer *text) {
    const Value *row = NULL;
    ProofNode *root = NULL;
    TRY(prover_least_row(prover, prover->query, &row));
    if (row != NULL) {
        TRY(why_gather(prover, row, 1, arity));
        TRY(why_root(prover, row, &root));
    } else {
        TRY(explain_missing(prover, arity, &root));
    }
    TRY(tree_lay_out(prover, root));
    buffer_byte(trees, '[');
    TRY(tree_write_json(prover, trees));
    buffer_byte(trees, ']');
    TRY(tree_write_text(prover, text));
    return buffer_status(trees);
}
