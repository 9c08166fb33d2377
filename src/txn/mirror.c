#include "txn/mirror.h"

#include "txn/writes.h"

Status mirror_assign(Transaction *transaction, const char *name, const char *source, Error *err) {
    const char *former = relation_source(catalog_find(transaction->catalog, name));
    ASSERT(source == NULL || former == NULL || strcmp(source, former) == 0);
    if ((source == NULL) == (former == NULL)) return ENTAIL_OK;
    Setting setting = {SETTING_SOURCE, .name = source != NULL ? source : former};
    return transaction_set(transaction, name, &setting, source == NULL, &(bool){false}, err);
}

Status mirror_open(Transaction *transaction, const char *name, uint32_t arity, StoredRelation *stored,
                   Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, name);
    if (relation == NULL || !relation->has_facts) {
        Relation *made = NULL;
        TRY(transaction_edit(transaction, name, &made));
        made->arity = arity;
        made->has_facts = true;
        relation = made;
    }
    ASSERT(relation->arity == arity);
    return transaction_open(transaction, relation, stored, err);
}

static Status refuse(const Relation *relation, Error *err) {
    const char *source = relation_source(relation);
    if (name_is_hidden(source))
        return error_set(err, ENTAIL_VALIDATION, "'%s' is read-only while the graph has a source",
                         relation->name);
    return error_set(err, ENTAIL_VALIDATION, "'%s' is read-only: it follows the source '%s'. Change it there",
                     relation->name, source);
}

static bool may_change(const Transaction *transaction) {
    bool is_fork = transaction->working->edit.floor != 0;
    return transaction->caller.is_source || is_fork;
}

Status mirror_check_rows(const Transaction *transaction, const Relation *relation, Error *err) {
    return relation_source(relation) == NULL || may_change(transaction) ? ENTAIL_OK : refuse(relation, err);
}

static bool keeps_definition(const Relation *before, const Relation *after) {
    static const SettingKind KINDS[] = {SETTING_KEY, SETTING_VERSION, SETTING_EXPIRY};
    bool keeps = relation_source(after) != NULL && after->schema == before->schema;
    for (size_t i = 0; keeps && i < COUNT_OF(KINDS); i++)
        keeps = relation_setting(after, KINDS[i]) == relation_setting(before, KINDS[i]);
    return keeps;
}

Status mirror_check_definitions(const Transaction *transaction, Error *err) {
    for (size_t i = 0; !may_change(transaction) && i < transaction->relations.count; i++) {
        const char *name = transaction->relations.items[i];
        const Relation *before = catalog_find(transaction->target.catalog, name);
        if (relation_source(before) != NULL &&
            !keeps_definition(before, catalog_find(transaction->catalog, name)))
            return refuse(before, err);
    }
    return ENTAIL_OK;
}
