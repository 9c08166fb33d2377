#include "lang/alternatives.h"

/* One way through a body has a pick for each literal: 0 if it leaves the literal out, and otherwise which
 * of that literal's own cases it takes, from 1. */
typedef uint8_t Pick;
typedef LIST(Pick *) Ways;
enum { MATCHED = 1, UNMATCHED };

typedef struct {
    Arena *arena;
    const Statement *statement;
    uint32_t at;
    uint32_t opened;  /* Of the brackets before the literal `at`. */
    uint32_t closing; /* The brackets after the literal before it that are still to be closed. */
} Reader;

static uint32_t count_cases(const Literal *literal) {
    if (literal->is_optional) return UNMATCHED;
    return literal->left != NULL && literal->left->kind == TERM_ROW ? literal->left->operand_count : 1;
}

bool body_has_or(const Statement *statement) {
    EACH_LITERAL(literal, statement)
        if (literal->follows_or) return true;
    return false;
}

bool alternative_lacks_match(const Statement *alternative) {
    EACH_LITERAL(literal, alternative)
        if (literal->kind == LITERAL_NEGATION && literal->is_optional) return true;
    return false;
}

/* Adds a way with the picks of both, either of which may be NULL. */
static Status add_way(const Reader *reader, const Pick *a, const Pick *b, Ways *ways) {
    if (ways->count == ALTERNATIVES_MAX) return ENTAIL_VALIDATION;
    Pick *picks = ARENA_ARRAY(reader->arena, Pick, reader->statement->body_count);
    TRY_ALLOC(picks && ARENA_PUSH(reader->arena, *ways, picks));
    for (uint32_t i = 0; i < reader->statement->body_count; i++)
        picks[i] = (Pick)((a != NULL ? a[i] : 0) | (b != NULL ? b[i] : 0));
    return ENTAIL_OK;
}

static Status read_all(Reader *reader, Ways *out);

static Status read_part(Reader *reader, Ways *out) {
    const Literal *literal = &reader->statement->body[reader->at];
    if (reader->opened < literal->opens) {
        reader->opened++;
        while (reader->closing == 0) TRY(read_all(reader, out));
        reader->closing--;
        return ENTAIL_OK;
    }
    for (uint32_t pick = 1; pick <= count_cases(literal); pick++) {
        TRY(pick <= UINT8_MAX ? add_way(reader, NULL, NULL, out) : ENTAIL_VALIDATION);
        out->items[out->count - 1][reader->at] = (Pick)pick;
    }
    *reader = (Reader){reader->arena, reader->statement, reader->at + 1, 0, literal->closes};
    return ENTAIL_OK;
}

static Status multiply(const Reader *reader, Ways *ways, const Ways *part) {
    Ways product = {0};
    if (part->count == 1) {
        for (size_t i = 0; i < ways->count; i++)
            for (uint32_t j = 0; j < reader->statement->body_count; j++)
                ways->items[i][j] |= part->items[0][j];
        return ENTAIL_OK;
    }
    for (size_t i = 0; i < ways->count * part->count; i++)
        TRY(add_way(reader, ways->items[i / part->count], part->items[i % part->count], &product));
    *ways = product;
    return ENTAIL_OK;
}

/* Adds the ways through parts that commas join. */
static Status read_all(Reader *reader, Ways *out) {
    const Statement *statement = reader->statement;
    Ways ways = {0};
    TRY(read_part(reader, &ways));
    while (reader->closing == 0 && reader->at < statement->body_count &&
           !statement->body[reader->at].follows_or) {
        Ways part = {0};
        TRY(read_part(reader, &part));
        TRY(multiply(reader, &ways, &part));
    }
    for (size_t i = 0; i < ways.count; i++) TRY(add_way(reader, ways.items[i], NULL, out));
    return ENTAIL_OK;
}

typedef struct {
    Arena *arena;
    const Statement *statement;
    const Pick *picks;
    bool *bound; /* For each variable: it has a value before the literal that is being added. */
    LIST(Literal) body;
} Builder;

static bool is_known(const Term *term, const bool *bound) {
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (!is_known(&term->operands[i], bound)) return false;
    return term->kind != TERM_VARIABLE || bound[term->variable];
}

static void bind_arguments(const Atom *atom, bool *bound) {
    EACH(term, atom->terms, atom->term_count, const Term)
        if (term->kind == TERM_VARIABLE) bound[term->variable] = true;
}

/* Only the equations that are written before an optional atom give it values. Later ones test what it found.
 */
static void bind_by_equations(Builder *builder, uint32_t end) {
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t i = 0; i < end; i++) {
            const Literal *literal = &builder->statement->body[i];
            const Term *sides[] = {literal->left, literal->right};
            bool equates = literal->kind == LITERAL_COMPARISON && literal->comparison == COMPARE_EQUAL;
            for (size_t side = 0; builder->picks[i] != 0 && equates && side < COUNT_OF(sides); side++)
                if (sides[side]->kind == TERM_VARIABLE && !builder->bound[sides[side]->variable] &&
                    is_known(sides[1 - side], builder->bound))
                    grew = builder->bound[sides[side]->variable] = true;
        }
    }
}

static Status add_literal(Builder *builder, Literal literal) {
    if (builder->body.count == BODY_LITERALS_MAX) return ENTAIL_VALIDATION;
    TRY_ALLOC(ARENA_PUSH(builder->arena, builder->body, literal));
    return ENTAIL_OK;
}

static Status add_unmatched(Builder *builder, Literal literal) {
    static const Term NO_VALUE = {.kind = TERM_CONSTANT};
    Term *written = literal.atom.terms;
    Term *terms = arena_copy(builder->arena, written, literal.atom.term_count * sizeof *terms);
    TRY_ALLOC(literal.atom.terms = terms);
    literal.kind = LITERAL_NEGATION;
    TRY(add_literal(builder, literal));
    for (uint32_t i = 0; i < literal.atom.term_count; i++) {
        terms[i].original = &written[i];
        if (terms[i].kind != TERM_VARIABLE || literal.is_key[i]) continue;
        terms[i].kind = TERM_WILDCARD;
        TRY(add_literal(builder, (Literal){LITERAL_COMPARISON, literal.place, .left = &written[i],
                                           .right = (Term *)&NO_VALUE, .position = literal.position}));
    }
    return ENTAIL_OK;
}

static Status add_optional(Builder *builder, Literal literal, Pick pick) {
    const Atom *atom = &literal.atom;
    bool *is_key = ARENA_ARRAY(builder->arena, bool, atom->term_count);
    TRY_ALLOC(literal.is_key = is_key);
    bind_by_equations(builder, literal.position);
    for (uint32_t i = 0; i < atom->term_count; i++)
        is_key[i] = atom->terms[i].kind == TERM_VARIABLE && builder->bound[atom->terms[i].variable];
    bind_arguments(atom, builder->bound);
    return pick == MATCHED ? add_literal(builder, literal) : add_unmatched(builder, literal);
}

/* The rows agree on the columns before the one that decides. */
static Status add_row_comparison(Builder *builder, Literal literal, uint32_t deciding) {
    bool is_last = deciding + 1 == literal.left->operand_count;
    Comparison strict = literal.comparison >= COMPARE_GREATER ? COMPARE_GREATER : COMPARE_LESS;
    for (uint32_t i = 0; i <= deciding; i++) {
        Literal column = literal;
        column.left = &literal.left->operands[i];
        column.right = &literal.right->operands[i];
        column.comparison = i < deciding ? COMPARE_EQUAL : is_last ? literal.comparison : strict;
        column.in_value_order = true;
        TRY(add_literal(builder, column));
    }
    return ENTAIL_OK;
}

static void copy_names(const Statement *statement, const Term *terms, uint32_t count, const char **names) {
    EACH(term, terms, count, const Term) {
        if (term->kind == TERM_VARIABLE) names[term->variable] = statement->variables[term->variable];
        copy_names(statement, term->operands, term->operand_count, names);
    }
}

static Status name_variables(Arena *arena, const Statement *statement, Statement *alternative) {
    const char **names = ARENA_ARRAY(arena, const char *, statement->variable_count);
    TRY_ALLOC(alternative->variables = names);
    copy_names(statement, statement->head.terms, statement->head.term_count, names);
    EACH(target, statement->targets, statement->target_count, const Target)
        copy_names(statement, target->atom.terms, target->atom.term_count, names);
    EACH_LITERAL(literal, alternative) {
        copy_names(statement, literal->atom.terms, literal->atom.term_count, names);
        copy_names(statement, literal->left, literal->left != NULL, names);
        copy_names(statement, literal->right, literal->right != NULL, names);
    }
    return ENTAIL_OK;
}

static Status make_alternative(Arena *arena, const Statement *statement, const Pick *picks, Statement *out) {
    Builder builder = {arena, statement, picks, ARENA_ARRAY(arena, bool, statement->variable_count), {0}};
    TRY_ALLOC(builder.bound);
    for (uint32_t i = 0; i < statement->body_count; i++)
        if (picks[i] != 0 && statement->body[i].kind == LITERAL_ATOM && !statement->body[i].is_optional)
            bind_arguments(&statement->body[i].atom, builder.bound);
    for (uint32_t i = 0; i < statement->body_count; i++) {
        Literal literal = statement->body[i];
        literal.opens = literal.closes = 0;
        literal.follows_or = false;
        literal.position = i;
        if (picks[i] == 0) continue;
        if (literal.is_optional)
            TRY(add_optional(&builder, literal, picks[i]));
        else if (literal.left != NULL && literal.left->kind == TERM_ROW)
            TRY(add_row_comparison(&builder, literal, picks[i] - 1U));
        else
            TRY(add_literal(&builder, literal));
    }
    *out = *statement;
    out->body = builder.body.items;
    out->body_count = (uint32_t)builder.body.count;
    out->written = statement;
    return name_variables(arena, statement, out);
}

Status alternatives_make(Arena *arena, Statement *statement, Statement **out) {
    bool is_plain = true;
    EACH_LITERAL(literal, statement)
        is_plain &= literal->opens == 0 && !literal->is_optional &&
                    (literal->left == NULL || literal->left->kind != TERM_ROW);
    statement->alternative_count = 0;
    if (is_plain) return ENTAIL_OK;
    Arena scratch FREED_BY(arena_free) = arena_make(arena->memory);
    Ways ways = {0};
    TRY(read_all(&(Reader){.arena = &scratch, .statement = statement}, &ways));
    TRY_ALLOC(*out = ARENA_ARRAY(arena, Statement, ways.count));
    for (size_t i = 0; i < ways.count; i++)
        TRY(make_alternative(arena, statement, ways.items[i], &(*out)[i]));
    statement->alternatives = *out;
    statement->alternative_count = (uint32_t)ways.count;
    return ENTAIL_OK;
}
