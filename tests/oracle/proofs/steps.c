/* A proof is sound if it has no cycle, its leaves are stored, and each other node follows from its children.
 */
#include "adapters/verdict.h"
#include "proofs/checker.h"

enum { DEPTH_LIMIT = 50, SAMPLES = 10 };

static Solutions solutions_of(Checker *checker, const Clause *clause) {
    for (size_t i = 0; i < checker->solved.count; i++)
        if (checker->solved.items[i].clause == clause) return checker->solved.items[i].solutions;
    Solutions solutions = solutions_in(checker, clause->body, checker->world.rows);
    APPEND(checker->context.region, checker->solved, (Solved){clause, solutions});
    return solutions;
}

static bool shows(Cell cell, Cell seen) { return looks_like(&cell, &seen, 1); }

static size_t atom_count(const Statement *rule) {
    size_t count = 0;
    for (uint32_t i = 0; i < rule->body_count; i++) count += is_relational(&rule->body[i]);
    return count;
}

/* An optional atom that has no match is shown as a negation. */
static bool is_premise(Checker *checker, Solution solution, uint32_t position, const json_t *child,
                       Claim claim) {
    const Literal *literal = &solution.branch->statement->body[position];
    bool has_row = solution_has_row(solution, position);
    if (strcmp(checker->context.names[claim.relation], literal->atom.relation) != 0 ||
        text_is(child, "kind", "negation") == has_row || !names_columns(checker, child, &literal->atom))
        return false;
    uint32_t count = 0;
    for (uint32_t i = 0; i < literal->atom.term_count; i++) {
        if (!has_row && takes_any(literal, i)) continue;
        Cell value = has_row ? solution.slots[solution.branch->atom_slots[position][i]]
                             : solution_value_beside(&checker->context, solution, &literal->atom.terms[i],
                                                     typing_column(&solution.branch->typing, position, i));
        if (count == claim.arity || !shows(value, claim.row[count++])) return false;
    }
    return count == claim.arity;
}

/* A node, with the conclusions of its children. */
typedef struct {
    const json_t *node;
    Claim claim;
    Claim *premises;
    const Clause *clause;
} Inference;

/* Whether the children from `first` on are the solution's atoms. */
static bool has_premises(Checker *checker, const Inference *step, size_t first, Solution solution) {
    const Statement *rule = solution.branch->statement;
    if (first + atom_count(rule) > child_count(step->node)) return false;
    for (uint32_t i = 0; i < rule->body_count; i++) {
        if (!is_relational(&rule->body[i])) continue;
        if (!is_premise(checker, solution, i, child_at(checker, step->node, first), step->premises[first]))
            return false;
        first++;
    }
    return true;
}

/* With `folds`, the scalar aggregates of the head may have any value. */
static bool gives_head(Checker *checker, const Inference *step, Solution solution, bool folds) {
    const Atom *head = &step->clause->statement->head;
    const Cell *seen = step->claim.row;
    for (const Term *term = head->terms; term < head->terms + head->term_count; term++) {
        bool aggregates = term->kind == TERM_AGGREGATE;
        for (uint32_t i = 0; i < term_columns(term); i++, seen++) {
            if (aggregates && folds && !aggregate_is_ranking(term->aggregate.kind)) continue;
            Cell value =
                clause_value(&checker->context, step->clause, solution,
                             aggregates ? &term->operands[i] : term, (uint32_t)(seen - step->claim.row));
            /* The solutions of a group may have its key with any scale. */
            bool is_equal =
                folds && value.type == TYPE_DECIMAL && cell_test(value, COMPARE_EQUAL, *seen, WITH_LITERAL);
            if (!is_equal && !shows(value, *seen)) return false;
        }
    }
    return true;
}

/* Just the named variables that are flagged in `expected` must be there. */
static bool has_bindings(Checker *checker, const Inference *step, const Cell *slots, const bool *expected) {
    const Statement *rule = step->clause->statement;
    const json_t *bindings = json_object_get(step->node, "bindings");
    size_t count = 0;
    for (uint32_t i = 0; i < rule->variable_count; i++) {
        if (rule->variables[i] == NULL || !expected[i]) continue;
        const json_t *value = json_object_get(bindings, rule->variables[i]);
        if (value == NULL || !shows(slots[i], cell_from_json(checker->context.region, value))) return false;
        count++;
    }
    return json_is_object(bindings) && count == json_object_size(bindings);
}

/* Whether the relation keeps only the best of each group, by a min or a max in its recursion. */
static bool keeps_best(const World *world, unsigned relation) {
    return world_keeper(world, relation) != NULL;
}

static bool in_cycle_with_best(const World *world, unsigned premise, unsigned relation) {
    RelationSet cycle = world_cycle(world, relation);
    for (RelationSet rest = cycle & relation_bit(premise) ? cycle : 0; rest != 0;)
        if (keeps_best(world, relation_take(&rest))) return true;
    return false;
}

/* Inside such a recursion a beaten row, or one that follows from it, may be a premise. The model has dropped
 * it, but it has a node of its own. */
static Solutions solutions_for(Checker *checker, const Inference *step) {
    const RowSet *sets[RELATIONS_MAX];
    bool any_beaten = false;
    memcpy((void *)sets, (const void *)checker->world.rows, sizeof sets);
    for (size_t i = 0; i < child_count(step->node); i++) {
        Claim premise = step->premises[i];
        const RowSet *set = sets[premise.relation];
        if (!in_cycle_with_best(&checker->world, premise.relation, step->claim.relation) ||
            set->arity != premise.arity || set_shows(set, premise))
            continue;
        for (uint32_t j = 0; j < premise.arity; j++)
            if (premise.row[j].type == TYPE_NULL)
                context_give_up(&checker->context, "a beaten row that JSON cannot show");
        RowSet *wider = rowset_copy(checker->context.region, set);
        rowset_add(wider, premise.row);
        sets[premise.relation] = wider;
        any_beaten = true;
    }
    return any_beaten ? solutions_in(checker, step->clause->body, sets) : solutions_of(checker, step->clause);
}

static void check_rule(Checker *checker, const Inference *step) {
    if (!require(checker,
                 step->clause->aggregate == NULL || keeps_best(&checker->world, step->claim.relation),
                 step->node, "its clause aggregates"))
        return;
    Solutions solutions = solutions_for(checker, step);
    bool follows = false;
    for (size_t i = 0; i < solutions.count && !follows; i++) {
        Solution solution = solutions.items[i];
        follows = child_count(step->node) == atom_count(solution.branch->statement) &&
                  gives_head(checker, step, solution, false) && has_premises(checker, step, 0, solution) &&
                  has_bindings(checker, step, solution.slots, solution.branch->bound);
    }
    require(checker, follows, step->node, "it does not follow from its children");
}

typedef struct {
    const Clause *clause;
    Solution solution;
    size_t input; /* From 0. Branches that give one solution have one. */
} Member;

typedef struct {
    ARRAY(Member) members;
    size_t input_count;
} Group;

/* In any order. */
static bool shows_variables(Member member, const Cell *seen, size_t count) {
    bool taken[VARIABLES_MAX] = {false};
    size_t found = 0;
    for (uint32_t i = 0; i < member.clause->statement->variable_count; i++) {
        if (!member.clause->body->in_solution[i]) continue;
        size_t at = 0;
        while (at < count && (taken[at] || !shows(member.solution.slots[i], seen[at]))) at++;
        if (at == count) return false;
        taken[at] = true;
        found++;
    }
    return found == count || (found == 0 && count == 1);
}

static bool is_input(Member member, const Cell *seen, size_t count) {
    if (clause_tells_solutions_by_variables(member.clause)) return shows_variables(member, seen, count);
    const Branch *branch = member.solution.branch;
    size_t at = 0;
    for (uint32_t i = 0; i < branch->statement->body_count; i++)
        for (uint32_t j = 0;
             solution_has_row(member.solution, i) && j < branch->statement->body[i].atom.term_count; j++)
            if (at == count || !shows(member.solution.slots[branch->atom_slots[i][j]], seen[at++]))
                return false;
    return at == count;
}

/* The solutions, of the clause and its peers, that have the conclusion's key. They come by clause. */
static Group group_of(Checker *checker, Inference step, Peers peers) {
    Region *region = checker->context.region;
    Group group = {0};
    for (size_t i = 0; i < peers.count; i++) {
        step.clause = peers.items[i];
        Solutions all = solutions_of(checker, step.clause);
        RowSet *identities = rowset_new(region, step.clause->statement->variable_count);
        size_t first = group.input_count;
        EACH(solution, all.items, all.count, const Solution) {
            if (!gives_head(checker, &step, *solution, true)) continue;
            size_t input =
                clause_tells_solutions_by_variables(step.clause)
                    ? first + rowset_add(identities, solution_identity(region, step.clause->body, *solution))
                    : group.input_count;
            group.input_count += input == group.input_count;
            APPEND(region, group.members, (Member){step.clause, *solution, input});
        }
    }
    return group;
}

typedef struct {
    const Inference *step;
    Group group;
    const json_t *inputs;
    bool are_samples;
    bool *used; /* For each input of the group. */
} Listing;

/* Each listed input from the nth on must be another of the group's, and the first one of the node's own
 * clause. Samples have children too, from `child` on. Those of one branch may begin like those of another. */
static bool inputs_fit(Checker *checker, const Listing *listing, size_t nth, size_t child) {
    const Inference *step = listing->step;
    const json_t *input = json_array_get(listing->inputs, nth);
    if (input == NULL) return !listing->are_samples || child == child_count(step->node);
    const Cell *seen = cells_of(checker, input);
    if (!context_spend(&checker->context, listing->group.members.count)) return false;
    EACH(member, listing->group.members.items, listing->group.members.count, const Member) {
        if (listing->used[member->input] || (nth == 0 && member->clause != step->clause) ||
            !is_input(*member, seen, json_array_size(input)) ||
            (listing->are_samples && !has_premises(checker, step, child, member->solution)))
            continue;
        listing->used[member->input] = true;
        if (inputs_fit(checker, listing, nth + 1, child + atom_count(member->solution.branch->statement)))
            return true;
        if (!listing->are_samples) return false;
        listing->used[member->input] = false;
    }
    return false;
}

static void check_inputs(Checker *checker, const Inference *step, Group group, const json_t *inputs,
                         bool are_samples) {
    Listing listing = {step, group, inputs, are_samples,
                       NEW(checker->context.region, bool, group.input_count)};
    require(checker, inputs_fit(checker, &listing, 0, 0), step->node,
            "an input is none of the group's, or the children are not those of the inputs");
}

/* The key's variables have the values that the row has for them. */
static bool states_key(Checker *checker, const Inference *step) {
    const Statement *rule = step->clause->statement;
    Cell *slots = NEW(checker->context.region, Cell, rule->variable_count);
    for (uint32_t column = rule->arity; column-- > 0;)
        if (head_column(rule, column)->kind == TERM_VARIABLE)
            slots[head_column(rule, column)->variable] = step->claim.row[column];
    bool *is_key = NEW(checker->context.region, bool, rule->variable_count);
    EACH(term, rule->head.terms, rule->head.term_count, const Term)
        if (term->kind == TERM_VARIABLE) is_key[term->variable] = true;
    return has_bindings(checker, step, slots, is_key);
}

static void check_aggregate(Checker *checker, const Inference *step) {
    const Clause *clause = step->clause;
    const json_t *node = step->node, *fold = json_object_get(node, "aggregate");
    if (!require(checker, clause->aggregate != NULL, node, "its clause does not aggregate")) return;
    RowSet *rows = rowset_new(checker->context.region, clause->statement->arity);
    Peers peers = peers_of(checker, clause);
    peers_derive(&checker->context, peers, checker->world.rows, rows);
    if (!require(checker, set_shows(rows, step->claim), node, "its clause does not give it")) return;

    Group group = group_of(checker, *step, peers);
    bool may_be_several = false; /* Groups that look alike. */
    for (uint32_t i = 0; i < step->claim.arity; i++) may_be_several |= step->claim.row[i].type == TYPE_NULL;
    size_t count = (size_t)json_integer_value(json_object_get(fold, "contributing_count"));
    size_t sampled = count < SAMPLES ? count : SAMPLES;
    const json_t *samples = json_object_get(fold, "sample_inputs"),
                 *inputs = json_object_get(fold, "full_inputs");
    const Aggregate *aggregate = &clause->aggregate->aggregate;
    uint32_t column =
        clause->aggregate_column + (aggregate_is_ranking(aggregate->kind) ? aggregate->score : 0);
    Cell result = cell_from_json(checker->context.region, json_object_get(fold, "result"));
    if (!require(checker,
                 count > 0 && (may_be_several ? count <= group.input_count : count == group.input_count),
                 node, "it miscounts its inputs") ||
        !require(checker,
                 text_is(fold, "fn", aggregate_name(aggregate->kind)) &&
                     shows(step->claim.row[column], result),
                 node, "it misstates its result") ||
        !require(checker, states_key(checker, step), node, "it misstates its key") ||
        !require(checker,
                 json_array_size(samples) == sampled &&
                     json_array_size(inputs) == (checker->full ? count : 0),
                 node, "it lists too many inputs, or too few"))
        return;
    check_inputs(checker, step, group, samples, true);
    check_inputs(checker, step, group, inputs, false);
}

static void check_inference(Checker *checker, const json_t *node, Claim claim) {
    const Relation *relation = &checker->world.relations[claim.relation];
    Inference step = {node, claim, .premises = NEW(checker->context.region, Claim, child_count(node))};
    for (size_t i = 0; i < child_count(node); i++)
        step.premises[i] = claim_of(checker, child_at(checker, node, i));
    for (size_t i = 0; i < relation->clause_count && step.clause == NULL; i++)
        if (names_clause(node, relation->clauses[i])) step.clause = relation->clauses[i];
    if (step.clause == NULL || step.clause->statement->arity != claim.arity) {
        note_fault(checker, node, "its rule is none of its relation's");
        return;
    }
    bool is_fact = relation->facts != NULL && rowset_find(relation->facts, claim.row) != NO_ROW;
    bool is_exact = !has_decimals(step.clause->destination.types, claim.arity);
    for (uint32_t i = 0; i < claim.arity; i++) is_exact &= claim.row[i].type != TYPE_NULL;
    require(checker, !is_fact || !is_exact || keeps_best(&checker->world, claim.relation), node,
            "it is stored, and not shown so");
    (text_is(node, "kind", "rule") ? check_rule : check_aggregate)(checker, &step);
}

static void check_node(Checker *checker, const json_t *node, size_t depth) {
    Claim claim = claim_of(checker, node);
    checker->judgement.steps++;
    if (text_is(node, "kind", "rule") || text_is(node, "kind", "aggregate")) {
        require(checker, depth < DEPTH_LIMIT, node, "it lies too deep");
        check_inference(checker, node, claim);
    } else if (text_is(node, "kind", "fact")) {
        require(checker, text_is(node, "source", "edb") && is_stored(checker, claim), node,
                "it is no stored fact");
    } else if (text_is(node, "kind", "truncated")) {
        require(checker, depth == DEPTH_LIMIT, node, "it is cut off too early");
    } else { /* The solution that its parent matches has passed this very negation. */
        require(checker, text_is(node, "kind", "negation") && depth > 0, node,
                "its kind has no place in a proof");
    }
}

typedef struct {
    const json_t *node;
    size_t depth, parents;
} Reached;

typedef ARRAY(Reached) Queue;

static Reached *find_reached(const Queue *queue, const json_t *node) {
    for (size_t i = 0; i < queue->count; i++)
        if (queue->items[i].node == node) return &queue->items[i];
    return NULL;
}

/* Nodes are taken off as soon as nothing leads to them. Those of a cycle never are. */
static bool has_cycle(Checker *checker, const Queue *queue) {
    ARRAY(const json_t *) free_nodes = {0};
    if (queue->items[0].parents == 0) APPEND(checker->context.region, free_nodes, queue->items[0].node);
    for (size_t i = 0; i < free_nodes.count; i++) {
        for (size_t j = 0; j < child_count(free_nodes.items[i]); j++) {
            Reached *child = find_reached(queue, child_at(checker, free_nodes.items[i], j));
            if (--child->parents == 0) APPEND(checker->context.region, free_nodes, child->node);
        }
    }
    return free_nodes.count < queue->count;
}

void check_proof(Checker *checker, const json_t *root) {
    Queue queue = {0};
    APPEND(checker->context.region, queue, (Reached){.node = root});
    for (size_t i = 0; i < queue.count; i++) {
        Reached parent = queue.items[i];
        for (size_t j = 0; j < child_count(parent.node); j++) {
            const json_t *child = child_at(checker, parent.node, j);
            if (!require(checker, child != NULL, parent.node, "a child is missing")) return;
            if (find_reached(&queue, child) == NULL)
                APPEND(checker->context.region, queue, (Reached){child, parent.depth + 1, 0});
            find_reached(&queue, child)->parents++;
        }
    }
    require(checker, !has_cycle(checker, &queue), root, "it rests on a cycle");
    require(checker, queue.count == json_object_size(checker->nodes), root, "some nodes are not under it");
    for (size_t i = 0; i < queue.count && checker->judgement.fault == NULL; i++)
        check_node(checker, queue.items[i].node, queue.items[i].depth);
}
