#include "proof/stages.h"

typedef struct {
    Literal literal;
    uint32_t position;
    bool is_argument; /* It tests an argument of the atom at `position`. */
    bool placed;
} Part;

typedef struct {
    Arena *arena;
    StagedClause *staged;
    LIST(Part) parts;
    bool *known;
    /* Bound to its final value. A float that a later atom may replace with an equal int cannot be tested
     * yet. */
    bool *settled;
} StageBuilder;

bool term_is_known(const Term *term, const bool *known) {
    if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD) return known[term->variable];
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (!term_is_known(&term->operands[i], known)) return false;
    return true;
}

Status literal_of_equation(Arena *arena, Term left, Term right, bool binds, Literal *out) {
    Term *sides = arena_copy(arena, (Term[]){left, right}, 2 * sizeof(Term));
    TRY_ALLOC(sides);
    *out = (Literal){.kind = LITERAL_COMPARISON,
                     .comparison = COMPARE_EQUAL,
                     .binds = binds ? BINDS_LEFT : BINDS_NEITHER,
                     .left = &sides[0],
                     .right = &sides[1]};
    return ENTAIL_OK;
}

/* A constant or an expression in an atom means a new variable and a test. With the variable, a solution tells
 * which row matched: 2 or 2.0. */
static Status add_parts(StageBuilder *builder, const Literal *literal, uint32_t position) {
    size_t own = builder->parts.count;
    TRY_ALLOC(ARENA_PUSH(builder->arena, builder->parts, (Part){*literal, .position = position}));
    if (literal->kind != LITERAL_ATOM || atom_is_search(&literal->atom)) return ENTAIL_OK;
    Term *terms = ARENA_ARRAY(builder->arena, Term, literal->atom.term_count);
    TRY_ALLOC(terms);
    builder->parts.items[own].literal.atom.terms = terms;
    for (uint32_t i = 0; i < literal->atom.term_count; i++) {
        const Term *written = &literal->atom.terms[i];
        bool is_variable = written->kind == TERM_VARIABLE || written->kind == TERM_WILDCARD;
        terms[i] = term_of_variable(is_variable ? written->variable : builder->staged->variable_count++);
        if (is_variable) continue;
        Part test = {.position = position, .is_argument = true};
        TRY(literal_of_equation(builder->arena, terms[i], *written, false, &test.literal));
        TRY_ALLOC(ARENA_PUSH(builder->arena, builder->parts, test));
    }
    return ENTAIL_OK;
}

static bool is_ready(const Literal *literal, const bool *known) {
    const Atom *atom = &literal->atom;
    switch (literal->kind) {
    case LITERAL_ATOM:
        for (uint32_t i = 0; literal->is_key != NULL && i < atom->term_count; i++)
            if (literal->is_key[i] && !term_is_known(&atom->terms[i], known)) return false;
        return !atom_is_search(&literal->atom) || term_is_known(&atom->terms[SEARCH_TERM_QUERY], known);
    case LITERAL_NEGATION:
        for (uint32_t i = 0; i < atom->term_count; i++)
            if (atom->terms[i].kind != TERM_WILDCARD && !term_is_known(&atom->terms[i], known)) return false;
        return true;
    case LITERAL_COMPARISON:
        return (literal->binds == BINDS_LEFT || term_is_known(literal->left, known)) &&
               (literal->binds == BINDS_RIGHT || term_is_known(literal->right, known));
    default: return term_is_known(literal->left, known);
    }
}

static Status learn(StageBuilder *builder, const Term *term, bool settles) {
    StagedClause *staged = builder->staged;
    if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD)
        builder->settled[term->variable] |= settles;
    if (term_is_known(term, builder->known)) return ENTAIL_OK;
    Term variable = term_of_variable(term->variable);
    builder->known[term->variable] = true;
    TRY_ALLOC(ARENA_PUSH(builder->arena, staged->variables, variable));
    if (staged->wanted[term->variable] == NULL) return ENTAIL_OK;
    Literal test;
    TRY(literal_of_equation(builder->arena, variable, term_of_value(*staged->wanted[term->variable]), false,
                            &test));
    TRY_ALLOC(ARENA_PUSH(builder->arena, staged->literals, test));
    return ENTAIL_OK;
}

static bool gives_value(const StagedClause *staged, uint32_t position, uint32_t column) {
    return staged->rule->body[position].atom.terms[column].kind != TERM_VARIABLE ||
           column_gives_value(staged->rule, staged->atom_types, staged->variable_types, position, column);
}

static Status add_literal(StageBuilder *builder, const Literal *literal, uint32_t position) {
    TRY_ALLOC(ARENA_PUSH(builder->arena, builder->staged->literals, *literal));
    for (uint32_t i = 0; literal->kind == LITERAL_ATOM && i < literal->atom.term_count; i++)
        TRY(learn(builder, &literal->atom.terms[i], gives_value(builder->staged, position, i)));
    if (literal->kind != LITERAL_COMPARISON || literal->binds == BINDS_NEITHER) return ENTAIL_OK;
    return learn(builder, literal->binds == BINDS_LEFT ? literal->left : literal->right, true);
}

static Status end_stage(StageBuilder *builder, Stage stage) {
    stage.literals_end = builder->staged->literals.count;
    stage.variables_end = builder->staged->variables.count;
    TRY_ALLOC(ARENA_PUSH(builder->arena, builder->staged->stages, stage));
    return ENTAIL_OK;
}

/* An atom's stage includes the tests of its arguments, except those that must wait for a later atom. */
static Status place_part(StageBuilder *builder, Part *part) {
    const Part *end = builder->parts.items + builder->parts.count;
    part->placed = true;
    TRY(add_literal(builder, &part->literal, part->position));
    for (Part *test = part + 1; !part->is_argument && test < end && test->is_argument; test++) {
        test->placed = is_ready(&test->literal, builder->settled);
        if (test->placed) TRY(add_literal(builder, &test->literal, test->position));
    }
    return end_stage(builder, (Stage){.position = part->position, .literal = part->literal});
}

static bool is_computed(const Term *term) {
    return term->kind == TERM_ARITHMETIC || term->kind == TERM_NEGATE || term->kind == TERM_CALL;
}

static void want(StagedClause *staged, const Term *term, const Value *value) {
    if (term->kind == TERM_VARIABLE && staged->wanted[term->variable] == NULL)
        staged->wanted[term->variable] = value;
    for (uint32_t i = 0; term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind) &&
                         i < term->operand_count;
         i++)
        want(staged, &term->operands[i], value + i);
}

Status stages_make(Arena *arena, const Rulebook *rulebook, const Statement *rule, const Value *row,
                   StagedClause *out) {
    *out = (StagedClause){.rule = rule, .variable_count = rule->variable_count};
    StageBuilder builder = {.arena = arena, .staged = out};
    const Atom *head = &rule->head;
    for (uint32_t i = 0; i < rule->body_count; i++) TRY(add_parts(&builder, &rule->body[i], i));
    uint32_t first_column = out->variable_count;
    out->variable_count += head->term_count;
    TRY_ALLOC(builder.known = ARENA_ARRAY(arena, bool, out->variable_count));
    TRY_ALLOC(builder.settled = ARENA_ARRAY(arena, bool, out->variable_count));
    TRY_ALLOC(out->atom_types = ARENA_ARRAY(arena, const TypeSet *, rule->body_count));
    TRY_ALLOC(out->variable_types = ARENA_ARRAY(arena, TypeSet, rule->variable_count));
    TRY(rulebook_infer(rulebook, rule, out->atom_types, out->variable_types));
    TRY_ALLOC(out->wanted = ARENA_ARRAY(arena, const Value *, out->variable_count));
    for (uint32_t i = 0; i < head->term_count; row += term_columns(&head->terms[i++])) {
        want(out, &head->terms[i], row);
        if (is_computed(&head->terms[i])) out->wanted[first_column + i] = row;
    }

    for (size_t i = 0; i < builder.parts.count;) {
        Part *part = &builder.parts.items[i++];
        if (part->placed || !is_ready(&part->literal, builder.settled)) continue;
        TRY(place_part(&builder, part));
        i = 0;
    }
    for (uint32_t i = 0; i < head->term_count; i++) {
        if (!is_computed(&head->terms[i])) continue;
        Stage stage = {.in_head = true, .position = i};
        TRY(literal_of_equation(arena, term_of_variable(first_column + i), head->terms[i], true,
                                &stage.literal));
        TRY(add_literal(&builder, &stage.literal, i));
        TRY(end_stage(&builder, stage));
    }
    return ENTAIL_OK;
}
