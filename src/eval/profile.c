#include "eval/circuit.h"

/* A slice is named for its relation, and then "[bf]" and so on. The planner's own tables start with '$'. */
static Bytes head_of(const Table *table) {
    return (Bytes){table->spec->name, strcspn(table->spec->name, "[$")};
}

static RuleTime *find_or_add(Profile *profile, Bytes head) {
    for (size_t i = 0; i < profile->rules.count; i++)
        if (bytes_equal(bytes_of(profile->rules.items[i].head), head)) return &profile->rules.items[i];
    if (profile->rules.count == PROFILE_RULES_MAX) return NULL;
    RuleTime rule = {.head = arena_text(profile->arena, head)};
    if (rule.head == NULL || !ARENA_PUSH(profile->arena, profile->rules, rule)) return NULL;
    return &profile->rules.items[profile->rules.count - 1];
}

void profile_note(Profile *profile, const Stratum *stratum, int64_t us) {
    bool noted[PROFILE_RULES_MAX] = {0};
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Bytes head = head_of(stratum->tables[i]);
        RuleTime *rule = head.length > 0 ? find_or_add(profile, head) : NULL;
        if (rule == NULL || noted[rule - profile->rules.items]) continue;
        noted[rule - profile->rules.items] = true;
        rule->us += us;
        rule->recursive |= stratum->recursive;
    }
}
