/* Maintains top_k and top_k_threshold. A group's solutions are in two sorted trees, the best k and the rest.
 * Inserting or deleting one solution moves at most one other between them, whatever k is.
 * A table that refills keeps only the best, and its changes may repeat what it has (see refill.c). */
#include "eval/maintain/methods.h"

static uint64_t solutions_kept(const TableSpec *spec) {
    return spec->kind == TABLE_RANKING ? spec->ranking.k : 1;
}

typedef struct {
    Table *table;
    Edit *edit;
    Batch *out;
    Word *moving; /* A solution on its way from one tree to the other. */
} Ranking;

static Status change_tree(Ranking *ranking, size_t tree, const Word *solution, int64_t sign, bool *changed) {
    Table *table = ranking->table;
    *changed = false;
    if (tree == REST && table->spec->refills) return ENTAIL_OK;
    TRY(sign > 0 ? tree_insert(ranking->edit, &table->state[tree], solution, changed)
                 : tree_erase(ranking->edit, &table->state[tree], solution, changed));
    if (tree != KEPT || !*changed) return ENTAIL_OK;
    Word *row = NULL;
    TRY(batch_add(ranking->out, &row));
    for (uint32_t i = 0; i < table->arity; i++) row[i] = solution[table->spec->outputs[i].input];
    row[table->arity] = (Word)sign;
    return ENTAIL_OK;
}

static Status move_across(Ranking *ranking, const Word *solution, size_t from, size_t to) {
    bool changed = false;
    words_copy(ranking->moving, solution, ranking->table->state[KEPT].layout.width);
    TRY(change_tree(ranking, from, ranking->moving, -1, &changed));
    return change_tree(ranking, to, ranking->moving, 1, &changed);
}

static Status count_kept(Ranking *ranking, const Word *solution, int64_t change) {
    Tree *counts = &ranking->table->state[KEPT_COUNTS];
    Word *count = NULL;
    bool erased = false;
    TRY(tree_open(ranking->edit, counts, solution, &count));
    *count += (Word)change;
    return *count == 0 ? tree_erase(ranking->edit, counts, solution, &erased) : ENTAIL_OK;
}

static Status add_solution(Ranking *ranking, const Word *solution) {
    const Table *table = ranking->table;
    const Tree *kept = &table->state[KEPT];
    size_t width = table->spec->group_width;
    const Word *count = tree_find(&table->state[KEPT_COUNTS], solution);
    bool changed = false;
    if (table->spec->refills && tree_find(kept, solution) != NULL) return ENTAIL_OK;
    if (count == NULL || count[width] < solutions_kept(table->spec)) {
        TRY(count_kept(ranking, solution, 1));
    } else {
        const Word *worst = tree_last_with(kept, solution, width);
        if (key_compare(kept->layout, solution, worst, kept->layout.key_width) > 0)
            return change_tree(ranking, REST, solution, 1, &changed);
        TRY(move_across(ranking, worst, KEPT, REST));
    }
    return change_tree(ranking, KEPT, solution, 1, &changed);
}

static Status remove_solution(Ranking *ranking, const Word *solution) {
    bool changed = false;
    TRY(change_tree(ranking, KEPT, solution, -1, &changed));
    if (!changed) return change_tree(ranking, REST, solution, -1, &changed);
    const Word *next =
        tree_first_with(&ranking->table->state[REST], solution, ranking->table->spec->group_width);
    return next != NULL ? move_across(ranking, next, REST, KEPT) : count_kept(ranking, solution, -1);
}

Status ranking_apply(Table *table, const Rows *changes, Execution *exec, Batch *out) {
    if (solutions_kept(table->spec) == 0 || changes->count == 0) return ENTAIL_OK;
    size_t size = changes->width * sizeof(Word);
    Ranking ranking = {table, &table->circuit->edit, out, memory_alloc(exec->scratch, size)};
    TRY_ALLOC(ranking.moving);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < changes->count; i++) {
        const Word *change = rows_at(changes, i);
        status = (int64_t)change[changes->width - 1] > 0 ? add_solution(&ranking, change)
                                                         : remove_solution(&ranking, change);
        if (status == ENTAIL_OK) status = exec_spend(exec, 3);
    }
    memory_free(exec->scratch, ranking.moving, size);
    return status;
}
