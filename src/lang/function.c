#include "lang/function.h"

#include "base/status.h"

static const struct {
    const char *name;
    uint32_t argument_count;
    bool gives_bool;
} FUNCTIONS[FUNCTION_COUNT] = {
    [FUNCTION_ABS] = {"abs", 1, false},
    [FUNCTION_ABS_INT64] = {"abs_int64", 1, false},
    [FUNCTION_ABS_FLOAT64] = {"abs_float64", 1, false},
    [FUNCTION_SQRT] = {"sqrt", 1, false},
    [FUNCTION_POW] = {"pow", 2, false},
    [FUNCTION_LOG] = {"log", 1, false},
    [FUNCTION_EXP] = {"exp", 1, false},
    [FUNCTION_SIN] = {"sin", 1, false},
    [FUNCTION_COS] = {"cos", 1, false},
    [FUNCTION_TAN] = {"tan", 1, false},
    [FUNCTION_FLOOR] = {"floor", 1, false},
    [FUNCTION_CEIL] = {"ceil", 1, false},
    [FUNCTION_SIGN] = {"sign", 1, false},
    [FUNCTION_TO_FLOAT] = {"to_float", 1, false},
    [FUNCTION_TO_INT] = {"to_int", 1, false},
    [FUNCTION_MIN_VAL] = {"min_val", 2, false},
    [FUNCTION_MAX_VAL] = {"max_val", 2, false},
    [FUNCTION_LEN] = {"len", 1, false},
    [FUNCTION_UPPER] = {"upper", 1, false},
    [FUNCTION_LOWER] = {"lower", 1, false},
    [FUNCTION_TRIM] = {"trim", 1, false},
    [FUNCTION_SUBSTR] = {"substr", 3, false},
    [FUNCTION_REPLACE] = {"replace", 3, false},
    [FUNCTION_CONCAT] = {"concat", 3, false},
    [FUNCTION_TIME_NOW] = {"time_now", 0, false},
    [FUNCTION_TIME_DIFF] = {"time_diff", 2, false},
    [FUNCTION_TIME_ADD] = {"time_add", 2, false},
    [FUNCTION_TIME_SUB] = {"time_sub", 2, false},
    [FUNCTION_TIME_BEFORE] = {"time_before", 2, true},
    [FUNCTION_TIME_AFTER] = {"time_after", 2, true},
    [FUNCTION_TIME_BETWEEN] = {"time_between", 3, true},
    [FUNCTION_POINT_IN_INTERVAL] = {"point_in_interval", 3, true},
    [FUNCTION_WITHIN_LAST] = {"within_last", 3, true},
    [FUNCTION_INTERVALS_OVERLAP] = {"intervals_overlap", 4, true},
    [FUNCTION_INTERVAL_CONTAINS] = {"interval_contains", 4, true},
    [FUNCTION_INTERVAL_DURATION] = {"interval_duration", 2, false},
    [FUNCTION_TIME_DECAY] = {"time_decay", 3, false},
    [FUNCTION_TIME_DECAY_LINEAR] = {"time_decay_linear", 3, false},
    [FUNCTION_EUCLIDEAN] = {"euclidean", 2, false},
    [FUNCTION_COSINE] = {"cosine", 2, false},
    [FUNCTION_DOT] = {"dot", 2, false},
    [FUNCTION_MANHATTAN] = {"manhattan", 2, false},
    [FUNCTION_NORMALIZE] = {"normalize", 1, false},
    [FUNCTION_VEC_DIM] = {"vec_dim", 1, false},
    [FUNCTION_VEC_ADD] = {"vec_add", 2, false},
    [FUNCTION_VEC_SCALE] = {"vec_scale", 2, false},
    [FUNCTION_QUANTIZE_LINEAR] = {"quantize_linear", 1, false},
    [FUNCTION_QUANTIZE_SYMMETRIC] = {"quantize_symmetric", 1, false},
    [FUNCTION_DEQUANTIZE] = {"dequantize", 1, false},
    [FUNCTION_DEQUANTIZE_SCALED] = {"dequantize_scaled", 2, false},
    [FUNCTION_EUCLIDEAN_INT8] = {"euclidean_int8", 2, false},
    [FUNCTION_COSINE_INT8] = {"cosine_int8", 2, false},
    [FUNCTION_DOT_INT8] = {"dot_int8", 2, false},
    [FUNCTION_MANHATTAN_INT8] = {"manhattan_int8", 2, false},
    [FUNCTION_LSH_BUCKET] = {"lsh_bucket", 3, false},
    [FUNCTION_LSH_PROBES] = {"lsh_probes", 3, false},
    [FUNCTION_LSH_MULTI_PROBE] = {"lsh_multi_probe", 4, false},
};

static const char *const AGGREGATES[] = {
    [AGGREGATE_COUNT] = "count",
    [AGGREGATE_COUNT_DISTINCT] = "count_distinct",
    [AGGREGATE_SUM] = "sum",
    [AGGREGATE_AVG] = "avg",
    [AGGREGATE_MIN] = "min",
    [AGGREGATE_MAX] = "max",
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
uint32_t function_argument_count(Function function) { return FUNCTIONS[function].argument_count; }
bool function_gives_bool(Function function) { return FUNCTIONS[function].gives_bool; }
const char *aggregate_name(AggregateKind kind) { return AGGREGATES[kind]; }

const char *comparison_symbol(Comparison comparison) {
    static const char *const symbols[] = {"=", "!=", "<", "<=", ">", ">="};
    return symbols[comparison];
}

const char *arithmetic_symbol(Arithmetic arithmetic) {
    static const char *const symbols[] = {"+", "-", "*", "/", "%"};
    return symbols[arithmetic];
}
