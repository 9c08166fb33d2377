#include "proofs/checker.h"

#include <stdlib.h>

#include "adapters/verdict.h"
#include "lang/unparse.h"
#include "model/columns.h"

/* In rows that the model looks at. */
enum { WORK_PER_REPLY = 2000000 };

void note_fault(Checker *checker, const json_t *node, const char *fault) {
    if (checker->judgement.fault != NULL) return;
    char *text = json_dumps(node, JSON_COMPACT | JSON_ENCODE_ANY);
    checker->judgement.fault =
        region_printf(checker->context.region, "%s: %.2000s", fault, text != NULL ? text : "");
    free(text);
}

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

const json_t *child_at(const Checker *checker, const json_t *node, size_t index) {
    const char *id = json_string_value(json_array_get(json_object_get(node, "children"), index));
    return id != NULL ? json_object_get(checker->nodes, id) : NULL;
}

const Cell *cells_of(Checker *checker, const json_t *array) {
    Cell *cells = NEW(checker->context.region, Cell, json_array_size(array));
    for (size_t i = 0; i < json_array_size(array); i++)
        cells[i] = cell_from_json(checker->context.region, json_array_get(array, i));
    return cells;
}

Claim claim_of(Checker *checker, const json_t *node) {
    const json_t *conclusion = json_object_get(node, "conclusion");
    const json_t *arguments = json_object_get(conclusion, "args");
    const char *name = region_printf(checker->context.region, "%s", text_at(conclusion, "pred"));
    return (Claim){context_relation(&checker->context, name), cells_of(checker, arguments),
                   (uint32_t)json_array_size(arguments)};
}

bool looks_like(const Cell *row, const Cell *seen, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!cell_identical(cell_on_wire(row[i]), seen[i])) return false;
    return true;
}

bool set_shows(const RowSet *set, Claim claim) {
    for (size_t i = 0; set != NULL && set->arity == claim.arity && i < set->count; i++)
        if (looks_like(rowset_row(set, i), claim.row, claim.arity)) return true;
    return false;
}

bool is_stored(const Checker *checker, Claim claim) {
    const RowSet *facts = checker->world.relations[claim.relation].facts;
    const Types *types = checker->world.types[claim.relation];
    for (size_t i = 0; facts != NULL && facts->arity == claim.arity && i < facts->count; i++) {
        const Cell *row = rowset_row(facts, i);
        bool same = true;
        for (uint32_t j = 0; j < claim.arity; j++)
            same &= looks_like(&row[j], &claim.row[j], 1) ||
                    (types != NULL && (types[j] & MAY_DECIMAL) &&
                     cell_test(row[j], COMPARE_EQUAL, claim.row[j], WITH_LITERAL));
        if (same) return true;
    }
    return false;
}

bool names_clause(const json_t *node, const Clause *clause) {
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Buffer text = buffer_make(&memory);
    unparse_rule(&text, clause->statement);
    bool same = bytes_equal(buffer_bytes(&text), bytes_of(text_at(node, "rule_id")));
    buffer_free(&text);
    return same;
}

bool names_columns(Checker *checker, const json_t *node, const Atom *atom) {
    const json_t *names = json_object_get(node, "columns");
    if (atom->named == NULL) return true;
    const Heading *heading =
        checker->world.relations[context_relation(&checker->context, atom->relation)].heading;
    bool same = json_array_size(names) == heading->count;
    for (uint32_t i = 0; same && i < heading->count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        same = name != NULL && strcmp(name, heading->names[i]) == 0;
    }
    return same;
}

Peers peers_of(Checker *checker, const Clause *clause) {
    unsigned relation = context_relation(&checker->context, clause->statement->name);
    return relation_peers(checker->context.region, &checker->world.relations[relation], clause);
}

typedef struct {
    Region *region;
    Solutions solutions;
} Collector;

static void collect(void *state, Solution solution) {
    Collector *collector = state;
    size_t size = solution.branch->slot_count * sizeof(Cell);
    solution.slots = region_copy(collector->region, solution.slots, size, size);
    APPEND(collector->region, collector->solutions, solution);
}

Solutions solutions_in(Checker *checker, const Body *body, const RowSet *const *sets) {
    Collector collector = {checker->context.region, {0}};
    body_solve(&checker->context, body, sets, collect, &collector);
    return collector.solutions;
}

static bool answers(const Atom *asked, const Cell *row) {
    for (uint32_t i = 0; i < asked->term_count; i++)
        if (!cell_test(row[i], COMPARE_EQUAL,
                       (row[i].type == TYPE_DECIMAL ? cell_of_digits : cell_of)(asked->terms[i].constant),
                       WITH_LITERAL))
            return false;
    return true;
}

static void check_why_not(Checker *checker, const json_t *root, const Atom *asked, unsigned relation) {
    const RowSet *rows = checker->world.rows[relation];
    bool exists = false;
    for (size_t i = 0; rows != NULL && rows->arity == asked->term_count && i < rows->count; i++)
        exists |= answers(asked, rowset_row(rows, i));
    Claim claim = claim_of(checker, root);
    if (!require(checker,
                 claim.relation == relation && claim.arity == asked->term_count && answers(asked, claim.row),
                 root, "the root is of another row") ||
        !require(checker, text_is(root, "kind", "why_not") != exists, root, "it disagrees with the query"))
        return;
    if (exists)
        check_proof(checker, root);
    else
        check_absence(checker, root);
}

/* `first` is the atom whose rows the roots are. */
static void check_trees(Checker *checker, const Statement *command, const Atom *first, const RowSet *rows,
                        const json_t *trees) {
    unsigned relation = context_relation(&checker->context, first->relation);
    uint32_t width = first == &command->inner->head ? command->inner->arity : first->term_count;
    size_t count = command->proof == PROOF_WHY_NOT ? 1 : rows->count;
    require(checker, json_is_array(trees) && json_array_size(trees) == count, NULL,
            "the trees are not one for each row");
    for (size_t i = 0; i < count && checker->judgement.fault == NULL; i++) {
        const json_t *tree = json_array_get(trees, i), *roots = json_object_get(tree, "roots");
        checker->nodes = json_object_get(tree, "nodes");
        const json_t *root = json_object_get(checker->nodes, json_string_value(json_array_get(roots, 0)));
        if (!require(checker, json_array_size(roots) == 1 && root != NULL, roots, "it has not one root"))
            return;
        Claim claim = claim_of(checker, root);
        if (command->proof == PROOF_WHY_NOT)
            check_why_not(checker, root, first, relation);
        else if (require(checker,
                         claim.relation == relation && claim.arity == width &&
                             looks_like(rowset_row(rows, i), claim.row, claim.arity),
                         root, "the root is of another row"))
            check_proof(checker, root);
    }
}

/* A query that chooses its columns is proved as the one clause of a relation. */
static void define_answer(Checker *checker, const Statement *query) {
    Context *context = &checker->context;
    Statement *rule = region_copy(context->region, query, sizeof *query, sizeof *query);
    rule->name = ANSWER_RELATION;
    unsigned relation = context_relation(context, rule->name);
    Relation *held = &checker->world.relations[relation];
    *held = (Relation){.clauses = NEW(context->region, const Clause *, 1), .clause_count = 1};
    held->clauses[0] =
        clause_of(context, body_prepare(context, columns_resolve(context, &checker->world, rule)), NULL);
    world_rules_changed(&checker->world, relation);
}

Judgement proofs_judge(const Context *names, const World *world, const Statement *command, const RowSet *rows,
                       Bytes trees) {
    Checker checker = {*names, *world, .full = command->proof == PROOF_WHY_FULL};
    checker.context.work_left = WORK_PER_REPLY;
    checker.context.unmodelled = NULL;
    const Statement *query = command->inner;
    bool has_own_columns = query->has_head || query->body->atom.named != NULL;
    if (has_own_columns) define_answer(&checker, query);
    const Atom *first = has_own_columns ? &query->head : &query->body->atom;
    unsigned relation = context_relation(&checker.context, first->relation);
    if (!world_evaluate(&checker.context, &checker.world, world_beneath(world, relation_bit(relation))) ||
        checker.context.unmodelled != NULL)
        return (Judgement){0};
    json_t *parsed = json_with_decimals(checker.context.region, trees, JSON_REJECT_DUPLICATES);
    check_trees(&checker, command, first, rows, parsed);
    json_decref(parsed);
    checker.judgement.modelled = true;
    return checker.context.unmodelled == NULL ? checker.judgement : (Judgement){0};
}
