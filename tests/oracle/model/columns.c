#include "model/columns.h"

#include "model/slips.h"

static const Heading *heading_now(Context *context, const World *world, const char *relation) {
    return world->relations[context_relation(context, relation)].heading;
}

static Statement *editable(Region *region, const Statement *statement) {
    Statement *copy = region_copy(region, statement, sizeof *copy, sizeof *copy);
    size_t size = statement->body_count * sizeof(Literal);
    copy->body = region_copy(region, statement->body, size, size + statement->target_count * sizeof(Literal));
    size = statement->target_count * sizeof(Target);
    copy->targets = region_copy(region, statement->targets, size, size);
    copy->names_columns = false;
    return copy;
}

/* With a name of NULL it is a wildcard. */
static Term new_variable(Region *region, Statement *statement, const char *name) {
    size_t size = statement->variable_count * sizeof name;
    statement->variables =
        (const char **)region_copy(region, (const void *)statement->variables, size, size + sizeof name);
    statement->variables[statement->variable_count] = name;
    return (Term){name == NULL ? TERM_WILDCARD : TERM_VARIABLE, .variable = statement->variable_count++};
}

typedef enum { IN_BODY, IN_INSERT, IN_DELETE } Use;

/* An insert takes the columns that it leaves out from `replaced`, if that is not NULL. */
static bool resolve_atom(Region *region, Statement *statement, const Heading *heading, Use use,
                         const Atom *replaced, Atom *atom) {
    if (heading == NULL) return false;
    Term *terms = NEW(region, Term, heading->count);
    NamedColumn *named = NEW(region, NamedColumn, atom->named_count);
    uint32_t found = 0;
    for (uint32_t column = 0; column < heading->count; column++) {
        uint32_t nth = 0;
        while (nth < atom->named_count && strcmp(atom->named[nth].name, heading->names[column]) != 0) nth++;
        if (nth < atom->named_count) {
            terms[column] = *atom_written_term(atom, nth);
            named[nth] = (NamedColumn){atom->named[nth].name, .position = column};
            found++;
        } else if (use != IN_INSERT) {
            terms[column] = new_variable(region, statement, use == IN_BODY ? NULL : "_");
        } else if (replaced != NULL && replaced->term_count == heading->count) {
            terms[column] = replaced->terms[column];
        } else if (!heading->nullable[column]) {
            return false;
        }
    }
    *atom = (Atom){atom->relation, atom->place, terms, heading->count, atom->named_count, named, heading};
    return found == atom->named_count;
}

static bool resolve_target(Region *region, Statement *update, const Heading *heading, Target *target) {
    Atom *atom = &target->atom;
    const Atom *replaced = NULL;
    unsigned deletes = 0;
    EACH(other, update->targets, update->target_count, const Target) {
        if (other->inserts || strcmp(other->atom.relation, atom->relation) != 0) continue;
        replaced = &other->atom;
        deletes++;
    }
    if (!resolve_atom(region, update, heading, target->inserts ? IN_INSERT : IN_DELETE, replaced, atom))
        return false;
    if (atom->named_count == atom->term_count) return true;
    /* A delete that leaves columns out has to find its rows. */
    if (!target->inserts) update->body[update->body_count++] = (Literal){LITERAL_ATOM, .atom = *atom};
    return !target->inserts || deletes < 2;
}

static bool resolve_rows(Region *region, const Heading *heading, Statement *statement) {
    if (heading == NULL) return false;
    const Facts given = statement->facts;
    Facts *facts = &statement->facts;
    *facts = (Facts){NEW(region, Datum, given.row_count * heading->count), .row_count = given.row_count,
                     .arity = heading->count};
    facts->computed.items = NEW(region, ComputedValue, given.computed.count);
    for (size_t row = 0, at = 0; row < given.row_count; row++) {
        bool *is_given = NEW(region, bool, heading->count);
        for (; at < given.row_ends[row]; at++) {
            uint32_t column = position_among(heading->names, heading->count, given.named[at].name);
            if (column == heading->count) return false;
            size_t index = row * heading->count + column;
            is_given[column] = true;
            facts->values[index] = given.values[at];
            EACH(computed, given.computed.items, given.computed.count, const ComputedValue)
                if (computed->index == at)
                    facts->computed.items[facts->computed.count++] = (ComputedValue){index, computed->term};
        }
        for (uint32_t column = 0; column < heading->count; column++)
            if (!is_given[column] && (statement->kind == STATEMENT_DELETE || !heading->nullable[column]))
                return false;
    }
    return true;
}

const Statement *columns_resolve(Context *context, const World *world, const Statement *statement) {
    if (!statement->names_columns) return statement;
    Region *region = context->region;
    Statement *copy = editable(region, statement);
    if (copy->facts.named != NULL)
        return resolve_rows(region, heading_now(context, world, copy->name), copy) ? copy : NULL;
    /* It must be safe without the atoms that its targets add. */
    const Body *written = copy->target_count > 0 ? body_prepare(context, statement) : NULL;
    if (written != NULL && !(written->safe && body_binds_targets(written))) return NULL;
    EACH(literal, copy->body, copy->body_count, Literal) {
        Atom *atom = &literal->atom;
        if (atom->named != NULL &&
            !resolve_atom(region, copy, heading_now(context, world, atom->relation), IN_BODY, NULL, atom))
            return NULL;
    }
    for (int inserts = 0; inserts < 2; inserts++)
        EACH(target, copy->targets, copy->target_count, Target)
            if (target->inserts == inserts && target->atom.named != NULL &&
                !resolve_target(region, copy, heading_now(context, world, target->atom.relation), target))
                return NULL;
    return copy;
}

const Statement *columns_pin(Context *context, const World *world, const Statement *query) {
    const Statement *resolved = columns_resolve(context, world, query);
    if (resolved == NULL) return NULL;
    Statement *pinned = editable(context->region, resolved);
    EACH(literal, pinned->body, pinned->body_count, Literal) {
        const Heading *heading =
            is_relational(literal) ? heading_now(context, world, literal->atom.relation) : NULL;
        if (heading != NULL && heading->count == literal->atom.term_count) literal->atom.heading = heading;
    }
    return pinned;
}

static uint32_t position_now(const Heading *former, uint32_t column, const Heading *now) {
    return position_among(now->origins, now->count, former->origins[column]);
}

/* Each term goes to where its column is now, if it is still there. New columns get wildcards. */
static void move_terms(Region *region, Statement *statement, const Heading *former, const Heading *now,
                       Atom *atom) {
    Term *terms = NEW(region, Term, now->count);
    for (uint32_t i = 0; i < now->count; i++) {
        uint32_t source = position_now(now, i, former);
        terms[i] = source < former->count ? atom->terms[source] : new_variable(region, statement, NULL);
    }
    NamedColumn *named = atom->named != NULL ? NEW(region, NamedColumn, atom->named_count) : NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; named != NULL && i < atom->named_count; i++) {
        uint32_t position = position_now(former, atom->named[i].position, now);
        if (position < now->count) named[count++] = (NamedColumn){now->names[position], .position = position};
    }
    *atom = (Atom){atom->relation, atom->place, terms, now->count, count, named, atom->heading};
}

/* False if the atom reads a column that is gone. With `is_shown` it reads them all. */
static bool can_follow(const Atom *atom, const Heading *now, bool is_shown, bool *is_stale) {
    uint32_t kept = 0;
    *is_stale |= atom->named == NULL && now->count != atom->term_count;
    for (uint32_t i = 0; i < atom->term_count; i++) {
        uint32_t position = position_now(atom->heading, i, now);
        if (position == now->count && (is_shown || atom->terms[i].kind != TERM_WILDCARD)) return false;
        kept += position < now->count;
        *is_stale |= atom->named == NULL && position != i;
    }
    EACH(named, atom->named, atom->named_count, const NamedColumn) {
        uint32_t position = position_now(atom->heading, named->position, now);
        *is_stale |= position == now->count || strcmp(now->names[position], named->name) != 0;
    }
    return kept > 0;
}

static bool reads_a_moved_name(const Atom *atom, const Heading *now) {
    for (uint32_t from = 0; now != NULL && now->count == atom->term_count && from < now->count; from++)
        for (uint32_t to = 0; to < now->count; to++)
            if (from != to && strcmp(atom->heading->names[from], now->names[to]) == 0 &&
                (atom->terms[from].kind != TERM_WILDCARD || atom->terms[to].kind != TERM_WILDCARD))
                return true;
    return false;
}

const Statement *columns_follow(Context *context, const World *world, const Statement *pinned,
                                bool *is_stale) {
    Statement *query = NULL;
    for (uint32_t i = 0; i < pinned->body_count; i++) {
        const Atom *atom = &pinned->body[i].atom;
        if (atom->heading == NULL) continue;
        const Heading *now = heading_now(context, world, atom->relation);
        /* An atom that lists its columns follows only .rel alter. */
        if (now == atom->heading ||
            (atom->named == NULL && (now != NULL ? now->alterations : 0) == atom->heading->alterations)) {
            if (reads_a_moved_name(atom, now)) return NULL;
            continue;
        }
        if (now == NULL || !can_follow(atom, now, i == 0 && query_leading_columns(pinned) > 0, is_stale))
            return NULL;
        if (query == NULL) query = editable(context->region, pinned);
        move_terms(context->region, query, atom->heading, now, &query->body[i].atom);
    }
    return query != NULL ? query : pinned;
}

static bool names_have_changed(const Atom *atom, const Heading *now) {
    return atom->named != NULL && (now == NULL || !headings_agree(atom->heading, now));
}

bool columns_have_changed(Context *context, const World *world, const Statement *rule) {
    EACH_LITERAL(literal, rule)
        if (is_relational(literal) &&
            names_have_changed(&literal->atom, heading_now(context, world, literal->atom.relation)))
            return true;
    return false;
}

/* A rule may lose a column only if it ignores it, and an atom must have a column left to name. */
static bool follows_alteration(Region *region, Statement *rule, const Heading *former, const Heading *now,
                               Atom *atom) {
    for (uint32_t i = 0; i < atom->term_count; i++) {
        const Term *term = &atom->terms[i];
        bool is_ignored = term->kind == TERM_WILDCARD ||
                          (term->kind == TERM_VARIABLE && variable_uses(rule, term->variable) == 1);
        if (position_now(former, i, now) == now->count && !is_ignored) return false;
    }
    move_terms(region, rule, former, now, atom);
    if (atom->named != NULL) atom->heading = now;
    return atom->named == NULL || atom->named_count > 0;
}

/* NULL if it cannot follow. A new schema, unlike an alteration, matters only to atoms that name columns. */
static const Statement *rewritten(Context *context, const World *world, unsigned relation,
                                  const Heading *former, const Statement *rule) {
    const Heading *now = world->relations[relation].heading;
    bool is_altered = former != NULL && former->alterations != now->alterations;
    Statement *copy = editable(context->region, rule);
    bool has_changed = false;
    EACH(literal, copy->body, copy->body_count, Literal) {
        Atom *atom = &literal->atom;
        if (!is_relational(literal) || context_relation(context, atom->relation) != relation ||
            (is_altered ? atom->term_count != former->count : !names_have_changed(atom, now)))
            continue;
        has_changed = true;
        if (is_altered ? !follows_alteration(context->region, copy, former, now, atom)
                       : !resolve_atom(context->region, copy, now, IN_BODY, NULL, atom))
            return NULL;
    }
    return has_changed ? copy : rule;
}

Status columns_rewrite_rules(Context *context, World *world, unsigned relation, const Heading *former) {
    for (unsigned reader = 0; reader < context->name_count; reader++) {
        Relation *held = &world->relations[reader];
        if (!(world->depends[reader] & relation_bit(relation))) continue;
        const Clause **clauses = NEW(context->region, const Clause *, held->clause_count);
        for (size_t i = 0; i < held->clause_count; i++) {
            const Statement *rule = rewritten(context, world, relation, former, held->clauses[i]->statement);
            if (rule == NULL) return ENTAIL_CONFLICT;
            clauses[i] = clause_of(context, body_prepare(context, rule), NULL);
            if (!clauses[i]->safe) return ENTAIL_CONFLICT;
        }
        held->clauses = clauses;
    }
    world_rules_changed(world, relation);
    return ENTAIL_OK;
}
