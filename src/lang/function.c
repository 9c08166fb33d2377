#include "lang/function.h"

#include "base/status.h"

static const struct {
    const char *name;
    uint32_t least, most; /* Arguments. */
    TypeSet gives;
    TypeSet takes[3]; /* The last that is given stands for all further arguments. */
} FUNCTIONS[FUNCTION_COUNT] = {
    [FUNCTION_ABS] = {"abs", 1, 1, TYPES_NUMBER, {TYPES_NUMBER}},
    [FUNCTION_ABS_INT64] = {"abs_int64", 1, 1, TYPES_INT, {TYPES_INT}},
    [FUNCTION_ABS_FLOAT64] = {"abs_float64", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_SQRT] = {"sqrt", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_POW] = {"pow", 2, 2, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_LOG] = {"log", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_EXP] = {"exp", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_SIN] = {"sin", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_COS] = {"cos", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_TAN] = {"tan", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_FLOOR] = {"floor", 1, 1, TYPES_INT, {TYPES_NUMBER}},
    [FUNCTION_CEIL] = {"ceil", 1, 1, TYPES_INT, {TYPES_NUMBER}},
    [FUNCTION_SIGN] = {"sign", 1, 1, TYPES_INT, {TYPES_NUMBER}},
    [FUNCTION_TO_FLOAT] = {"to_float", 1, 1, TYPES_FLOAT, {TYPES_NUMBER}},
    [FUNCTION_TO_INT] = {"to_int", 1, 1, TYPES_INT, {TYPES_NUMBER}},
    [FUNCTION_DIV] = {"div", 2, 2, TYPES_INT, {TYPES_NUMBER}},
    [FUNCTION_MIN_VAL] = {"min_val", 2, 2, TYPES_NUMBER | TYPES_STRING, {TYPES_NUMBER | TYPES_STRING}},
    [FUNCTION_MAX_VAL] = {"max_val", 2, 2, TYPES_NUMBER | TYPES_STRING, {TYPES_NUMBER | TYPES_STRING}},
    [FUNCTION_LEN] = {"len", 1, 1, TYPES_INT, {TYPES_STRING}},
    [FUNCTION_UPPER] = {"upper", 1, 1, TYPES_STRING, {TYPES_STRING}},
    [FUNCTION_LOWER] = {"lower", 1, 1, TYPES_STRING, {TYPES_STRING}},
    [FUNCTION_TRIM] = {"trim", 1, 1, TYPES_STRING, {TYPES_STRING}},
    [FUNCTION_SUBSTR] = {"substr", 3, 3, TYPES_STRING, {TYPES_STRING, TYPES_INT}},
    [FUNCTION_REPLACE] = {"replace", 3, 3, TYPES_STRING, {TYPES_STRING}},
    [FUNCTION_CONCAT] = {"concat", 1, UINT32_MAX, TYPES_STRING, {TYPES_ALL & ~TYPES_NULL}},
    [FUNCTION_STARTS_WITH] = {"starts_with", 2, 2, TYPES_BOOL, {TYPES_STRING}},
    [FUNCTION_ENDS_WITH] = {"ends_with", 2, 2, TYPES_BOOL, {TYPES_STRING}},
    [FUNCTION_CONTAINS] = {"contains", 2, 2, TYPES_BOOL, {TYPES_STRING}},
    [FUNCTION_REGEX_MATCH] = {"regex_match", 2, 2, TYPES_BOOL, {TYPES_STRING}},
    [FUNCTION_SPLIT_PART] = {"split_part", 3, 3, TYPES_STRING, {TYPES_STRING, TYPES_STRING, TYPES_INT}},
    [FUNCTION_SEMVER_CMP] = {"semver_cmp", 2, 2, TYPES_INT, {TYPES_STRING}},
    [FUNCTION_IF] = {"if", 3, 3, TYPES_ALL, {TYPES_ALL}},
    [FUNCTION_IS_NULL] = {"is_null", 1, 1, TYPES_BOOL, {TYPES_ALL}},
    [FUNCTION_COALESCE] = {"coalesce", 1, UINT32_MAX, TYPES_ALL, {TYPES_ALL}},
    [FUNCTION_PARSE_INT] = {"parse_int", 1, 1, TYPES_INT, {TYPES_STRING | TYPES_INT}},
    [FUNCTION_PARSE_FLOAT] = {"parse_float", 1, 1, TYPES_FLOAT, {TYPES_STRING | TYPES_NUMBER}},
    [FUNCTION_PARSE_TIME] = {"parse_time", 1, 1, TYPES_INT, {TYPES_STRING | TYPES_INT}},
    [FUNCTION_TO_DECIMAL] = {"to_decimal", 1, 1, TYPES_DECIMAL, {TYPES_STRING | TYPES_NUMBER}},
    [FUNCTION_ROUND] = {"round", 1, 2, TYPES_NUMBER, {TYPES_NUMBER, TYPES_INT}},
    [FUNCTION_TO_STRING] = {"to_string", 1, 1, TYPES_STRING, {TYPES_ALL & ~TYPES_NULL}},
    [FUNCTION_TIME_NOW] = {"time_now", 0, 0, TYPES_INT, {TYPES_INT}},
    [FUNCTION_TIME_DIFF] = {"time_diff", 2, 2, TYPES_INT, {TYPES_INT}},
    [FUNCTION_TIME_ADD] = {"time_add", 2, 2, TYPES_INT, {TYPES_INT}},
    [FUNCTION_TIME_SUB] = {"time_sub", 2, 2, TYPES_INT, {TYPES_INT}},
    [FUNCTION_TIME_BEFORE] = {"time_before", 2, 2, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_TIME_AFTER] = {"time_after", 2, 2, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_TIME_BETWEEN] = {"time_between", 3, 3, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_POINT_IN_INTERVAL] = {"point_in_interval", 3, 3, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_WITHIN_LAST] = {"within_last", 3, 3, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_INTERVALS_OVERLAP] = {"intervals_overlap", 4, 4, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_INTERVAL_CONTAINS] = {"interval_contains", 4, 4, TYPES_BOOL, {TYPES_INT}},
    [FUNCTION_INTERVAL_DURATION] = {"interval_duration", 2, 2, TYPES_INT, {TYPES_INT}},
    [FUNCTION_TIME_DECAY] = {"time_decay", 3, 3, TYPES_FLOAT, {TYPES_INT}},
    [FUNCTION_TIME_DECAY_LINEAR] = {"time_decay_linear", 3, 3, TYPES_FLOAT, {TYPES_INT}},
    [FUNCTION_DATE_TRUNC] = {"date_trunc", 2, 3, TYPES_INT, {TYPES_STRING, TYPES_INT, TYPES_STRING}},
    [FUNCTION_DATE_PART] = {"date_part", 2, 3, TYPES_NUMBER, {TYPES_STRING, TYPES_INT, TYPES_STRING}},
    [FUNCTION_FORMAT_TIME] = {"format_time", 1, 2, TYPES_STRING, {TYPES_INT, TYPES_STRING}},
    [FUNCTION_JSON_GET] = {"json_get",
                           2,
                           UINT32_MAX,
                           TYPES_BOOL | TYPES_NUMBER | TYPES_STRING,
                           {TYPES_STRING, TYPES_STRING | TYPES_INT}},
    [FUNCTION_NFC] = {"nfc", 1, 1, TYPES_STRING, {TYPES_STRING}},
    [FUNCTION_UNACCENT] = {"unaccent", 1, 1, TYPES_STRING, {TYPES_STRING}},
    [FUNCTION_EUCLIDEAN] = {"euclidean", 2, 2, TYPES_FLOAT, {TYPES_VECTOR}},
    [FUNCTION_COSINE] = {"cosine", 2, 2, TYPES_FLOAT, {TYPES_VECTOR}},
    [FUNCTION_DOT] = {"dot", 2, 2, TYPES_FLOAT, {TYPES_VECTOR}},
    [FUNCTION_MANHATTAN] = {"manhattan", 2, 2, TYPES_FLOAT, {TYPES_VECTOR}},
    [FUNCTION_NORMALIZE] = {"normalize", 1, 1, TYPES_VECTOR, {TYPES_VECTOR}},
    [FUNCTION_VEC_DIM] = {"vec_dim", 1, 1, TYPES_INT, {TYPES_VECTOR}},
    [FUNCTION_VEC_ADD] = {"vec_add", 2, 2, TYPES_VECTOR, {TYPES_VECTOR}},
    [FUNCTION_VEC_SCALE] = {"vec_scale", 2, 2, TYPES_VECTOR, {TYPES_VECTOR, TYPES_NUMBER}},
    [FUNCTION_QUANTIZE_LINEAR] = {"quantize_linear", 1, 1, TYPES_QVECTOR, {TYPES_VECTOR}},
    [FUNCTION_QUANTIZE_SYMMETRIC] = {"quantize_symmetric", 1, 1, TYPES_QVECTOR, {TYPES_VECTOR}},
    [FUNCTION_DEQUANTIZE] = {"dequantize", 1, 1, TYPES_VECTOR, {TYPES_QVECTOR}},
    [FUNCTION_DEQUANTIZE_SCALED] = {"dequantize_scaled", 2, 2, TYPES_VECTOR, {TYPES_QVECTOR, TYPES_NUMBER}},
    [FUNCTION_EUCLIDEAN_INT8] = {"euclidean_int8", 2, 2, TYPES_FLOAT, {TYPES_QVECTOR}},
    [FUNCTION_COSINE_INT8] = {"cosine_int8", 2, 2, TYPES_FLOAT, {TYPES_QVECTOR}},
    [FUNCTION_DOT_INT8] = {"dot_int8", 2, 2, TYPES_FLOAT, {TYPES_QVECTOR}},
    [FUNCTION_MANHATTAN_INT8] = {"manhattan_int8", 2, 2, TYPES_FLOAT, {TYPES_QVECTOR}},
    [FUNCTION_LSH_BUCKET] = {"lsh_bucket", 3, 3, TYPES_INT, {TYPES_VECTOR, TYPES_NUMBER}},
    [FUNCTION_LSH_PROBES] = {"lsh_probes", 3, 3, TYPES_VECTOR, {TYPES_NUMBER}},
    [FUNCTION_LSH_MULTI_PROBE] = {"lsh_multi_probe", 4, 4, TYPES_VECTOR, {TYPES_VECTOR, TYPES_NUMBER}},
};

static const char *const AGGREGATES[] = {
    [AGGREGATE_COUNT] = "count",
    [AGGREGATE_COUNT_DISTINCT] = "count_distinct",
    [AGGREGATE_SUM] = "sum",
    [AGGREGATE_AVG] = "avg",
    [AGGREGATE_MIN] = "min",
    [AGGREGATE_MAX] = "max",
    [AGGREGATE_MEDIAN] = "median",
    [AGGREGATE_PERCENTILE] = "percentile",
    [AGGREGATE_COLLECT] = "collect",
    [AGGREGATE_TOP_K] = "top_k",
    [AGGREGATE_TOP_K_THRESHOLD] = "top_k_threshold",
    [AGGREGATE_WITHIN_RADIUS] = "within_radius",
};

bool word_matches(Bytes text, const char *word) {
    for (size_t i = 0; i < text.length; i++) {
        int letter = (unsigned char)text.data[i];
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
        if (word[i] == '\0' || letter != word[i]) return false;
    }
    return word[text.length] == '\0';
}

bool function_find(Bytes name, Function *out) {
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        if (!word_matches(name, FUNCTIONS[i].name)) continue;
        *out = (Function)i;
        return true;
    }
    return false;
}

bool aggregate_find(Bytes name, AggregateKind *out) {
    if (word_matches(name, "countdistinct")) name = bytes_of(AGGREGATES[AGGREGATE_COUNT_DISTINCT]);
    for (size_t i = 0; i < COUNT_OF(AGGREGATES); i++) {
        if (!word_matches(name, AGGREGATES[i])) continue;
        *out = (AggregateKind)i;
        return true;
    }
    return false;
}

const char *function_name(Function function) { return FUNCTIONS[function].name; }
uint32_t function_least_arguments(Function function) { return FUNCTIONS[function].least; }
uint32_t function_most_arguments(Function function) { return FUNCTIONS[function].most; }
TypeSet function_gives(Function function) { return FUNCTIONS[function].gives; }

TypeSet function_takes(Function function, size_t argument) {
    const TypeSet *takes = FUNCTIONS[function].takes;
    size_t last = takes[2] != 0 ? 2 : takes[1] != 0;
    TypeSet types = takes[argument < last ? argument : last];
    return types | ((types & TYPES_FLOAT) != 0 ? TYPES_DECIMAL : 0);
}

const char *aggregate_name(AggregateKind kind) { return AGGREGATES[kind]; }

const char *comparison_symbol(Comparison comparison) {
    static const char *const symbols[] = {"=", "!=", "<", "<=", ">", ">="};
    return symbols[comparison];
}

const char *arithmetic_symbol(Arithmetic arithmetic) {
    static const char *const symbols[] = {"+", "-", "*", "/", "%"};
    return symbols[arithmetic];
}
