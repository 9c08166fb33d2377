/* Looks for a substitution of one clause's variables under which the other clause implies all of its body. */
#include "model/cover.h"

typedef struct {
    Region *region;
    const Statement *wide, *narrow;
    bool renames; /* Only other names may be substituted, and tests may not be looser. */
    const Term **images;
} Trial;

bool heads_aggregate_alike(const Statement *a, const Statement *b) {
    bool alike = a->head.term_count == b->head.term_count;
    for (uint32_t i = 0; alike && i < a->head.term_count; i++) {
        const Term *x = &a->head.terms[i], *y = &b->head.terms[i];
        if (x->kind != TERM_AGGREGATE && y->kind != TERM_AGGREGATE) continue;
        const Aggregate *p = &x->aggregate, *q = &y->aggregate;
        alike = x->kind == y->kind && x->operand_count == y->operand_count && p->kind == q->kind &&
                p->k == q->k && p->bound == q->bound && p->score == q->score &&
                p->descending == q->descending;
    }
    return alike;
}

static bool is_same_image(const Term *a, const Term *b) {
    if (is_variable(a) || is_variable(b))
        return is_variable(a) && is_variable(b) && a->variable == b->variable;
    return a->kind == TERM_CONSTANT && b->kind == TERM_CONSTANT &&
           cell_identical(cell_of(a->constant), cell_of(b->constant));
}

static bool becomes(const Trial *trial, const Term *wide, const Term *narrow) {
    if (wide->kind == TERM_CONSTANT) return is_same_image(wide, narrow);
    if (is_variable(wide)) {
        if (trial->images[wide->variable] != NULL)
            return is_same_image(trial->images[wide->variable], narrow);
        for (uint32_t i = 0; trial->renames && i < trial->wide->variable_count; i++)
            if (trial->images[i] != NULL && is_same_image(trial->images[i], narrow)) return false;
        trial->images[wide->variable] = narrow;
        return is_variable(narrow) || (narrow->kind == TERM_CONSTANT && !trial->renames);
    }
    bool same = wide->kind == narrow->kind && wide->operand_count == narrow->operand_count &&
                (wide->kind != TERM_ARITHMETIC || wide->arithmetic == narrow->arithmetic) &&
                (wide->kind != TERM_TEST || wide->comparison == narrow->comparison) &&
                (wide->kind != TERM_CALL || wide->function == narrow->function);
    for (uint32_t i = 0; same && i < wide->operand_count; i++)
        same = becomes(trial, &wide->operands[i], &narrow->operands[i]);
    return same;
}

static bool atom_follows(const Trial *trial, const Atom *wide, const Atom *narrow, bool negated) {
    bool follows = strcmp(wide->relation, narrow->relation) == 0 && wide->term_count == narrow->term_count;
    for (uint32_t i = 0; follows && i < wide->term_count; i++) {
        const Term *x = &wide->terms[i], *y = &narrow->terms[i];
        if (negated && y->kind == TERM_WILDCARD)
            follows = x->kind == TERM_WILDCARD || !trial->renames;
        else
            follows = !(negated && x->kind == TERM_WILDCARD) && becomes(trial, x, y);
    }
    return follows;
}

typedef struct {
    const Term *subject, *bound;
    Comparison comparison;
    int sign; /* -1 if the subject is written on the right. */
} Test;

static Test test_on(const Literal *literal, bool right) {
    return right ? (Test){literal->right, literal->left, literal->comparison, -1}
                 : (Test){literal->left, literal->right, literal->comparison, 1};
}

static bool passes(Test test, int subject, int bound) {
    return cell_test(cell_int(test.sign * (int64_t)(subject - bound)), test.comparison, cell_int(0),
                     WITH_LITERAL);
}

/* With the wide test's bound at 0, and the narrow one's at `place`: -2, 0 or 2. */
static bool implies_at(Test narrow, int place, Test wide) {
    for (int subject = -3; subject <= 3; subject++)
        if (passes(narrow, subject, place) && !passes(wide, subject, 0)) return false;
    return true;
}

static bool is_tighter_with(Test narrow, Test wide, Cell a, Cell b) {
    bool at_most = cell_test(a, COMPARE_LESS_EQUAL, b, WITH_LITERAL);
    bool at_least = cell_test(a, COMPARE_GREATER_EQUAL, b, WITH_LITERAL);
    return (at_most || at_least) && implies_at(narrow, 2 * (at_least - at_most), wide);
}

/* Whether the subject is a decimal or not. */
static bool bound_is_tighter(Test narrow, Test wide) {
    if (narrow.bound->kind != TERM_CONSTANT || wide.bound->kind != TERM_CONSTANT ||
        narrow.comparison == COMPARE_NOT_EQUAL)
        return false;
    Datum a = narrow.bound->constant, b = wide.bound->constant;
    return is_tighter_with(narrow, wide, cell_of(a), cell_of(b)) &&
           is_tighter_with(narrow, wide, cell_of_digits(a), cell_of_digits(b));
}

typedef struct {
    const Term *base;
    int64_t offset;
} Sum;

static Sum sum_of(const Term *term) {
    bool adds = term->kind == TERM_ARITHMETIC && term->arithmetic == ARITHMETIC_ADD;
    bool subtracts = term->kind == TERM_ARITHMETIC && term->arithmetic == ARITHMETIC_SUBTRACT;
    if (!(adds || subtracts) || !term_is_constant(&term->operands[1], TYPE_INT)) return (Sum){term, 0};
    int64_t amount = term->operands[1].constant.integer;
    if (amount >= INT64_C(1) << 50 || amount <= -(INT64_C(1) << 50)) return (Sum){term, 0};
    return (Sum){term->operands, adds ? amount : -amount};
}

static bool says_less(Test test) { return passes(test, -1, 0) && !passes(test, 1, 0); }

static bool test_follows(const Trial *trial, Test wide, Test narrow) {
    Sum low = sum_of(narrow.subject), high = sum_of(narrow.bound);
    Sum wide_low = sum_of(wide.subject), wide_high = sum_of(wide.bound);
    if (!trial->renames && says_less(narrow) && says_less(wide) && implies_at(narrow, 0, wide) &&
        low.offset >= wide_low.offset && high.offset <= wide_high.offset &&
        (low.offset != wide_low.offset || high.offset != wide_high.offset))
        return becomes(trial, wide_low.base, low.base) && becomes(trial, wide_high.base, high.base);
    if (!becomes(trial, wide.subject, narrow.subject)) return false;
    if (!trial->renames && bound_is_tighter(narrow, wide)) return true;
    return implies_at(narrow, 0, wide) && (!trial->renames || implies_at(wide, 0, narrow)) &&
           becomes(trial, wide.bound, narrow.bound);
}

static bool holds_by_itself(const Trial *trial, const Literal *literal) {
    if (literal->kind != LITERAL_COMPARISON) return false;
    Test test = test_on(literal, literal->left->kind == TERM_CONSTANT);
    const Term *image = is_variable(test.subject) ? trial->images[test.subject->variable] : NULL;
    return image != NULL && bound_is_tighter((Test){NULL, image, COMPARE_EQUAL, 1}, test);
}

/* The positive atoms on a first pass, and the rest on a second. */
static bool body_follows(const Trial *trial, uint32_t at) {
    uint32_t count = trial->wide->body_count;
    if (at >= 2 * count) return true;
    const Literal *wide = &trial->wide->body[at < count ? at : at - count];
    if ((wide->kind == LITERAL_ATOM) == (at >= count) || holds_by_itself(trial, wide))
        return body_follows(trial, at + 1);
    size_t size = trial->wide->variable_count * sizeof(const Term *);
    unsigned ways = wide->kind == LITERAL_COMPARISON ? 4 : 1;
    for (uint32_t i = 0; i < trial->narrow->body_count * ways; i++) {
        const Literal *narrow = &trial->narrow->body[i / ways];
        if (narrow->kind != wide->kind || narrow->is_optional > wide->is_optional ||
            (trial->renames && narrow->is_optional != wide->is_optional))
            continue;
        Trial next = *trial;
        next.images = (const Term **)region_copy(trial->region, (const void *)trial->images, size, size);
        bool follows = is_relational(wide)
                           ? atom_follows(&next, &wide->atom, &narrow->atom, wide->kind == LITERAL_NEGATION)
                       : ways == 1 ? becomes(&next, wide->left, narrow->left)
                                   : test_follows(&next, test_on(wide, i & 1), test_on(narrow, i & 2));
        if (follows && body_follows(&next, at + 1)) return true;
    }
    return false;
}

static bool covers(Region *region, const Statement *wide, const Statement *narrow, bool renames) {
    Trial trial = {region, wide, narrow, renames, NEW(region, const Term *, wide->variable_count)};
    return heads_aggregate_alike(wide, narrow) && atom_follows(&trial, &wide->head, &narrow->head, false) &&
           body_follows(&trial, 0);
}

/* Each branch of the narrow clause needs one of the wide clause that covers it. */
static bool covers_all(Region *region, const Body *wide, const Body *narrow, bool renames) {
    EACH_BRANCH(part, narrow) {
        bool is_covered = false;
        EACH_BRANCH(other, wide)
        is_covered = is_covered || covers(region, other->statement, part->statement, renames);
        if (!is_covered) return false;
    }
    return true;
}

bool rules_are_same(Region *region, const Body *a, const Body *b) {
    return a->statement->body_count == b->statement->body_count && covers_all(region, a, b, true) &&
           covers_all(region, b, a, true);
}

bool rule_is_tightened(Region *region, const Body *wide, const Body *narrow) {
    return covers_all(region, wide, narrow, false) && !rules_are_same(region, wide, narrow);
}
