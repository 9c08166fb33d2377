#include "lang/subsume.h"

#include <xxhash.h>

#include "value/value.h"

enum { STEPS_MAX = 20000 };

typedef struct {
    const Statement *wide, *narrow;
    bool exact; /* Variables map one to one, and tests must be the same. */
    uint32_t steps;
    const Term *images[VARIABLES_MAX]; /* For each variable of `wide`, its term of `narrow`; or NULL. */
    uint16_t trail[VARIABLES_MAX];     /* Those that have one, in order. */
    size_t mapped;
} Matcher;

static bool is_variable(const Term *term) {
    return term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD;
}

static uint64_t hash_term(const Term *term, uint64_t seed) {
    if (is_variable(term)) return seed + 1;
    if (term->kind == TERM_CONSTANT && term->constant.type == TYPE_INT)
        seed += (uint64_t)term->constant.integer;
    Bytes content = term->kind == TERM_CONSTANT ? datum_content(term->constant) : bytes_of("");
    seed = XXH3_64bits_withSeed(content.data, content.length, seed);
    for (uint32_t i = 0; i < term->operand_count; i++) seed = hash_term(&term->operands[i], seed);
    return seed;
}

static uint64_t hash_atom(const Atom *atom) {
    uint64_t hash = XXH3_64bits(atom->relation, strlen(atom->relation));
    for (uint32_t i = 0; i < atom->term_count; i++) hash = hash_term(&atom->terms[i], hash);
    return hash;
}

uint64_t clause_fingerprint(const Statement *clause) {
    uint64_t sum = hash_atom(&clause->head);
    EACH_LITERAL(literal, clause) {
        if (literal->left == NULL) sum += hash_atom(&literal->atom) + literal->kind;
        if (literal->left != NULL) sum += hash_term(literal->left, literal->kind);
        if (literal->right != NULL) sum += hash_term(literal->right, literal->kind);
    }
    return sum;
}

static bool is_same_constant(Datum a, Datum b) {
    if (a.type != b.type) return false;
    /* A clause that release 0.1 stored has only the floats of its numbers, and must still be known. */
    Decimal left, right;
    if (datum_has_digits(a) && datum_has_digits(b) && datum_to_decimal(a, &left) &&
        datum_to_decimal(b, &right))
        return decimal_compare(left, right) == 0;
    if (datum_is_number(a)) return datum_compare_numbers(a, b) == 0;
    return a.type == TYPE_BOOL ? a.truth == b.truth : bytes_equal(datum_content(a), datum_content(b));
}

bool is_same_leaf(const Term *a, const Term *b) {
    if (is_variable(a)) return is_variable(b) && a->variable == b->variable;
    return a->kind == TERM_CONSTANT && b->kind == TERM_CONSTANT && is_same_constant(a->constant, b->constant);
}

static bool map_variable(Matcher *matcher, uint32_t variable, const Term *image) {
    if (matcher->images[variable] != NULL) return is_same_leaf(matcher->images[variable], image);
    if (!is_variable(image) && (matcher->exact || image->kind != TERM_CONSTANT)) return false;
    for (size_t i = 0; matcher->exact && i < matcher->mapped; i++)
        if (is_same_leaf(matcher->images[matcher->trail[i]], image)) return false;
    matcher->images[variable] = image;
    matcher->trail[matcher->mapped++] = (uint16_t)variable;
    return true;
}

static bool match_term(Matcher *matcher, const Term *wide, const Term *narrow) {
    if (is_variable(wide)) return map_variable(matcher, wide->variable, narrow);
    if (wide->kind != narrow->kind || wide->operand_count != narrow->operand_count) return false;
    if (wide->kind == TERM_CONSTANT) return is_same_constant(wide->constant, narrow->constant);
    if (wide->kind == TERM_ARITHMETIC && wide->arithmetic != narrow->arithmetic) return false;
    if (wide->kind == TERM_CALL && wide->function != narrow->function) return false;
    if (wide->kind == TERM_TEST && wide->comparison != narrow->comparison) return false;
    for (uint32_t i = 0; i < wide->operand_count; i++)
        if (!match_term(matcher, &wide->operands[i], &narrow->operands[i])) return false;
    return true;
}

/* Under a negation, `_` excludes more rows than any term does. */
static bool match_atom(Matcher *matcher, const Atom *wide, const Atom *narrow, bool negated) {
    if (wide->term_count != narrow->term_count || strcmp(wide->relation, narrow->relation) != 0) return false;
    for (uint32_t i = 0; i < wide->term_count; i++) {
        bool wide_is_open = negated && wide->terms[i].kind == TERM_WILDCARD;
        bool narrow_is_open = negated && narrow->terms[i].kind == TERM_WILDCARD;
        if (narrow_is_open && (wide_is_open || !matcher->exact)) continue;
        if (wide_is_open || narrow_is_open || !match_term(matcher, &wide->terms[i], &narrow->terms[i]))
            return false;
    }
    return true;
}

/* A comparison as the outcomes that pass it. */
enum { BELOW = 1, SAME = 2, ABOVE = 4 };

typedef struct {
    const Term *left, *right;
    unsigned passes;
} Test;

static Test test_of(const Literal *literal, bool mirrored) {
    static const unsigned PASSES[] = {SAME, BELOW | ABOVE, BELOW, BELOW | SAME, ABOVE, ABOVE | SAME};
    unsigned passes = PASSES[literal->comparison];
    if (!mirrored) return (Test){literal->left, literal->right, passes};
    return (Test){literal->right, literal->left,
                  (passes & SAME) | (passes & BELOW) << 2 | (passes & ABOVE) >> 2};
}

static bool implies_in_order(Test narrow, Test wide, int order) {
    unsigned side = order < 0 ? BELOW : ABOVE;
    unsigned outcomes = (narrow.passes & ~(side | SAME)) != 0 ? BELOW | SAME | ABOVE : side;
    return ((order == 0 ? narrow.passes : outcomes) & ~wide.passes) == 0;
}

/* Whether `X narrow.passes narrow.right` implies `X wide.passes wide.right`, for two constants. A number
 * counts by its written digits beside a decimal, so it must hold for those as well. */
static bool bound_implies(Test narrow, Test wide) {
    if (narrow.right->kind != TERM_CONSTANT || wide.right->kind != TERM_CONSTANT) return false;
    Datum a = narrow.right->constant;
    Datum b = wide.right->constant;
    bool are_strings = a.type == TYPE_STRING && b.type == TYPE_STRING;
    if (narrow.passes == (BELOW | ABOVE) || !(are_strings || (datum_is_number(a) && datum_is_number(b))))
        return false;
    Decimal exact_a, exact_b;
    if (!are_strings && datum_to_decimal(a, &exact_a) && datum_to_decimal(b, &exact_b) &&
        !implies_in_order(narrow, wide, decimal_compare(exact_a, exact_b)))
        return false;
    return implies_in_order(narrow, wide,
                            are_strings ? bytes_compare(a.text, b.text) : datum_compare_numbers(a, b));
}

static bool is_modest(int64_t offset) { return offset < INT64_C(1) << 50 && offset > -(INT64_C(1) << 50); }

/* Takes an int that is added or subtracted off the term, and returns what that adds. */
static int64_t take_offset(const Term **term) {
    const Term *sum = *term;
    if (sum->kind != TERM_ARITHMETIC ||
        (sum->arithmetic != ARITHMETIC_ADD && sum->arithmetic != ARITHMETIC_SUBTRACT) ||
        !term_is_constant(&sum->operands[1], TYPE_INT) || !is_modest(sum->operands[1].constant.integer))
        return 0;
    *term = &sum->operands[0];
    return sum->operands[1].constant.integer * (sum->arithmetic == ARITHMETIC_ADD ? 1 : -1);
}

/* As Due + 60 < Now implies Due < Now. Each side is judged alone, so that rounding cannot matter. */
static bool offsets_imply(Test *narrow, Test *wide) {
    Test tight = *narrow, loose = *wide;
    int64_t left = take_offset(&tight.left) - take_offset(&loose.left);
    int64_t right = take_offset(&tight.right) - take_offset(&loose.right);
    if ((tight.passes & ~(unsigned)SAME) != BELOW || (tight.passes & ~loose.passes) != 0 ||
        (loose.passes & ABOVE) != 0 || left < 0 || right > 0 || left == right)
        return false;
    *narrow = tight;
    *wide = loose;
    return true;
}

static bool match_test(Matcher *matcher, Test wide, Test narrow) {
    if (!matcher->exact && offsets_imply(&narrow, &wide))
        return match_term(matcher, wide.left, narrow.left) && match_term(matcher, wide.right, narrow.right);
    if (!match_term(matcher, wide.left, narrow.left)) return false;
    if (!matcher->exact && bound_implies(narrow, wide)) return true;
    bool implies = matcher->exact ? narrow.passes == wide.passes : (narrow.passes & ~wide.passes) == 0;
    return implies && match_term(matcher, wide.right, narrow.right);
}

/* `way` picks which side of each comparison is taken as its left. */
static bool match_literal(Matcher *matcher, const Literal *wide, const Literal *narrow, unsigned way) {
    if (wide->kind != narrow->kind || wide->in_value_order != narrow->in_value_order) return false;
    if (wide->kind == LITERAL_COMPARISON)
        return match_test(matcher, test_of(wide, way & 1), test_of(narrow, way & 2));
    if (wide->left != NULL) return match_term(matcher, wide->left, narrow->left);
    return match_atom(matcher, &wide->atom, &narrow->atom, wide->kind == LITERAL_NEGATION);
}

/* As Age >= 5 does where the narrow clause has 30 in the place of Age. */
static bool holds_of_constant(const Matcher *matcher, const Literal *literal) {
    if (literal->kind != LITERAL_COMPARISON || literal->in_value_order) return false;
    Test test = test_of(literal, literal->left->kind == TERM_CONSTANT);
    const Term *image = is_variable(test.left) ? matcher->images[test.left->variable] : NULL;
    return image != NULL && bound_implies((Test){.right = image, .passes = SAME}, test);
}

/* The body is gone through twice, first for its atoms, since those map most variables. */
static bool match_from(Matcher *matcher, uint32_t position) {
    uint32_t count = matcher->wide->body_count;
    while (count > 0 && position < 2 * count &&
           (matcher->wide->body[position % count].kind == LITERAL_ATOM) != (position < count))
        position++;
    if (count == 0 || position == 2 * count) return true;
    const Literal *literal = &matcher->wide->body[position % count];
    if (holds_of_constant(matcher, literal)) return match_from(matcher, position + 1);
    unsigned ways = literal->kind == LITERAL_COMPARISON ? 4 : 1;
    size_t mapped = matcher->mapped;
    for (uint32_t i = 0; i < matcher->narrow->body_count * ways && matcher->steps++ < STEPS_MAX; i++) {
        if (match_literal(matcher, literal, &matcher->narrow->body[i / ways], i % ways) &&
            match_from(matcher, position + 1))
            return true;
        while (matcher->mapped > mapped) matcher->images[matcher->trail[--matcher->mapped]] = NULL;
    }
    return false;
}

/* Zeroing all of it would cost more than most matches do. */
static void matcher_begin(Matcher *matcher, const Statement *wide, const Statement *narrow, bool exact) {
    matcher->wide = wide;
    matcher->narrow = narrow;
    matcher->exact = exact;
    matcher->steps = 0;
    matcher->mapped = 0;
    for (uint32_t i = 0; i < wide->variable_count; i++) matcher->images[i] = NULL;
}

static bool match_clause(const Statement *wide, const Statement *narrow, bool exact, uint32_t *steps) {
    if ((rule_aggregate(wide) != NULL || rule_aggregate(narrow) != NULL) && !aggregates_match(wide, narrow))
        return false;
    if (*steps >= STEPS_MAX) return false;
    Matcher matcher;
    matcher_begin(&matcher, wide, narrow, exact);
    matcher.steps = *steps + 1;
    bool matches = match_atom(&matcher, &wide->head, &narrow->head, false) && match_from(&matcher, 0);
    *steps = matcher.steps;
    return matches;
}

/* Whether each alternative of `narrow` has one of `wide` that matches it. A tightened clause mostly keeps
 * their order, so each search starts where the last one ended. */
static bool match_alternatives(const Statement *wide, const Statement *narrow, bool exact) {
    const Statement *others = wide->alternative_count > 0 ? wide->alternatives : wide;
    uint32_t count = wide->alternative_count > 0 ? wide->alternative_count : 1, at = 0;
    EACH_ALTERNATIVE(part, narrow) {
        uint32_t steps = 0, tried = 0;
        for (; tried < count && !match_clause(&others[at], part, exact, &steps); tried++)
            at = (at + 1) % count;
        if (tried == count) return false;
    }
    return true;
}

bool clause_subsumes(const Statement *wide, const Statement *narrow) {
    return match_alternatives(wide, narrow, false);
}

static bool are_written_alike(const Statement *a, const Statement *b) {
    Matcher matcher;
    matcher_begin(&matcher, a, b, true);
    bool alike = a->body_count == b->body_count && match_atom(&matcher, &a->head, &b->head, false);
    for (uint32_t i = 0; alike && i < a->body_count; i++) {
        const Literal *x = &a->body[i], *y = &b->body[i];
        alike = x->opens == y->opens && x->closes == y->closes && x->follows_or == y->follows_or &&
                x->is_optional == y->is_optional && match_literal(&matcher, x, y, 0);
    }
    return alike && (rule_aggregate(a) == NULL ? rule_aggregate(b) == NULL : aggregates_match(a, b));
}

/* The search may give up on many alternatives, and a clause must still equal itself. */
bool clauses_are_equivalent(const Statement *a, const Statement *b) {
    if (a->alternative_count > 0 && are_written_alike(a, b)) return true;
    return match_alternatives(a, b, true) && match_alternatives(b, a, true);
}
