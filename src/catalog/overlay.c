#include "catalog/overlay.h"

#include "value/print.h"

void overlay_init(Overlay *overlay, Memory *memory, const Overlay *below) {
    *overlay = (Overlay){below, arena_make(memory), .facts_by_text = map_make(memory),
                         .fact_by_name = map_make(memory)};
}

void overlay_clear(Overlay *overlay) {
    Memory *memory = overlay->arena.memory;
    declarations_free(memory, &overlay->rules);
    declarations_free(memory, &overlay->schemas);
    LIST_FREE(memory, overlay->facts);
    map_free(&overlay->facts_by_text);
    map_free(&overlay->fact_by_name);
    arena_free(&overlay->arena);
    overlay->restoring = false;
}

static Status keep_fact(Overlay *overlay, const Statement *original, uint64_t alterations, Bytes text) {
    Arena *arena = &overlay->arena;
    OverlayFact *fact = ARENA_NEW(arena, OverlayFact);
    TRY_ALLOC(fact && LIST_RESERVE(arena->memory, overlay->facts, overlay->facts.count + 1));
    Statement *statement = &fact->statement;
    fact->alterations = alterations;
    statement->facts = original->facts;
    TRY_ALLOC(statement->name = arena_text(arena, bytes_of(original->name)));
    TRY_ALLOC(statement->facts.values =
                  arena_copy(arena, original->facts.values, original->facts.arity * sizeof(Datum)));
    for (uint32_t i = 0; i < statement->facts.arity; i++)
        TRY_ALLOC(datum_keep(arena, &statement->facts.values[i]));
    fact->text = (Bytes){arena_text(arena, text), text.length};
    TRY_ALLOC(fact->text.data);
    TRY(map_put(&overlay->facts_by_text, fact->text, fact));
    if (map_put(&overlay->fact_by_name, bytes_of(statement->name), fact) != ENTAIL_OK) {
        map_remove(&overlay->facts_by_text, fact->text);
        return ENTAIL_NO_MEMORY;
    }
    overlay->facts.items[overlay->facts.count++] = fact;
    return ENTAIL_OK;
}

Status overlay_add_fact(Overlay *overlay, const Statement *fact, uint64_t alterations, Error *err) {
    if (overlay->facts.count >= SESSION_FACTS_MAX)
        return error_set(
            err, ENTAIL_VALIDATION,
            "A session may hold %d session facts. Store them with +%s(...), or run .session clear.",
            SESSION_FACTS_MAX, fact->name);
    Buffer text FREED_BY(buffer_free) = buffer_make(overlay->arena.memory);
    buffer_printf(&text, "%s((", fact->name);
    for (uint32_t i = 0; i < fact->facts.arity; i++) {
        if (i > 0) buffer_text(&text, ", ");
        print_literal(&text, fact->facts.values[i]);
    }
    buffer_text(&text, "))");
    TRY(buffer_status(&text));
    if (map_get(&overlay->facts_by_text, buffer_bytes(&text)) == NULL)
        TRY(keep_fact(overlay, fact, alterations, buffer_bytes(&text)));
    return ENTAIL_OK;
}

Status overlay_add_rule(Overlay *overlay, const Statement *rule, Error *err) {
    if (overlay->rules.count >= SESSION_RULES_MAX)
        return error_set(err, ENTAIL_VALIDATION,
                         "A session may hold %d session rules. Store them with +, or run .session clear.",
                         SESSION_RULES_MAX);
    TRY_ALLOC(LIST_RESERVE(overlay->arena.memory, overlay->rules, overlay->rules.count + 1));
    TRY(declaration_of(overlay->arena.memory, NULL, rule, &overlay->rules.items[overlay->rules.count], err));
    overlay->rules.count++;
    return ENTAIL_OK;
}
