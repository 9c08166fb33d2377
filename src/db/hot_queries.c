#include "db/hot_queries.h"

enum { EXPENSIVE_STEPS = 2000, FIRST_USES_TO_WARM = 3, USES_TO_WARM_MAX = 200, IDLE_US = 120000000 };

static int64_t now_us(const HotQueries *cache) {
    return cache->memory->env->monotonic_us(cache->memory->env);
}

void hot_queries_init(HotQueries *cache, Memory *memory, const TableBudget *budget) {
    cache->memory = memory;
    cache->budget = budget;
    pthread_mutex_init(&cache->lock, NULL);
}

void hot_queries_free(HotQueries *cache) {
    for (size_t i = 0; i < HOT_QUERIES_MAX; i++) program_free(cache->slots[i].query);
    pthread_mutex_destroy(&cache->lock);
}

#define HASH_SEED 0xCBF29CE484222325U

static uint64_t mix(uint64_t hash, uint64_t part) { return (hash ^ part) * 0x100000001B3U; }

static uint64_t mix_name(uint64_t hash, const char *name) {
    for (; name != NULL && *name != '\0'; name++) hash = mix(hash, (unsigned char)*name);
    return hash;
}

static uint64_t mix_term(uint64_t hash, const Term *term) {
    if (term == NULL) return hash;
    hash = mix(hash, term->kind == TERM_VARIABLE ? (uint64_t)term->variable << 8 : term->kind);
    for (uint32_t i = 0; i < term->operand_count; i++) hash = mix_term(hash, &term->operands[i]);
    return hash;
}

/* Two bodies that collide only share a slot. */
static uint64_t hash_body(const Statement *statement) {
    uint64_t hash = HASH_SEED;
    for (uint32_t i = 0; statement->has_head && i < statement->head.term_count; i++)
        hash = mix_term(hash, &statement->head.terms[i]);
    EACH_LITERAL(literal, statement) {
        hash = mix_term(mix_term(mix(hash, literal->kind), literal->left), literal->right);
        hash = mix_name(hash, literal->atom.relation);
        for (uint32_t i = 0; i < literal->atom.term_count; i++)
            hash = mix_term(hash, &literal->atom.terms[i]);
    }
    return hash | 1;
}

static HotQuery *find(HotQueries *cache, uint64_t form) {
    for (size_t i = 0; i < HOT_QUERIES_MAX; i++)
        if (atomic_load_explicit(&cache->slots[i].form, memory_order_relaxed) == form)
            return &cache->slots[i];
    return NULL;
}

/* A query with no head starts with an atom that must hold. False if the body has none. */
static bool put_atom_first(Statement *query) {
    uint32_t depth = 0;
    for (uint32_t i = 0; i < query->body_count; depth -= query->body[i++].closes) {
        Literal literal = query->body[i];
        depth += literal.opens;
        if (depth > 0 || literal.kind != LITERAL_ATOM || literal.is_optional) continue;
        memmove(query->body + 1, query->body, i * sizeof literal);
        query->body[0] = literal;
        return true;
    }
    return false;
}

/* A copy of the body as a query without a limit, or NULL if it makes no valid query. */
static Program *query_of(Memory *memory, const Statement *statement) {
    Arena arena FREED_BY(arena_free) = arena_make(memory);
    Term holds = {TERM_CONSTANT, .constant = datum_bool(true)};
    Statement body = {STATEMENT_QUERY,
                      .head = statement->head,
                      .has_head = statement->has_head,
                      .body = arena_copy(&arena, statement->body, statement->body_count * sizeof(Literal)),
                      .body_count = statement->body_count,
                      .variables = statement->variables};
    if (body.body == NULL) return NULL;
    if (!body.has_head && !put_atom_first(&body)) {
        body.head = (Atom){ANSWER_RELATION, .terms = &holds, .term_count = 1};
        body.has_head = true;
    }
    Program *query = NULL;
    if (statement_copy(memory, &body, &query) != ENTAIL_OK) return NULL;
    if (query->error_count == 0 && query->count == 1 && query->statements[0].refusal == NULL) return query;
    program_free(query);
    return NULL;
}

/* A free slot, or else the least recently used one that is not yet maintained. The lock is held. */
static HotQuery *take_slot(HotQueries *cache, uint64_t form) {
    HotQuery *hot = find(cache, 0);
    bool full = hot == NULL;
    cache->count += !full;
    for (HotQuery *other = cache->slots; full && other < cache->slots + HOT_QUERIES_MAX; other++)
        if (other->expensive_uses < other->uses_to_warm &&
            (hot == NULL || other->last_used_us < hot->last_used_us))
            hot = other;
    if (hot == NULL) return NULL;
    hot->form = form;
    hot->expensive_uses = 0;
    hot->uses_to_warm = FIRST_USES_TO_WARM;
    return hot;
}

/* Notes a use of the form. If that makes it hot, it returns its slot with the lock held. */
static HotQuery *note_use(HotQueries *cache, uint64_t form, uint64_t steps) {
    HotQuery *hot = find(cache, form);
    if (hot != NULL) atomic_store_explicit(&hot->last_used_us, now_us(cache), memory_order_relaxed);
    if (hot != NULL) atomic_fetch_add_explicit(&hot->uses, 1, memory_order_relaxed);
    if (steps < EXPENSIVE_STEPS) return NULL;
    pthread_mutex_lock(&cache->lock);
    hot = find(cache, form);
    if (hot == NULL) hot = take_slot(cache, form);
    if (hot != NULL) hot->last_used_us = now_us(cache);
    if (hot != NULL && hot->expensive_uses < hot->uses_to_warm &&
        ++hot->expensive_uses == hot->uses_to_warm) {
        hot->steps = steps;
        hot->uses = 0;
        return hot;
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

static void hand_to_writer(HotQueries *cache, HotQuery *hot, Program *query, Order index) {
    hot->query = query;
    hot->index = index;
    cache->has_news = true;
    pthread_mutex_unlock(&cache->lock);
}

static bool is_worth_noting(HotQueries *cache, uint64_t steps) {
    return steps >= EXPENSIVE_STEPS || atomic_load_explicit(&cache->count, memory_order_relaxed) > 0;
}

void hot_queries_note(HotQueries *cache, const Statement *statement, uint64_t steps) {
    HotQuery *hot = is_worth_noting(cache, steps) ? note_use(cache, hash_body(statement), steps) : NULL;
    if (hot != NULL) hand_to_writer(cache, hot, query_of(cache->memory, statement), 0);
}

void hot_queries_note_index(void *hot_queries, const char *relation, uint32_t arity, Order order,
                            uint64_t steps) {
    HotQueries *cache = hot_queries;
    ASSERT(cache != NULL);
    if (!is_worth_noting(cache, steps) || arity > ARITY_MAX) return;
    HotQuery *hot =
        note_use(cache, mix(mix(mix_name(HASH_SEED, relation), arity), order ^ order >> 32) | 1, steps);
    if (hot == NULL) return;
    Term terms[ARITY_MAX];
    for (uint32_t i = 0; i < arity; i++) terms[i] = (Term){.kind = TERM_WILDCARD};
    Literal atom = {LITERAL_ATOM, .atom = {relation, .terms = terms, .term_count = arity}};
    hand_to_writer(cache, hot, query_of(cache->memory, &(Statement){.body = &atom, .body_count = 1}), order);
}

static bool is_idle(const HotQuery *hot, int64_t now) {
    return hot->form != 0 && now - hot->last_used_us > IDLE_US;
}

bool hot_queries_are_due(HotQueries *cache) {
    if (cache->count == 0) return false;
    int64_t now = now_us(cache);
    bool due = cache->has_news || (cache->keeps_views && cache->budget->wanting > 0);
    for (size_t i = 0; i < HOT_QUERIES_MAX && !due; i++) due = is_idle(&cache->slots[i], now);
    return due;
}

static void warm(HotQueries *cache, HotQuery *hot, Views *views, Rulebook rulebook) {
    pthread_mutex_lock(&cache->lock);
    Program *query = hot->query;
    hot->query = NULL;
    pthread_mutex_unlock(&cache->lock);
    if (query == NULL) return;
    /* One that cannot be kept stays in its slot, and so is not tried again while it is in use. */
    hot->view = views_keep_warm(views, &query->statements[0], hot->index, rulebook);
    if (hot->view != NULL) view_note_savings(hot->view, 0, hot->steps);
    program_free(query);
}

static void cool(HotQueries *cache, HotQuery *hot, bool forgets) {
    if (hot->view != NULL) views_let_cool(hot->view);
    hot->view = NULL;
    pthread_mutex_lock(&cache->lock);
    program_free(hot->query);
    hot->query = NULL;
    hot->expensive_uses = 0;
    if (hot->uses_to_warm < USES_TO_WARM_MAX) hot->uses_to_warm *= 2;
    if (forgets) hot->form = 0;
    cache->count -= forgets;
    pthread_mutex_unlock(&cache->lock);
}

void hot_queries_update(HotQueries *cache, Views *views, Rulebook rulebook, bool give_up) {
    if (cache->count == 0) return;
    int64_t now = now_us(cache);
    bool is_short = cache->budget->wanting > 0;
    bool has_news = !is_short && atomic_exchange(&cache->has_news, false);
    bool keeps_views = false;
    EACH(hot, cache->slots, HOT_QUERIES_MAX, HotQuery) {
        if (hot->form == 0) continue;
        if (hot->view != NULL && hot->uses > 0)
            view_note_savings(hot->view, atomic_exchange(&hot->uses, 0), hot->steps);
        if (give_up || is_idle(hot, now))
            cool(cache, hot, true);
        else if (hot->view != NULL && (is_short || !view_is_worth_keeping(hot->view)))
            cool(cache, hot, false);
        else if (has_news)
            warm(cache, hot, views, rulebook);
        keeps_views |= hot->view != NULL;
    }
    if (cache->keeps_views != keeps_views) cache->keeps_views = keeps_views;
}
