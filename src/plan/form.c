#include "plan/form.h"

#include "plan/passes.h"

/* The words are hashed a block at a time, each block starting with the hash so far. */
typedef struct {
    uint64_t seed;
    Form *form;
    uint64_t words[128];
    size_t count;
    bool fits;
} Walk;

static void put(Walk *walk, uint64_t word) {
    if (walk->count == COUNT_OF(walk->words)) {
        Key key = key_of_bytes(walk->seed, walk->words, sizeof walk->words);
        memcpy(walk->words, &key, sizeof key);
        walk->count = sizeof key / sizeof word;
    }
    walk->words[walk->count++] = word;
}

static void put_constant(Walk *walk, const Term *term) {
    Form *form = walk->form;
    put(walk,
        (uint64_t)term->constant.type << 1 | (term->constant.type == TYPE_BOOL ? term->constant.truth : constant_has_twin(term)));
    if (term->constant.type == TYPE_NULL || term->constant.type == TYPE_BOOL) return;
    walk->fits &= form->count + constant_has_twin(term) < FORM_CONSTANTS_MAX;
    if (!walk->fits) return;
    form->constants[form->count++] = term;
    if (!constant_has_twin(term)) return;
    form->twins |= UINT64_C(1) << form->count;
    form->constants[form->count++] = term;
}

static Datum constant_of(const Form *form, uint32_t nth) {
    Datum constant = form->constants[nth]->constant;
    return (form->twins >> nth & 1) != 0 ? column_convert(COLUMN_DECIMAL, constant) : constant;
}

static void put_aggregate(Walk *walk, const Aggregate *aggregate) {
    put(walk, (uint64_t)aggregate->k << 32 | aggregate->score << 16 | aggregate->kind << 8 | aggregate->descending);
    put(walk, value_of_float(aggregate->bound));
}

static void put_term(Walk *walk, const Term *term) {
    put(walk, (uint64_t)term->kind << 40 | (uint64_t)term->sort << 32 | term->operand_count);
    switch (term->kind) {
    case TERM_CONSTANT: put_constant(walk, term); break;
    case TERM_VARIABLE:
    case TERM_WILDCARD: put(walk, term->variable); break;
    case TERM_ARITHMETIC: put(walk, term->arithmetic); break;
    case TERM_CALL: put(walk, term->function); break;
    case TERM_TEST: put(walk, term->comparison); break;
    case TERM_ITEMS: put(walk, term->item_types); break;
    case TERM_AGGREGATE: put_aggregate(walk, &term->aggregate); break;
    default: break;
    }
    for (uint32_t i = 0; i < term->operand_count; i++) put_term(walk, &term->operands[i]);
}

static inline void put_name(Walk *walk, const char *name, uint32_t detail) {
    size_t length = strlen(name);
    put(walk, (uint64_t)length << 32 | detail);
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t letters = 0;
        memcpy(&letters, name + at, length - at < sizeof letters ? length - at : sizeof letters);
        put(walk, letters);
    }
}

static void put_heading(Walk *walk, const Atom *atom) {
    put(walk, atom->heading->alterations);
    for (uint32_t i = 0; i < atom->heading->count; i++) put_name(walk, atom->heading->origins[i], 0);
    for (uint32_t i = 0; i < atom->named_count; i++) put(walk, atom->named[i].position);
}

static void put_atom(Walk *walk, const Atom *atom) {
    put_name(walk, atom->relation, (uint32_t)(atom->heading != NULL) << 24 | atom->named_count << 12 | atom->term_count);
    if (atom->heading != NULL) put_heading(walk, atom);
    walk->fits &= strcmp(atom->relation, SEARCH_PREDICATE) != 0;
    for (uint32_t i = 0; i < atom->term_count; i++) put_term(walk, &atom->terms[i]);
}

bool form_of(uint64_t seed, const Statement *statement, Form *out) {
    Walk walk;
    walk.seed = seed;
    walk.form = out;
    walk.count = out->twins = out->count = 0;
    walk.fits = true;
    put(&walk,
        (uint64_t)statement->has_head << 56 | (uint64_t)statement->kind << 48 | (uint64_t)statement->target_count << 24 | statement->body_count);
    if (statement->head.relation != NULL) put_atom(&walk, &statement->head);
    for (uint32_t i = 0; i < statement->target_count; i++) put_atom(&walk, &statement->targets[i].atom);
    EACH_LITERAL(literal, statement) {
        put(&walk, (uint64_t)literal->opens << 48 | (uint64_t)literal->closes << 32 | literal->follows_or << 25 |
                       literal->is_optional << 24 | literal->kind << 16 | literal->comparison << 8 | literal->binds);
        if (literal->kind == LITERAL_ATOM || literal->kind == LITERAL_NEGATION)
            put_atom(&walk, &literal->atom);
        if (literal->left != NULL) put_term(&walk, literal->left);
        if (literal->right != NULL) put_term(&walk, literal->right);
    }
    out->key = key_of_bytes(seed, walk.words, walk.count * sizeof *walk.words);
    return walk.fits;
}

Status form_values(const Form *form, Interner *interner, Value *out) {
    for (uint32_t i = 0; i < form->count; i++)
        TRY(intern(interner, constant_of(form, i), &out[i], NULL));
    return ENTAIL_OK;
}

/* The seed is no secret. Whoever could make two clauses collide may write any rule anyway. */
Status clause_form(Arena *arena, const Statement *clause, const ClauseForm **out) {
    Form form;
    *out = NULL;
    bool is_simple = clause->alternative_count == 0 && rule_aggregate(clause) == NULL;
    EACH_LITERAL(literal, clause) is_simple &= !literal_is_membership(literal);
    if (!is_simple || !form_of(0, clause, &form)) return ENTAIL_OK;
    ClauseForm *kept = arena_array(arena, 1, sizeof(ClauseForm) + form.count * sizeof(Datum));
    TRY_ALLOC(kept);
    kept->key = form.key;
    for (; kept->count < form.count; kept->count++)
        kept->constants[kept->count] = constant_of(&form, kept->count);
    *out = kept;
    return ENTAIL_OK;
}
