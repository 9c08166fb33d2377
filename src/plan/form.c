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
        (uint64_t)term->constant.type << 1 | (term->constant.type == TYPE_BOOL && term->constant.truth));
    if (term->constant.type == TYPE_NULL || term->constant.type == TYPE_BOOL) return;
    walk->fits &= form->count < FORM_CONSTANTS_MAX;
    if (walk->fits) form->constants[form->count++] = term;
}

static void put_term(Walk *walk, const Term *term) {
    put(walk, (uint64_t)term->kind << 40 | (uint64_t)term->sort << 32 | term->operand_count);
    switch (term->kind) {
    case TERM_CONSTANT: put_constant(walk, term); break;
    case TERM_VARIABLE:
    case TERM_WILDCARD: put(walk, term->variable); break;
    case TERM_ARITHMETIC: put(walk, term->arithmetic); break;
    case TERM_CALL: put(walk, term->function); break;
    case TERM_NEGATE: break;
    case TERM_AGGREGATE: walk->fits = false; break;
    }
    for (uint32_t i = 0; i < term->operand_count; i++) put_term(walk, &term->operands[i]);
}

static void put_atom(Walk *walk, const Atom *atom) {
    size_t length = strlen(atom->relation);
    put(walk, (uint64_t)length << 32 | atom->term_count);
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t letters = 0;
        memcpy(&letters, atom->relation + at, length - at < sizeof letters ? length - at : sizeof letters);
        put(walk, letters);
    }
    walk->fits &= strcmp(atom->relation, SEARCH_PREDICATE) != 0;
    for (uint32_t i = 0; i < atom->term_count; i++) put_term(walk, &atom->terms[i]);
}

bool form_of(uint64_t seed, const Statement *statement, Form *out) {
    Walk walk;
    walk.seed = seed;
    walk.form = out;
    walk.count = out->count = 0;
    walk.fits = true;
    put(&walk,
        (uint64_t)statement->kind << 48 | (uint64_t)statement->target_count << 24 | statement->body_count);
    if (statement->head.relation != NULL) put_atom(&walk, &statement->head);
    for (uint32_t i = 0; i < statement->target_count; i++) put_atom(&walk, &statement->targets[i].atom);
    EACH_LITERAL(literal, statement) {
        put(&walk, (uint64_t)literal->kind << 16 | (uint64_t)literal->comparison << 8 | literal->binds);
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
        TRY(intern(interner, form->constants[i]->constant, &out[i], NULL));
    return ENTAIL_OK;
}

/* The seed is no secret. Whoever could make two clauses collide may write any rule anyway. */
Status clause_form(Arena *arena, const Statement *clause, const ClauseForm **out) {
    Form form;
    *out = NULL;
    if (!form_of(0, clause, &form)) return ENTAIL_OK;
    ClauseForm *kept = arena_array(arena, 1, sizeof(ClauseForm) + form.count * sizeof(Datum));
    TRY_ALLOC(kept);
    kept->key = form.key;
    for (; kept->count < form.count; kept->count++)
        kept->constants[kept->count] = form.constants[kept->count]->constant;
    *out = kept;
    return ENTAIL_OK;
}
