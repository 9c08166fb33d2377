/* The message for each kind of write. The peer's clients match some of these to the letter. */
#include <inttypes.h>

#include "request/run.h"

static Status say_counts(Run *run, const Statement *statement, size_t index, const Effect *effect) {
    bool inserts = statement->kind == STATEMENT_INSERT || is_conditional_insert(statement);
    const char *kind = inserts ? "insert" : (statement->kind == STATEMENT_UPDATE ? "update" : "delete");
    TRY_ALLOC(ARENA_PUSH(&run->arena, run->request.reply.statements,
                         (StatementCounts){index, kind, effect->inserted, effect->deleted}));
    switch (statement->kind) {
    case STATEMENT_INSERT:
        return run_say(run, "Inserted %" PRIu64 " fact(s) into '%s'.", effect->inserted, statement->name);
    case STATEMENT_DELETE:
        return run_say(run, "Deleted %" PRIu64 " %s from '%s'.", effect->deleted,
                       statement->facts.listed ? "fact(s)" : "facts", statement->name);
    case STATEMENT_DELETE_IF:
        return run_say(run, "Conditional delete: %" PRIu64 " fact(s) deleted from '%s'.", effect->deleted,
                       statement->name);
    default:
        return inserts ? run_say(run, "Conditional insert: %" PRIu64 " fact(s) inserted.", effect->inserted)
                       : run_say(run, "Update: %" PRIu64 " deleted, %" PRIu64 " inserted.", effect->deleted,
                                 effect->inserted);
    }
}

static Status say_matched(Run *run, const Statement *command, const Effect *effect) {
    bool clears = command->kind == COMMAND_CLEAR_PREFIX;
    if (effect->affected.count == 0)
        return run_say(run, "No %s matching prefix '%s'.", clears ? "relations" : "rules", command->name);
    Buffer text = buffer_make(&run->db->memory);
    if (clears)
        buffer_printf(&text, "Cleared %" PRIu64 " fact(s) from %zu relation(s)", effect->deleted,
                      effect->affected.count);
    if (!clears) buffer_printf(&text, "Dropped %zu rule(s)", effect->affected.count);
    buffer_printf(&text, " with prefix '%s': ", command->name);
    for (size_t i = 0; i < effect->affected.count; i++) {
        buffer_printf(&text, "%s%s", i > 0 ? ", " : "", effect->affected.items[i].name);
        if (clears) buffer_printf(&text, " (%" PRIu64 ")", effect->affected.items[i].rows);
    }
    return run_say_text(run, buffer_move(&text, &run->arena).data);
}

static Status say_setting(Run *run, const Statement *command, const Effect *effect) {
    bool of_key = command->kind == COMMAND_KEY;
    if (command->off && effect->removed)
        return run_say(run, "Relation '%s' no longer has %s.", command->name, of_key ? "a key" : "an expiry");
    if (command->off)
        return run_say(run, "Relation '%s' has no %s.", command->name, of_key ? "key" : "expiry");
    Buffer text = buffer_make(&run->db->memory);
    buffer_printf(&text, "%s declared: %s.", of_key ? "Key" : "Expiry", effect->description);
    if (effect->deleted > 0) buffer_printf(&text, " Deleted %" PRIu64 " expired fact(s).", effect->deleted);
    return run_say_text(run, buffer_move(&text, &run->arena).data);
}

static Status say_alteration(Run *run, const Statement *command) {
    if (command->alteration == ALTER_ADD)
        return run_say(run, "Column '%s' added to '%s'.", command->columns->name, command->name);
    if (command->alteration == ALTER_DROP)
        return run_say(run, "Column '%s' dropped from '%s'.", command->column.name, command->name);
    return run_say(run, "Column '%s' of '%s' renamed to '%s'.", command->column.name, command->name,
                   command->columns->name);
}

Status say_effect(Run *run, const Statement *statement, size_t index, const Effect *effect) {
    const char *name = statement->name;
    switch (statement->kind) {
    case STATEMENT_RULE: return run_say(run, "Rule '%s' registered.", name);
    case STATEMENT_SCHEMA:
        return run_say(run, "Schema for '%s' registered with %u columns (persistent)", name,
                       statement->arity);
    case STATEMENT_TOMBSTONES:
        return run_say(run, "Took %zu tombstone(s) for '%.*s'.", statement->facts.row_count,
                       (int)strlen(name) - 1, name);
    case STATEMENT_TYPE: return run_say(run, "Type '%s' declared.", name);
    case STATEMENT_DROP:
    case COMMAND_RULE_DROP: return run_say(run, "Rule '%s' dropped.", name);
    case COMMAND_RULE_CLEAR: return run_say(run, "Rule '%s' cleared.", name);
    case COMMAND_RULE_REMOVE:
        return effect->removed
                   ? run_say(run, "Rule '%s' deleted (last clause removed).", name)
                   : run_say(run, "Clause %" PRIu64 " removed from rule '%s'.", statement->position, name);
    case COMMAND_REL_ALTER: return say_alteration(run, statement);
    case COMMAND_REL_DROP: return run_say(run, "Relation '%s' dropped.", name);
    case COMMAND_RULE_DROP_PREFIX:
    case COMMAND_CLEAR_PREFIX: return say_matched(run, statement, effect);
    case COMMAND_KEY:
    case COMMAND_EXPIRE: return say_setting(run, statement, effect);
    case COMMAND_STRICT: return run_say(run, "Strict mode is %s.", statement->off ? "off" : "on");
    case COMMAND_INDEX:
        return effect->description != NULL
                   ? run_say(run, "Index '%s' created on %s.", statement->words[1], effect->description)
                   : run_say(run, "Index '%s' %s.", statement->words[1],
                             effect->removed ? "dropped" : "rebuilt");
    default:
        return is_guard(statement) ? run_say(run, "The guard holds.")
                                   : say_counts(run, statement, index, effect);
    }
}
