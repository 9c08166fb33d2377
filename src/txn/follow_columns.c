/* Rewrites the stored clauses that read a relation whose columns have changed. */
#include "lang/resolve.h"
#include "lang/unparse.h"
#include "txn/writes.h"

typedef struct {
    Transaction *transaction;
    const char *name;
    const Statement *command;
    uint32_t column;
    Error *err;
} Following;

static bool reads(const Statement *clause, const char *name) {
    EACH_LITERAL(literal, clause)
        if (literal_reads_relation(literal) && strcmp(literal->atom.relation, name) == 0) return true;
    return false;
}

static size_t count_uses(const Term *terms, uint32_t count, uint32_t variable) {
    size_t uses = 0;
    EACH(term, terms, count, const Term)
        uses += (term->kind == TERM_VARIABLE && term->variable == variable) +
                count_uses(term->operands, term->operand_count, variable);
    return uses;
}

static bool is_ignored(const Statement *clause, const Term *term) {
    if (term->kind != TERM_VARIABLE) return term->kind == TERM_WILDCARD;
    size_t uses = count_uses(clause->head.terms, clause->head.term_count, term->variable);
    EACH_LITERAL(literal, clause)
        uses += count_uses(literal->atom.terms, literal->atom.term_count, term->variable) +
                count_uses(literal->left, literal->left != NULL, term->variable) +
                count_uses(literal->right, literal->right != NULL, term->variable);
    return uses == 1;
}

static Status follow_by_name(const Following *following, Atom *atom) {
    const Statement *command = following->command;
    NamedColumn *named = arena_copy(following->transaction->arena, atom->named, atom->named_count * sizeof *named);
    TRY_ALLOC(atom->named = named);
    for (uint32_t i = 0; command->alteration != ALTER_ADD && i < atom->named_count; i++) {
        if (named[i].position != following->column) continue;
        if (command->alteration == ALTER_RENAME) named[i].name = command->columns->name;
        if (command->alteration == ALTER_DROP && atom->named_count > 1)
            memmove(&named[i], &named[i + 1], (--atom->named_count - i) * sizeof *named);
    }
    return ENTAIL_OK;
}

/* Leaves the atom fit only for printing. */
static Status follow_alteration(const Following *following, const Statement *clause, Atom *atom) {
    const Statement *command = following->command;
    const Relation *relation = catalog_find(following->transaction->catalog, following->name);
    uint32_t column = following->column;
    bool drops = command->alteration == ALTER_DROP;
    if (atom->term_count + (command->alteration == ALTER_ADD) != relation->arity + drops) return ENTAIL_OK;
    if (drops && !is_ignored(clause, &atom->terms[column]))
        return error_set(following->err, ENTAIL_CONFLICT,
                         "The rule '%s' reads the column '%s' of '%s'. Change that rule first, in the same program",
                         clause->name, command->column.name, following->name);
    if (atom->named != NULL) return follow_by_name(following, atom);
    Term *terms = ARENA_ARRAY(following->transaction->arena, Term, relation->arity);
    TRY_ALLOC(terms);
    for (uint32_t i = 0; i < relation->arity; i++) {
        uint32_t former = i + (drops && i >= column);
        terms[i] = former < atom->term_count ? atom->terms[former] : (Term){.kind = TERM_WILDCARD};
    }
    atom->terms = terms;
    atom->term_count = relation->arity;
    return ENTAIL_OK;
}

static Status print_followed(const Following *following, const Statement *clause, Buffer *text) {
    Statement copy = *clause;
    TRY_ALLOC(copy.body = arena_copy(following->transaction->arena, clause->body, clause->body_count * sizeof(Literal)));
    EACH(literal, copy.body, following->command != NULL ? copy.body_count : 0, Literal)
        if (literal_reads_relation(literal) && strcmp(literal->atom.relation, following->name) == 0)
            TRY(follow_alteration(following, clause, &literal->atom));
    unparse_rule(text, &copy);
    return buffer_status(text);
}

typedef struct {
    const Catalog *catalog;
    const Statement *clause;
} Known;

/* Another relation of the clause may have been dropped, to be declared again later. It keeps its heading. */
static Status find_heading(const void *context, Arena *arena, const char *relation, const Heading **out) {
    const Known *known = context;
    TRY(scope_heading(&(Scope){.catalog = known->catalog}, arena, relation, out));
    EACH_LITERAL(literal, known->clause)
        if (*out == NULL && literal->atom.named != NULL && strcmp(literal->atom.relation, relation) == 0)
            *out = literal->atom.heading;
    return ENTAIL_OK;
}

static Status restate(const Following *following, const Statement *clause, Declaration **out) {
    Transaction *transaction = following->transaction;
    Buffer text FREED_BY(buffer_free) = buffer_make(transaction_memory(transaction));
    Program *program FREED_BY(program_release) = NULL;
    TRY(print_followed(following, clause, &text));
    TRY(program_reparse(transaction_memory(transaction), buffer_bytes(&text), &program));
    if (program->error_count > 0)
        return error_set(following->err, ENTAIL_CONFLICT, "The rule '%s' cannot follow: %s", clause->name,
                         program->errors->message);
    const Statement *again = program->statements;
    Headings headings = {find_heading, &(Known){transaction->catalog, clause}, false};
    Status status = statement_resolve(&program->arena, &headings, again, &again, following->err);
    if (status == ENTAIL_OK) status = statement_refusal(again, following->err);
    if (status == ENTAIL_VALIDATION)
        return error_wrap(following->err, ENTAIL_CONFLICT, "The rule '%s' must change first", clause->name);
    TRY(status);
    return declaration_of(transaction->catalog->memory, NULL, again, out, following->err);
}

static Status follow_clause(const Following *following, const char *rule, size_t number) {
    Transaction *transaction = following->transaction;
    const Statement *clause = catalog_find(transaction->catalog, rule)->clauses.items[number]->statement;
    if (!reads(clause, following->name) ||
        (following->command == NULL && scope_stale_atom(&(Scope){.catalog = transaction->catalog}, clause) == NULL))
        return ENTAIL_OK;
    Relation *edited = NULL;
    Declaration *restated = NULL;
    TRY(transaction_edit(transaction, rule, &edited));
    TRY(restate(following, clause, &restated));
    declaration_release(edited->clauses.items[number]);
    edited->clauses.items[number] = restated;
    return ENTAIL_OK;
}

Status rules_follow_columns(Transaction *transaction, const char *name, const Statement *command, uint32_t column,
                            Error *err) {
    Following following = {transaction, name, command, column, err};
    for (size_t i = 0; i < transaction->catalog->relations.count; i++)
        for (size_t j = 0; j < transaction->catalog->relations.items[i]->clauses.count; j++)
            TRY(follow_clause(&following, transaction->catalog->relations.items[i]->name, j));
    return ENTAIL_OK;
}

Status check_named_columns(const Transaction *transaction, Error *err) {
    const Catalog *catalog = transaction->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++)
        for (size_t j = 0; j < catalog->relations.items[i]->clauses.count; j++) {
            const Statement *clause = catalog->relations.items[i]->clauses.items[j]->statement;
            const Atom *stale = scope_stale_atom(&(Scope){.catalog = catalog}, clause);
            if (stale != NULL)
                return error_set(err, ENTAIL_CONFLICT, "The rule '%s' names columns of '%s'. Drop that rule first",
                                 clause->name, stale->relation);
        }
    return ENTAIL_OK;
}
