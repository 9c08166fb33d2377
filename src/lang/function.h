/* The language's functions, aggregates and operators. What they compute is in builtin/. */
#pragma once

#include <stdint.h>

#include "value/datum.h"

/* A bit for each ValueType. lang/types.h adds flags above those. */
typedef uint16_t TypeSet;

enum {
    TYPES_NULL = 1 << TYPE_NULL,
    TYPES_BOOL = 1 << TYPE_BOOL,
    TYPES_INT = 1 << TYPE_INT,
    TYPES_FLOAT = 1 << TYPE_FLOAT,
    TYPES_DECIMAL = 1 << TYPE_DECIMAL,
    TYPES_STRING = 1 << TYPE_STRING,
    TYPES_VECTOR = 1 << TYPE_VECTOR,
    TYPES_QVECTOR = 1 << TYPE_QVECTOR,
    TYPES_NUMBER = TYPES_INT | TYPES_FLOAT,
    TYPES_NUMERIC = TYPES_NUMBER | TYPES_DECIMAL,
    TYPES_BITS = 2 * TYPES_QVECTOR - 1,
    /* Of a value that nothing is known about. Decimals are stored only where a schema says so, and so are always
     * known of. */
    TYPES_ALL = TYPES_BITS & ~TYPES_DECIMAL,
};

/* Each family is one unbroken range. The numbers are never stored. */
typedef enum {
    FUNCTION_ABS,
    FUNCTION_ABS_INT64,
    FUNCTION_ABS_FLOAT64,
    FUNCTION_SQRT,
    FUNCTION_POW,
    FUNCTION_LOG,
    FUNCTION_EXP,
    FUNCTION_SIN,
    FUNCTION_COS,
    FUNCTION_TAN,
    FUNCTION_FLOOR,
    FUNCTION_CEIL,
    FUNCTION_SIGN,
    FUNCTION_TO_FLOAT,
    FUNCTION_TO_INT,
    FUNCTION_DIV,
    FUNCTION_MIN_VAL,
    FUNCTION_MAX_VAL,

    FUNCTION_LEN,
    FUNCTION_UPPER,
    FUNCTION_LOWER,
    FUNCTION_TRIM,
    FUNCTION_SUBSTR,
    FUNCTION_REPLACE,
    FUNCTION_CONCAT,

    FUNCTION_STARTS_WITH,
    FUNCTION_ENDS_WITH,
    FUNCTION_CONTAINS,
    FUNCTION_REGEX_MATCH,
    FUNCTION_SPLIT_PART,
    FUNCTION_SEMVER_CMP,

    FUNCTION_IF, /* The evaluator computes only the operand that it picks. */
    FUNCTION_IS_NULL,
    FUNCTION_COALESCE,
    FUNCTION_PARSE_INT,
    FUNCTION_PARSE_FLOAT,
    FUNCTION_PARSE_TIME,
    FUNCTION_TO_DECIMAL,
    FUNCTION_ROUND,
    FUNCTION_TO_STRING,

    FUNCTION_TIME_NOW,
    FUNCTION_TIME_DIFF,
    FUNCTION_TIME_ADD,
    FUNCTION_TIME_SUB,
    FUNCTION_TIME_BEFORE,
    FUNCTION_TIME_AFTER,
    FUNCTION_TIME_BETWEEN,
    FUNCTION_POINT_IN_INTERVAL,
    FUNCTION_WITHIN_LAST,
    FUNCTION_INTERVALS_OVERLAP,
    FUNCTION_INTERVAL_CONTAINS,
    FUNCTION_INTERVAL_DURATION,
    FUNCTION_TIME_DECAY,
    FUNCTION_TIME_DECAY_LINEAR,

    FUNCTION_DATE_TRUNC,
    FUNCTION_DATE_PART,
    FUNCTION_FORMAT_TIME,

    FUNCTION_JSON_GET,

    FUNCTION_NFC,
    FUNCTION_UNACCENT,

    FUNCTION_EUCLIDEAN,
    FUNCTION_COSINE,
    FUNCTION_DOT,
    FUNCTION_MANHATTAN,
    FUNCTION_NORMALIZE,
    FUNCTION_VEC_DIM,
    FUNCTION_VEC_ADD,
    FUNCTION_VEC_SCALE,

    FUNCTION_QUANTIZE_LINEAR,
    FUNCTION_QUANTIZE_SYMMETRIC,
    FUNCTION_DEQUANTIZE,
    FUNCTION_DEQUANTIZE_SCALED,
    FUNCTION_EUCLIDEAN_INT8,
    FUNCTION_COSINE_INT8,
    FUNCTION_DOT_INT8,
    FUNCTION_MANHATTAN_INT8,

    FUNCTION_LSH_BUCKET,
    FUNCTION_LSH_PROBES,
    FUNCTION_LSH_MULTI_PROBE,

    FUNCTION_COUNT
} Function;

enum {
    FUNCTION_ARGUMENTS_MAX = 4, /* Of a function that does not take any number. */
    LSH_PROBES_MAX = 39774,     /* A bucket of 62 bits, and all that are up to three flips from it. */
};

typedef enum {
    ARITHMETIC_ADD,
    ARITHMETIC_SUBTRACT,
    ARITHMETIC_MULTIPLY,
    ARITHMETIC_DIVIDE,
    ARITHMETIC_REMAINDER
} Arithmetic;

typedef enum {
    COMPARE_EQUAL,
    COMPARE_NOT_EQUAL,
    COMPARE_LESS,
    COMPARE_LESS_EQUAL,
    COMPARE_GREATER,
    COMPARE_GREATER_EQUAL
} Comparison;

typedef enum {
    AGGREGATE_COUNT,
    AGGREGATE_COUNT_DISTINCT,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_MEDIAN,
    AGGREGATE_PERCENTILE,
    AGGREGATE_COLLECT,
    AGGREGATE_TOP_K, /* This and those after it are rankings. */
    AGGREGATE_TOP_K_THRESHOLD,
    AGGREGATE_WITHIN_RADIUS,
} AggregateKind;

/* Both ignore case, and are false for an unknown name. */
bool function_find(Bytes name, Function *out);
bool aggregate_find(Bytes name, AggregateKind *out);

const char *function_name(Function function);
uint32_t function_least_arguments(Function function);
uint32_t function_most_arguments(Function function);
/* Besides null, which almost any may give, a float in place of an int that does not fit, and decimals for
 * decimals. */
TypeSet function_gives(Function function);
/* A call with an argument of any other type gives null. What takes a float takes a decimal. `argument` counts from 0. */
TypeSet function_takes(Function function, size_t argument);

const char *aggregate_name(AggregateKind kind);
const char *comparison_symbol(Comparison comparison);
const char *arithmetic_symbol(Arithmetic arithmetic);

/* Whether `text` is `word`, which is in lower case, but for the case of ASCII letters. */
bool word_matches(Bytes text, const char *word);
