#include "db/habits.h"

#include "lang/unparse.h"

enum { DEAR_STEPS = 2000, DEAR_USES_TO_WARM = 3, IDLE_US = 120000000 };

static int64_t now_us(const Habits *habits) { return habits->memory->env->monotonic_us(habits->memory->env); }

void habits_init(Habits *habits, Memory *memory) {
    habits->memory = memory;
    pthread_mutex_init(&habits->lock, NULL);
}

void habits_free(Habits *habits) {
    for (size_t i = 0; i < HABITS_MAX; i++) program_free(habits->slots[i].query);
    pthread_mutex_destroy(&habits->lock);
}

static uint64_t mix(uint64_t hash, uint64_t part) { return (hash ^ part) * 0x100000001B3U; }

static uint64_t mix_term(uint64_t hash, const Term *term) {
    if (term == NULL) return hash;
    hash = mix(hash, term->kind == TERM_VARIABLE ? (uint64_t)term->variable << 8 : term->kind);
    for (uint32_t i = 0; i < term->operand_count; i++) hash = mix_term(hash, &term->operands[i]);
    return hash;
}

/* Two bodies that collide only share a slot. */
static uint64_t form_of(const Statement *statement) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (const Literal *literal = statement->body; literal < statement->body + statement->body_count;
         literal++) {
        hash = mix_term(mix_term(mix(hash, literal->kind), literal->left), literal->right);
        for (const char *name = literal->atom.relation; name != NULL && *name != '\0'; name++)
            hash = mix(hash, (unsigned char)*name);
        for (uint32_t i = 0; i < literal->atom.term_count; i++)
            hash = mix_term(hash, &literal->atom.terms[i]);
    }
    return hash | 1;
}

static Habit *find(Habits *habits, uint64_t form) {
    for (size_t i = 0; i < HABITS_MAX; i++)
        if (atomic_load_explicit(&habits->slots[i].form, memory_order_relaxed) == form)
            return &habits->slots[i];
    return NULL;
}

/* The body as a query, or NULL. */
static Program *query_of(Memory *memory, const Statement *statement) {
    const Literal *end = statement->body + statement->body_count;
    const Literal *first = statement->body;
    while (first < end && first->kind != LITERAL_ATOM) first++;
    if (first == end) return NULL;
    Buffer text = buffer_make(memory);
    buffer_byte(&text, '?');
    unparse_literal(&text, statement, first);
    for (const Literal *literal = statement->body; literal < end; literal++) {
        if (literal == first) continue;
        buffer_text(&text, ", ");
        unparse_literal(&text, statement, literal);
    }
    Program *query = NULL;
    if (!text.failed && program_parse(memory, buffer_bytes(&text), NULL, &query) == ENTAIL_OK &&
        (query->error_count > 0 || query->statements[0].refusal != NULL)) {
        program_free(query);
        query = NULL;
    }
    buffer_free(&text);
    return query;
}

/* A free slot, or else that of the stalest body that has not become a habit. The lock is held. */
static Habit *take_slot(Habits *habits, uint64_t form) {
    Habit *habit = find(habits, 0);
    bool full = habit == NULL;
    habits->count += !full;
    for (Habit *other = habits->slots; full && other < habits->slots + HABITS_MAX; other++)
        if (other->dear_uses < DEAR_USES_TO_WARM &&
            (habit == NULL || other->last_used_us < habit->last_used_us))
            habit = other;
    if (habit == NULL) return NULL;
    habit->form = form;
    habit->dear_uses = 0;
    return habit;
}

void habits_note(Habits *habits, const Statement *statement, uint64_t steps) {
    ASSERT(habits != NULL);
    if (steps < DEAR_STEPS && atomic_load_explicit(&habits->count, memory_order_relaxed) == 0) return;
    uint64_t form = form_of(statement);
    Habit *habit = find(habits, form);
    if (habit != NULL) atomic_store_explicit(&habit->last_used_us, now_us(habits), memory_order_relaxed);
    if (steps < DEAR_STEPS) return;
    pthread_mutex_lock(&habits->lock);
    habit = find(habits, form);
    if (habit == NULL) habit = take_slot(habits, form);
    if (habit != NULL) habit->last_used_us = now_us(habits);
    if (habit != NULL && habit->dear_uses < DEAR_USES_TO_WARM && ++habit->dear_uses == DEAR_USES_TO_WARM) {
        habit->query = query_of(habits->memory, statement);
        habits->has_news = true;
    }
    pthread_mutex_unlock(&habits->lock);
}

static bool is_idle(const Habit *habit, int64_t now) {
    return habit->form != 0 && now - habit->last_used_us > IDLE_US;
}

bool habits_are_due(Habits *habits) {
    if (habits->count == 0) return false;
    int64_t now = now_us(habits);
    bool due = habits->has_news;
    for (size_t i = 0; i < HABITS_MAX && !due; i++) due = is_idle(&habits->slots[i], now);
    return due;
}

void habits_update(Habits *habits, Views *views, Rulebook rulebook, bool give_up) {
    if (habits->count == 0) return;
    int64_t now = now_us(habits);
    habits->has_news = false;
    for (Habit *habit = habits->slots; habit < habits->slots + HABITS_MAX; habit++) {
        if (habit->form == 0) continue;
        pthread_mutex_lock(&habits->lock);
        Program *query = habit->query;
        habit->query = NULL;
        bool ends = give_up || is_idle(habit, now);
        if (ends) {
            habit->form = 0;
            habits->count--;
        }
        pthread_mutex_unlock(&habits->lock);
        if (query != NULL && !ends) habit->view = views_keep_warm(views, &query->statements[0], rulebook);
        program_free(query);
        /* One that could not be kept stays in its slot, and so is not tried again while it is in use. */
        if (habit->view != NULL && (ends || view_has_failed(habit->view))) {
            views_let_cool(habit->view);
            habit->view = NULL;
        }
    }
}
