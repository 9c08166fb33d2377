/* Moves strata between the writer's circuit and a catch-up circuit. The receiver first links them, which can
 * fail harmlessly, and then takes over their trees, which cannot fail. Physical plans are not moved. */
#include <stdlib.h>

#include "eval/maintain/methods.h"

typedef bool Wanted(const void *context, const Stratum *stratum);

static void visit(Stratum *stratum, uint64_t mark, Wanted *wanted, const void *context, Stratum ***end) {
    if (stratum == NULL || stratum->visit == mark || !wanted(context, stratum)) return;
    stratum->visit = mark;
    stratum->next = NULL;
    **end = stratum;
    *end = &stratum->next;
}

/* The wanted strata under `root` that are reached through wanted ones, linked by `next`. */
static Stratum *strata_under(const Table *root, Wanted *wanted, const void *context) {
    uint64_t mark = ++root->circuit->last_visit;
    Stratum *first = NULL;
    Stratum **end = &first;
    visit(root->stratum, mark, wanted, context, &end);
    for (const Stratum *stratum = first; stratum != NULL; stratum = stratum->next)
        EACH(rule, stratum->rules, stratum->rule_count, const Rule)
            for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
                if (rule->inputs[goal] != NULL)
                    visit(rule->inputs[goal]->stratum, mark, wanted, context, &end);
    return first;
}

static bool has_failed(const void *context, const Stratum *stratum) {
    (void)context;
    return stratum->failure != ENTAIL_OK;
}

static bool must_move(const void *context, const Stratum *stratum) {
    const Circuit *to = context;
    if (to->kind == CIRCUIT_CATCH_UP && stratum->failure == ENTAIL_OK) return false;
    return map_get(&to->tables, key_bytes(&stratum->tables[0]->key)) == NULL;
}

static void find_successor(void **slot, void **found) {
    if (*found == NULL) *found = *slot;
}

static void give_successor(void **slot, void **successor) {
    if (*slot == NULL) *slot = *successor;
}

/* Those who read stale indexes go together, so that each is brought up to date only once. */
static void each_successor(Stratum *first, void (*visit_slot)(void **slot, void **context), void **context) {
    for (Stratum *stratum = first; stratum != NULL; stratum = stratum->next) {
        visit_slot(&stratum->successor, context);
        EACH(rule, stratum->rules, stratum->rule_count, const Rule)
            EACH(input, rule->inputs, rule->clause->goals.count, Table *)
                if (*input != NULL && (*input)->stale_indexes != NULL)
                    visit_slot(&(*input)->successor, context);
    }
}

void *circuit_share_successor(Table *root, void *successor) {
    Stratum *first = strata_under(root, has_failed, NULL);
    void *found = NULL;
    each_successor(first, find_successor, &found);
    each_successor(first, give_successor, found != NULL ? &found : &successor);
    return found;
}

static bool is_any(const void *context, const Stratum *stratum) {
    (void)context;
    (void)stratum;
    return true;
}

void circuit_note_common(Table *root, size_t nth, size_t count) {
    for (Stratum *stratum = strata_under(root, is_any, NULL); stratum != NULL; stratum = stratum->next) {
        if (nth == 0 || stratum->common_to == nth) stratum->common_to = nth + 1;
        stratum->unbudgeted = stratum->common_to == count && nth + 1 == count;
    }
}

uint64_t circuit_upkeep_steps(const Table *root, bool clear) {
    uint64_t steps = 0;
    for (Stratum *stratum = strata_under(root, is_any, NULL); stratum != NULL; stratum = stratum->next) {
        steps += stratum->upkeep_steps;
        if (clear) stratum->upkeep_steps = 0;
    }
    return steps;
}

bool circuit_root_needs_ticks(const Table *root) {
    for (const Stratum *stratum = strata_under(root, is_any, NULL); stratum != NULL; stratum = stratum->next)
        if (stratum->needs_ticks) return true;
    return false;
}

const TableSpec *circuit_failure_origin(const Table *root) {
    const Stratum *lowest = root->stratum;
    for (const Stratum *stratum = strata_under(root, has_failed, NULL); stratum != NULL;
         stratum = stratum->next)
        if (stratum->sequence < lowest->sequence) lowest = stratum;
    return lowest->tables[0]->spec;
}

static void take_tree(Tree *to, Tree *old, Tree *from, Tree *from_old) {
    *to = *old = *from;
    from->root = from_old->root = NULL;
    from->count = from_old->count = 0;
}

/* An index that cannot be moved is simply built again later. */
static void take_indexes(Table *to, Table *from) {
    for (Index *index = from->primary.next; index != NULL; index = index->next) {
        Index *taken = NULL;
        bool is_whole = index->shape.narrow ? (index->now.count > 0) == (to->primary.now.count > 0)
                                            : index->now.count == to->primary.now.count;
        if (index->borrowed || !is_whole || table_index(to, index->order) != NULL) continue;
        if (table_add_index(to, index->order, &taken) != ENTAIL_OK) continue;
        take_tree(&taken->now, &taken->old, &index->now, &index->old);
        meter_move(&taken->meter, &index->meter);
    }
}

/* The receiver has borrowed the same trees from a snapshot, unless they have changed since that. */
static void take_stale_indexes(Table *to, Table *from) {
    for (Index *stale = from->stale_indexes; stale != NULL; stale = stale->next) {
        Index *index = table_index(to, stale->order);
        if (index == NULL || !index->borrowed || index->now.root != stale->now.root) continue;
        take_tree(&index->now, &index->old, &stale->now, &stale->old);
        meter_move(&index->meter, &stale->meter);
        index->borrowed = false;
    }
}

static bool passes_beaten_rows(const void *context, const Stratum *stratum) {
    (void)context;
    return !shows_best(stratum);
}

/* Which beaten rows a min or a max still holds depends on its history. So two circuits may differ in those,
 * and in all that follows from them, though they stand at the same facts. */
static bool may_differ_by_history(const Table *table) {
    for (const Stratum *stratum = strata_under(table, passes_beaten_rows, NULL); stratum != NULL;
         stratum = stratum->next)
        for (size_t i = 0; i < stratum->spec.count; i++)
            if (stratum->tables[i]->spec->keeps_best) return true;
    return false;
}

/* Whether the donor read a table of its own where the receiver would read a copy that may hold other rows. */
static bool inputs_may_differ(const Circuit *to, const Stratum *donor) {
    EACH(rule, donor->rules, donor->rule_count, const Rule) {
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
            const Table *input = rule->inputs[goal];
            if (input == NULL || input->stratum == NULL || input->stratum == donor || input->stratum->emptied)
                continue;
            const Table *other = map_get(&to->tables, key_bytes(&input->key));
            if (other != NULL && other->stratum != NULL && may_differ_by_history(other)) return true;
        }
    }
    return false;
}

static bool can_inherit(const Circuit *to, const Stratum *receiver, const Stratum *donor, uint64_t step) {
    if (donor->fresh || donor->emptied || (to->kind == CIRCUIT_CATCH_UP && donor->last_step > step))
        return false;
    EACH(rule, receiver->rules, receiver->rule_count, const Rule) {
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
            const Stratum *below = rule->inputs[goal] != NULL ? rule->inputs[goal]->stratum : NULL;
            if (below != NULL && below != receiver && below->fresh) return false;
        }
    }
    return shows_best(receiver) || !inputs_may_differ(to, donor);
}

static void inherit(Circuit *to, Stratum *receiver, Stratum *donor) {
    for (size_t i = 0; i < donor->spec.count; i++) {
        Table *table = receiver->tables[i];
        Table *from = donor->tables[i];
        ASSERT(!table->touched && !from->touched && table->primary.now.count == 0);
        take_tree(&table->primary.now, &table->primary.old, &from->primary.now, &from->primary.old);
        for (size_t j = 0; j < TABLE_STATES; j++)
            take_tree(&table->state[j], &table->old_state[j], &from->state[j], &from->old_state[j]);
        take_indexes(table, from);
        table_charge(from);
        table_charge(table);
    }
    receiver->fresh = false;
    receiver->fresh_steps = donor->fresh_steps;
    receiver->fresh_rows = donor->fresh_rows;
    donor->emptied = true;
    receiver->last_step = ++to->step; /* These rows belong to no state that was published. */
    for (size_t i = 0; i < donor->rule_count; i++) {
        for (size_t goal = 0; goal < donor->rules[i].clause->goals.count; goal++) {
            Table *input = donor->rules[i].inputs[goal];
            if (input == NULL || input->stratum != NULL) continue;
            (to->kind == CIRCUIT_WARM ? take_indexes : take_stale_indexes)(receiver->rules[i].inputs[goal],
                                                                           input);
        }
    }
}

typedef struct {
    Stratum *donor, *receiver;
} Pair;

static int by_sequence(const void *a, const void *b) {
    uint64_t left = ((const Pair *)a)->donor->sequence;
    uint64_t right = ((const Pair *)b)->donor->sequence;
    return (left > right) - (left < right);
}

Status circuit_transfer(Circuit *to, Table *root, uint64_t step, Table **new_root) {
    LIST(Pair) pairs = {0};
    Status status = ENTAIL_OK;
    for (Stratum *donor = strata_under(root, must_move, to); donor != NULL; donor = donor->next)
        if (!LIST_PUSH(to->memory, pairs, (Pair){donor, NULL})) status = ENTAIL_NO_MEMORY;
    if (pairs.count > 1) qsort(pairs.items, pairs.count, sizeof(Pair), by_sequence);
    for (Pair *pair = pairs.items; status == ENTAIL_OK && pair < pairs.items + pairs.count; pair++)
        status = stratum_link(to, pair->donor->logical, pair->donor->spec, &pair->receiver);
    if (status == ENTAIL_OK) {
        *new_root = map_get(&to->tables, key_bytes(&root->key));
        (*new_root)->holds++;
    }
    for (size_t i = 0; i < pairs.count; i++)
        if (status == ENTAIL_OK && can_inherit(to, pairs.items[i].receiver, pairs.items[i].donor, step))
            inherit(to, pairs.items[i].receiver, pairs.items[i].donor);
    for (size_t i = 0; status == ENTAIL_OK && i < pairs.count; i++)
        meter_move(&pairs.items[i].receiver->meter, &pairs.items[i].donor->meter);
    for (size_t i = pairs.count; i-- > 0;)
        if (pairs.items[i].receiver != NULL) table_release(pairs.items[i].receiver->tables[0]);
    LIST_FREE(to->memory, pairs);
    return status;
}

void circuit_forget_failures(Circuit *circuit) {
    uint64_t mark = ++circuit->last_visit;
    Stratum *first = NULL;
    Stratum **end = &first;
    MAP_EACH(table, &circuit->tables, Table) {
        visit(table->stratum, mark, has_failed, NULL, &end);
        table_drop_stale_indexes(table);
    }
    for (Stratum *stratum = first; stratum != NULL; stratum = stratum->next) {
        for (size_t i = 0; i < stratum->spec.count; i++) {
            table_unregister(stratum->tables[i]);
            table_abandon(stratum->tables[i]);
            table_commit(stratum->tables[i]);
        }
    }
    circuit->failed_strata = 0;
    circuit->has_stale_indexes = false;
}
