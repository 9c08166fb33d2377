/* Finds why one clause does not derive a row. It takes the least of the partial solutions that pass the most
 * stages, and reports the stage that stops it. Each prefix is evaluated as a query, so the report is as true
 * for derived relations as for stored ones. */
#include "eval/expr.h"
#include "lang/unparse.h"
#include "proof/stages.h"
#include "value/print.h"

typedef struct {
    Prover *prover;
    StagedClause staged;
    const Statement *rule;
    size_t clause_index;
    ProofNode *node;
    /* The furthest match, and the row's own values for the head's variables that it did not reach. */
    Value *values;
    bool *known;
    LIST(Literal) pins; /* Equations that bind those. */
    bool stops_at_optional;
} WhyNot;

/* The least values that the terms have in a solution of the literals, or NULL. */
static Status ask(WhyNot *why_not, Literal *literals, size_t count, Term *terms, size_t width,
                  const Value **out) {
    Target target = {.atom = {.terms = terms, .term_count = (uint32_t)width}};
    Statement statement = {.kind = STATEMENT_UPDATE,
                           .place = why_not->rule->place,
                           .targets = &target,
                           .target_count = 1,
                           .body = literals,
                           .body_count = (uint32_t)count,
                           .variable_count = why_not->staged.variable_count};
    return prover_least_row(why_not->prover, &statement, out);
}

/* All the term's variables are known. */
static Status compute(WhyNot *why_not, Term term, Value *out) {
    if (term.kind == TERM_CONSTANT) return exec_intern(why_not->prover->exec, term.constant, out);
    if (term.kind == TERM_VARIABLE || term.kind == TERM_WILDCARD) {
        *out = why_not->values[term.variable];
        return ENTAIL_OK;
    }
    const Value *row = NULL;
    TRY(ask(why_not, why_not->pins.items, why_not->pins.count, &term, 1, &row));
    ASSERT(row != NULL);
    *out = row[0];
    return ENTAIL_OK;
}

static Status new_blocker(WhyNot *why_not, BlockerKind kind, ProofNode *node, Blocker **out) {
    TRY_ALLOC(*out = ARENA_NEW(&why_not->prover->arena, Blocker));
    **out = (Blocker){.kind = kind,
                      .rule_name = why_not->rule->name,
                      .clause_index = why_not->clause_index,
                      .clause_text = why_not->node->rule};
    node->blocker = *out;
    return ENTAIL_OK;
}

/* The reason is in the prover's text. */
static Status block_head(WhyNot *why_not) {
    Blocker *blocker = NULL;
    TRY(new_blocker(why_not, BLOCKER_HEAD, why_not->node, &blocker));
    return prover_keep_text(why_not->prover, &blocker->reason);
}

static Status block_column(WhyNot *why_not, uint32_t column, Value value) {
    Buffer *text = &why_not->prover->text;
    buffer_printf(text, "column %u is ", column + 1);
    print_literal(text, value_datum(value));
    buffer_text(text, ", not ");
    print_literal(text, value_datum(why_not->node->values[column]));
    return block_head(why_not);
}

static bool is_wanted(Value value, Value wanted) {
    return value == wanted || values_match(MATCH_NUMERIC, value, wanted);
}

/* Checks the head's constants and repeated variables against the row. */
static Status check_head(WhyNot *why_not) {
    const Atom *head = &why_not->rule->head;
    uint32_t column = 0;
    EACH(term, head->terms, head->term_count, const Term) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        for (uint32_t i = 0; i < term_columns(term); i++, column++) {
            const Term *part = ranks ? &term->operands[i] : term;
            Value value = why_not->node->values[column];
            if (part->kind == TERM_VARIABLE) value = *why_not->staged.wanted[part->variable];
            if (part->kind == TERM_CONSTANT) TRY(compute(why_not, *part, &value));
            if (!is_wanted(value, why_not->node->values[column])) return block_column(why_not, column, value);
        }
    }
    return ENTAIL_OK;
}

/* Tries the longest prefix first. Those that fail have no rows, so only one result is ever materialized. */
static Status find_furthest(WhyNot *why_not, size_t *passed) {
    const StagedClause *staged = &why_not->staged;
    for (*passed = staged->stages.count; *passed > 0; --*passed) {
        const Stage *last = &staged->stages.items[*passed - 1];
        const Value *match = NULL;
        TRY(ask(why_not, staged->literals.items, last->literals_end, staged->variables.items,
                last->variables_end, &match));
        if (match == NULL) continue;
        for (size_t i = 0; i < last->variables_end; i++) {
            why_not->values[staged->variables.items[i].variable] = match[i];
            why_not->known[staged->variables.items[i].variable] = true;
        }
        break;
    }
    return ENTAIL_OK;
}

static Status pin_variables(WhyNot *why_not) {
    Arena *arena = &why_not->prover->arena;
    const Statement *rule = why_not->rule;
    for (uint32_t i = 0; i < rule->variable_count; i++) {
        if (!why_not->known[i] && why_not->staged.wanted[i] == NULL) continue;
        if (!why_not->known[i]) why_not->values[i] = *why_not->staged.wanted[i];
        why_not->known[i] = true;
        Literal pin;
        TRY(literal_of_equation(arena, term_of_variable(i), term_of_value(why_not->values[i]), true, &pin));
        TRY_ALLOC(ARENA_PUSH(arena, why_not->pins, pin));
        if (rule->variables[i] != NULL)
            TRY_ALLOC(ARENA_PUSH(arena, why_not->node->bindings,
                                 (Binding){rule->variables[i], why_not->values[i]}));
    }
    return ENTAIL_OK;
}

static bool matches_by_value(const StagedClause *staged, uint32_t position, uint32_t column) {
    const Literal *literal = &staged->rule->body[position];
    const Term *term = &literal->atom.terms[column];
    if (term->kind != TERM_VARIABLE) return false;
    return literal->kind == LITERAL_ATOM
               ? !column_gives_value(staged->rule, staged->atom_types, staged->variable_types, position,
                                     column)
               : types_match_by_value(staged->variable_types[term->variable],
                                      atom_column_types(staged->atom_types, position, column));
}

/* A wildcard of a positive atom has a value, and one of a negation has none. */
static bool is_pinned(const WhyNot *why_not, uint32_t position, const Term *term) {
    bool has_value = term->kind == TERM_WILDCARD ? why_not->staged.rule->body[position].kind == LITERAL_ATOM
                                                 : term->kind == TERM_VARIABLE;
    return has_value && why_not->known[term->variable];
}

typedef struct {
    const WhyNot *why_not;
    uint32_t position;
    const Atom *atom;
} Sought;

/* Prefers a row that holds each variable's exact value, above all where the types require an exact match. */
static uint32_t count_mismatches(const void *context, const Value *row) {
    const Sought *sought = context;
    uint32_t mismatches = 0;
    for (uint32_t i = 0; i < sought->atom->term_count; i++) {
        const Term *term = &sought->atom->terms[i];
        if (is_pinned(sought->why_not, sought->position, term) &&
            row[i] != sought->why_not->values[term->variable])
            mismatches += matches_by_value(&sought->why_not->staged, sought->position, i) ? 1 : ARITY_MAX + 1;
    }
    return mismatches;
}

/* The row that the atom at `position` matches, or NULL. It may hold 2.0 where a variable is 2, so each
 * variable is asked for as a constant, which matches both. */
static Status find_match(WhyNot *why_not, uint32_t position, const Atom *atom, const Value **out) {
    size_t count = why_not->pins.count + 1;
    Literal *body = ARENA_ARRAY(&why_not->prover->arena, Literal, count);
    Term *terms = ARENA_ARRAY(&why_not->prover->arena, Term, atom->term_count);
    TRY_ALLOC(body && terms);
    for (uint32_t i = 0; i < atom->term_count; i++) {
        const Term *term = &atom->terms[i];
        terms[i] =
            is_pinned(why_not, position, term) ? term_of_value(why_not->values[term->variable]) : *term;
        /* That of an optional atom with no match has the number of a variable. */
        if (terms[i].kind == TERM_WILDCARD) terms[i].variable = why_not->rule->variable_count + i;
    }
    body[0] = (Literal){.kind = LITERAL_ATOM, .atom = *atom};
    body[0].atom.terms = terms;
    for (size_t i = 1; i < count; i++) body[i] = why_not->pins.items[i - 1];
    Statement query = {.kind = STATEMENT_DELETE_IF, /* It returns only the first atom's columns. */
                       .place = why_not->rule->place,
                       .body = body,
                       .body_count = (uint32_t)count,
                       .variable_count = why_not->rule->variable_count + atom->term_count};
    return prover_cheapest_row(why_not->prover, &query, count_mismatches, &(Sought){why_not, position, atom},
                               out);
}

static Status add_premise(WhyNot *why_not, const Stage *stage) {
    Prover *prover = why_not->prover;
    const Literal *literal = &stage->literal;
    const Atom *atom = &literal->atom;
    Value row[ARITY_MAX];
    ProofNode *premise = NULL;
    const Value *match = NULL;
    bool may_differ = false;
    for (uint32_t i = 0; i < atom->term_count; i++) {
        TRY(compute(why_not, atom->terms[i], &row[i]));
        may_differ |= matches_by_value(&why_not->staged, stage->position, i) ||
                      (atom_column_types(why_not->staged.atom_types, stage->position, i) &
                       (TYPES_KNOWN_FLOAT | TYPES_DECIMAL)) != 0;
    }
    if (may_differ) TRY(find_match(why_not, stage->position, atom, &match));
    if (match != NULL) words_copy(row, match, atom->term_count);
    if (atom_is_search(&literal->atom)) {
        TRY(node_of_search(prover, row, atom->term_count, &premise));
    } else {
        Root facts;
        Key key = stored_key(prover->solver.store, atom->relation, atom->term_count);
        TRY(node_new(prover, NODE_FACT, bytes_of(atom->relation), row, atom->term_count, &premise));
        const Word *stored = NULL;
        if (roots_get(&prover->solver.source->facts, key, 0, &facts))
            TRY(find_stored_row(prover->exec, &facts.tree, row, &stored));
        premise->stored = stored != NULL;
    }
    if (atom->named != NULL) premise->heading = atom->heading;
    return node_add_child(prover, why_not->node, premise);
}

/* Adds the last child, for the literal at `position` of the alternative. */
static Status add_blocked(WhyNot *why_not, BlockerKind kind, uint32_t position, const Value *row,
                          uint32_t count, Blocker **out) {
    Prover *prover = why_not->prover;
    const Literal *literal = &why_not->rule->body[position];
    ProofNode *blocked = NULL;
    TRY(node_new(prover, NODE_WHY_NOT,
                 kind == BLOCKER_COMPARISON ? why_not->node->relation : bytes_of(literal->atom.relation), row,
                 count, &blocked));
    TRY(node_add_child(prover, why_not->node, blocked));
    TRY(new_blocker(why_not, kind, blocked, out));
    if (why_not->rule->written != NULL) position = literal->position;
    (*out)->position = position;
    why_not->stops_at_optional = literal->is_optional;
    if (kind == BLOCKER_NEGATION && literal->atom.named != NULL) blocked->heading = literal->atom.heading;
    if (kind == BLOCKER_COMPARISON) return ENTAIL_OK;
    (*out)->rule_name = literal->atom.relation;
    (*out)->clause_index = position;
    unparse_literal(&prover->text, why_not->rule, literal);
    return prover_keep_text(prover, &(*out)->clause_text);
}

static Status block_atom(WhyNot *why_not, uint32_t position) {
    Prover *prover = why_not->prover;
    const Atom *atom = &why_not->rule->body[position].atom;
    Value known[ARITY_MAX];
    uint32_t count = 0;
    Bytes text;
    buffer_printf(&prover->text, "%s%c", atom->relation, atom->named != NULL ? '{' : '(');
    for (uint32_t i = 0; i < atom_written_count(atom); i++) {
        const Term *term = atom_written_term(atom, i);
        if (i > 0) buffer_text(&prover->text, ", ");
        if (atom->named != NULL) buffer_printf(&prover->text, "%s: ", atom->named[i].name);
        if (term_is_known(term, why_not->known)) {
            TRY(compute(why_not, *term, &known[count]));
            print_literal(&prover->text, value_datum(known[count++]));
        } else {
            unparse_term(&prover->text, why_not->rule, term);
        }
    }
    buffer_byte(&prover->text, atom->named != NULL ? '}' : ')');
    TRY(prover_keep_text(prover, &text));
    Blocker *blocker = NULL;
    TRY(add_blocked(why_not, BLOCKER_ATOM, position, known, count, &blocker));
    blocker->text = text;
    buffer_printf(&prover->text, "No matching tuples in %s", atom->relation);
    return prover_keep_text(prover, &blocker->reason);
}

static Status block_search(WhyNot *why_not, uint32_t position) {
    Buffer *text = &why_not->prover->text;
    const Term *terms = why_not->rule->body[position].atom.terms;
    Value hit[2];
    uint32_t count = 0;
    while (count < COUNT_OF(hit) && term_is_known(&terms[SEARCH_TERM_ID + count], why_not->known)) {
        TRY(compute(why_not, terms[SEARCH_TERM_ID + count], &hit[count]));
        count++;
    }
    Blocker *blocker = NULL;
    TRY(add_blocked(why_not, BLOCKER_SEARCH, position, hit, count, &blocker));
    blocker->text = why_not->node->children.items[why_not->node->children.count - 1]->relation =
        terms[SEARCH_TERM_INDEX].constant.text;
    blocker->k = (uint32_t)terms[SEARCH_TERM_K].constant.integer;
    buffer_text(text, "the search finds no row");
    for (uint32_t i = SEARCH_TERM_ID; i <= SEARCH_TERM_DISTANCE; i++) {
        if (!term_is_known(&terms[i], why_not->known)) continue;
        buffer_text(text, i == SEARCH_TERM_ID ? " with id " : " at distance ");
        print_literal(text, value_datum(why_not->values[terms[i].variable]));
    }
    return prover_keep_text(why_not->prover, &blocker->reason);
}

static Status block_negation(WhyNot *why_not, uint32_t position) {
    const Atom *atom = &why_not->rule->body[position].atom;
    const Value *row = NULL;
    Blocker *blocker = NULL;
    TRY(find_match(why_not, position, atom, &row));
    if (row != NULL) return add_blocked(why_not, BLOCKER_NEGATION, position, row, atom->term_count, &blocker);
    /* This happens only under a recursive min or max, where two evaluations can differ. */
    buffer_printf(&why_not->prover->text, "the rows of %s depend on the order of evaluation", atom->relation);
    return block_head(why_not);
}

/* Its value, if it has just one. */
static Status keep_side(WhyNot *why_not, const Term *side, Bytes *out) {
    Prover *prover = why_not->prover;
    bool is_list = side->kind == TERM_ITEMS;
    Value value = 0;
    if ((is_list && side->item_types != 0) ||
        (side->kind == TERM_VARIABLE && side->variable < why_not->rule->variable_count &&
         !why_not->known[side->variable])) {
        unparse_term(&prover->text, why_not->rule, side);
    } else {
        TRY(compute(why_not, is_list ? *side->operands : *side, &value));
        buffer_text(&prover->text, is_list ? ITEMS_FUNCTION "(" : "");
        print_literal(&prover->text, value_datum(value));
        buffer_text(&prover->text, is_list ? ")" : "");
    }
    return prover_keep_text(prover, out);
}

static Status block_test(WhyNot *why_not, const Stage *stage) {
    Prover *prover = why_not->prover;
    const Literal *literal = &stage->literal;
    bool is_filter = literal->kind != LITERAL_COMPARISON;
    const Term *right = is_filter ? &(Term){TERM_CONSTANT, .constant = datum_bool(true)} : literal->right;
    Blocker *blocker = NULL;
    TRY(add_blocked(why_not, BLOCKER_COMPARISON, stage->position, why_not->node->values,
                    why_not->node->value_count, &blocker));
    TRY(keep_side(why_not, literal->left, &blocker->left));
    TRY(keep_side(why_not, right, &blocker->right));
    Comparison comparison = literal->comparison;
    if (is_filter) {
        comparison = literal->kind == LITERAL_FILTER ? COMPARE_EQUAL : COMPARE_NOT_EQUAL;
        unparse_term(&prover->text, why_not->rule, literal->left);
    } else {
        buffer_append(&prover->text, blocker->left.data, blocker->left.length);
    }
    buffer_printf(&prover->text, " %s ", test_symbol(comparison, right));
    buffer_append(&prover->text, blocker->right.data, blocker->right.length);
    return prover_keep_text(prover, &blocker->text);
}

static Status block_stage(WhyNot *why_not, const Stage *stage) {
    if (stage->in_head) {
        Value value = 0;
        TRY(compute(why_not, *stage->literal.right, &value));
        return block_column(
            why_not,
            (uint32_t)(why_not->staged.wanted[stage->literal.left->variable] - why_not->node->values), value);
    }
    if (atom_is_search(&stage->literal.atom)) return block_search(why_not, stage->position);
    if (stage->literal.kind == LITERAL_ATOM) return block_atom(why_not, stage->position);
    if (stage->literal.kind == LITERAL_NEGATION) return block_negation(why_not, stage->position);
    return block_test(why_not, stage);
}

/* The whole body holds, so an aggregate is the cause: the clause's own, or the min or max of its relation. */
static Status block_aggregate(WhyNot *why_not) {
    Buffer *text = &why_not->prover->text;
    const Atom *head = &why_not->rule->head;
    const Term *aggregate = head->terms;
    while (aggregate < head->terms + head->term_count && aggregate->kind != TERM_AGGREGATE) aggregate++;
    const Value *row = NULL;
    if (aggregate < head->terms + head->term_count) {
        if (aggregate_is_ranking(aggregate->aggregate.kind)) {
            unparse_term(text, why_not->rule, aggregate);
            buffer_text(text, " does not keep this row");
            return block_head(why_not);
        }
        const Statement *query = NULL;
        const Statement *rule = why_not->rule->written != NULL ? why_not->rule->written : why_not->rule;
        TRY(prover_isolate(why_not->prover, rule, why_not->node->values, &query));
        TRY(prover_least_row(why_not->prover, query, &row));
    }
    for (uint32_t i = 0; row != NULL && i < head->term_count; i++)
        if (!is_wanted(row[i], why_not->node->values[i])) return block_column(why_not, i, row[i]);
    buffer_text(text, "the relation keeps only the best row of each group, and another is better");
    return block_head(why_not);
}

static Status find_blocker(WhyNot *why_not) {
    Prover *prover = why_not->prover;
    const Statement *rule = why_not->rule;
    TRY(prover_rule_text(prover, rule, &why_not->node->rule));
    if (rule->arity != why_not->node->value_count) {
        buffer_printf(&prover->text, "the arity is %u, not %u", rule->arity, why_not->node->value_count);
        return block_head(why_not);
    }
    const StagedClause *staged = &why_not->staged;
    TRY(stages_make(&prover->arena, &prover->solver.rulebook, rule, why_not->node->values, &why_not->staged));
    TRY(check_head(why_not));
    if (why_not->node->blocker != NULL) return ENTAIL_OK;

    size_t passed = 0;
    TRY_ALLOC(why_not->values = ARENA_ARRAY(&prover->arena, Value, staged->variable_count));
    TRY_ALLOC(why_not->known = ARENA_ARRAY(&prover->arena, bool, staged->variable_count));
    TRY(find_furthest(why_not, &passed));
    TRY(pin_variables(why_not));
    for (size_t i = 0; i < passed; i++)
        if (staged->stages.items[i].literal.kind == LITERAL_ATOM)
            TRY(add_premise(why_not, &staged->stages.items[i]));
    return passed < staged->stages.count ? block_stage(why_not, &staged->stages.items[passed])
                                         : block_aggregate(why_not);
}

static const Blocker *blocker_of(const ProofNode *clause) {
    return (clause->blocker != NULL ? clause : clause->children.items[clause->children.count - 1])->blocker;
}

/* What stands outside the branches stops them all alike. */
static bool repeats_blocker(const ProofNode *missing, size_t first, const ProofNode *clause) {
    const Blocker *own = blocker_of(clause);
    for (size_t i = first; i < missing->children.count; i++) {
        const Blocker *other = blocker_of(missing->children.items[i]);
        if (other->kind == own->kind && other->position == own->position &&
            bytes_equal(other->text, own->text) && bytes_equal(other->reason, own->reason))
            return true;
    }
    return false;
}

static uint32_t past_position(const Statement *alternative, uint32_t at) {
    uint32_t position = alternative->body[at].position;
    while (at < alternative->body_count && alternative->body[at].position == position) at++;
    return at;
}

/* Whether two alternatives take the same side of each `or`. */
static bool share_branch(const Statement *a, const Statement *b) {
    uint32_t i = 0, j = 0;
    while (i < a->body_count && j < b->body_count && a->body[i].position == b->body[j].position) {
        i = past_position(a, i);
        j = past_position(b, j);
    }
    return i == a->body_count && j == b->body_count;
}

/* Where an optional atom stops an alternative, the one in which it goes the other way usually has the cause.
 * So it is named only if it stops all those of a branch. */
static bool is_worth_naming(const WhyNot *attempts, size_t count, size_t nth) {
    for (size_t i = 0; attempts[nth].stops_at_optional && i < count; i++)
        if ((i > nth || !attempts[i].stops_at_optional) && share_branch(attempts[i].rule, attempts[nth].rule))
            return false;
    return true;
}

Status blockers_add(Prover *prover, ProofNode *missing, const Statement *rule, size_t clause_index) {
    size_t before = missing->children.count;
    LIST(WhyNot) attempts = {0};
    EACH_ALTERNATIVE(alternative, rule) {
        WhyNot why_not = {.prover = prover, .rule = alternative, .clause_index = clause_index};
        TRY(node_new(prover, NODE_WHY_NOT, missing->relation, missing->values, missing->value_count,
                     &why_not.node));
        why_not.node->clause_index = clause_index;
        TRY(find_blocker(&why_not));
        TRY_ALLOC(ARENA_PUSH(&prover->arena, attempts, why_not));
    }
    for (size_t i = 0; i < attempts.count; i++)
        if (is_worth_naming(attempts.items, attempts.count, i) &&
            !repeats_blocker(missing, before, attempts.items[i].node))
            TRY(node_add_child(prover, missing, attempts.items[i].node));
    return ENTAIL_OK;
}
