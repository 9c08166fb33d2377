#include "plan/columns.h"

#include "builtin/call.h"
#include "lang/unparse.h"

static Status collect(Arena *arena, const Term *term, bool *seen, VariableList *out) {
    if (term == NULL) return ENTAIL_OK;
    if (term->kind == TERM_VARIABLE && !seen[term->variable]) {
        seen[term->variable] = true;
        TRY_ALLOC(ARENA_PUSH(arena, *out, term->variable));
    }
    for (uint32_t i = 0; i < term->operand_count; i++) TRY(collect(arena, &term->operands[i], seen, out));
    return ENTAIL_OK;
}

Status later_columns(Arena *arena, const Statement *query, VariableList *out) {
    *out = (VariableList){0};
    if (query->body_count == 1) return ENTAIL_OK;
    bool *seen = ARENA_ARRAY(arena, bool, query->variable_count);
    TRY_ALLOC(seen);
    const Atom *first = &query->body[0].atom;
    for (uint32_t i = 0; i < first->term_count; i++)
        if (first->terms[i].kind == TERM_VARIABLE) seen[first->terms[i].variable] = true;
    for (const Literal *literal = query->body + 1; literal < query->body + query->body_count; literal++) {
        if (literal->kind == LITERAL_ATOM) {
            for (uint32_t i = 0; i < literal->atom.term_count; i++)
                TRY(collect(arena, &literal->atom.terms[i], seen, out));
        } else if (literal->kind != LITERAL_NEGATION) {
            TRY(collect(arena, literal->left, seen, out));
            TRY(collect(arena, literal->right, seen, out));
        }
    }
    return ENTAIL_OK;
}

static const char *name_of_term(Arena *arena, const Statement *query, const Term *term) {
    if (term->kind == TERM_WILDCARD) return "_";
    if (term->kind == TERM_VARIABLE) return arena_text(arena, bytes_of(query->variables[term->variable]));
    Buffer text FREED_BY(buffer_free) = buffer_make(arena->memory);
    Datum name = datum_null();
    if (term->kind == TERM_CONSTANT && term->constant.type != TYPE_NULL) { /* As `concat` writes it. */
        text.failed = builtin_call(FUNCTION_CONCAT, &term->constant, 1, &text, &name) != ENTAIL_OK;
    } else {
        unparse_term(&text, query, term);
        name = datum_string(buffer_bytes(&text));
    }
    const char *copy = text.failed ? NULL : arena_text(arena, datum_content(name));
    return copy;
}

Status column_names(Arena *arena, const Statement *query, const Statement *schema, const char *const **names,
                    size_t *count) {
    VariableList later;
    TRY(later_columns(arena, query, &later));
    const Atom *first = &query->body[0].atom;
    *count = first->term_count + later.count;
    const char **list = ARENA_ARRAY(arena, const char *, *count);
    TRY_ALLOC(list);
    for (size_t i = 0; i < *count; i++) {
        if (schema != NULL && schema->arity == *count)
            list[i] = arena_text(arena, bytes_of(schema->columns[i].name));
        else if (i < first->term_count)
            list[i] = name_of_term(arena, query, &first->terms[i]);
        else
            list[i] = arena_text(arena, bytes_of(query->variables[later.items[i - first->term_count]]));
        TRY_ALLOC(list[i]);
    }
    *names = list;
    return ENTAIL_OK;
}
