/* Keys on the stored relations, and a relation of leases that expire. */
#include <inttypes.h>

#include "generate/generator.h"

#define FORMAT(generator, ...) region_printf((generator)->region, __VA_ARGS__)

/* Never on the edges, which would then make few cycles. */
static const char *const KEYS = ".key f(2)|.key f(1)|.key f(2, 1)|.key f(2) version 1|.key v(1)|"
                                ".key v(1) version 2|.key v(1) version 2|.key v(2)|.key w(1, 2) version 3|"
                                ".key w(2) version 3|.key w(3, 1)|.key w(2, 1)|"
                                ".key v(1) version 2 keep 5ms|.key w(1, 2) version 3 keep 0s";
static const char *const LEASE_KEYS = ".key lease(job)|.key lease(holder)|.key lease(job) version until|"
                                      ".key lease(until, job)|.key lease off|"
                                      ".key lease(job) version holder|.key lease(job) version holder keep "
                                      "6ms|.key lease(job) version until keep 3ms";

Script settings_set_up(Generator *generator) {
    Script steps = {0};
    generator->has_keys = chance(generator, 35);
    generator->has_leases = chance(generator, 25);
    generator->now_ms = CLOCK_START_MS;
    if (generator->has_keys) {
        APPEND(generator->region, steps,
               "type Node: any\n+f(a: any, b: any)\n+v(a: any, b: any)\n+w(a: any, b: any, c: any)");
        for (int i = 0; i < 3; i++) APPEND(generator->region, steps, one_of(generator, KEYS));
    }
    if (!generator->has_leases) return steps;
    APPEND(generator->region, steps,
           "+lease(job: any, holder: any, until: any)\n.expire lease until\n"
           "+chain(A, B) <- lease(A, B, _)\n+chain(A, C) <- chain(A, B), lease(B, C, _)\n"
           "+idle(A) <- e(A, _), !lease(A, _, _)\n+next(B, min<T>) <- lease(_, B, T)");
    APPEND(generator->region, steps, one_of(generator, LEASE_KEYS));
    APPEND(generator->region, steps, ".subscribe leases ?lease(A, B, T)");
    APPEND(
        generator->region, steps,
        FORMAT(generator, ".subscribe expiring %s", one_of(generator, "?chain(A, B)|?idle(A)|?next(B, T)")));
    return steps;
}

static const char *any_time(Generator *generator) {
    if (chance(generator, 6))
        return one_of(generator, "null|0|-9223372036854775808|9223372036854775807|2251799813685246|2e12|"
                                 "999999999|1000000000|100000000000|100000000001|\"soon\"");
    return FORMAT(generator, "%" PRId64, generator->now_ms - 1 + roll(generator, 10));
}

static const char *lease_write(Generator *generator) {
    unsigned dice = roll(generator, 100);
    if (dice < 8) return one_of(generator, LEASE_KEYS);
    if (dice < 16)
        return one_of(generator, ".expire lease off|.expire lease until|.expire lease 3|.expire lease job");
    if (dice < 24) return "-lease(A, @n, T) <- lease(A, _, T)";
    if (dice < 34) return "-lease(A, B, T), +lease(A, B, U) <- lease(A, B, T), U = T + 2, A = @n";
    const char *time = any_time(generator);
    if (dice < 48) return FORMAT(generator, "insert lease(A, @n, %s) <- idle(A)", time);
    if (dice < 70) return FORMAT(generator, "+lease(@n, @n, %s)", time);
    return FORMAT(generator, "+lease[(@n, @n, %s), (@n, @n, %s), (@n, @n, %s)]", time, any_time(generator),
                  time);
}

static const char *key_write(Generator *generator) {
    unsigned dice = roll(generator, 100);
    if (dice < 35) return one_of(generator, KEYS);
    if (dice < 42)
        return one_of(generator, "+v(a: Node, b: any)|+v(a: float, b: any)|+w(a: Node, b: Node, c: any)|"
                                 "-v(A, B) <- v(A, B)\n+v(a: float, b: any)\n+v(@n, @v)|"
                                 "+w(a: float, b: float, c: any)\n+w(@n, @n, @c)|+p0(a: Node, b: any)|"
                                 "-v(A, B) <- v(A, B)\n+v(a: int, b: any)|+v(a: any, b: string)|"
                                 "type Node: float|type Node: int?|type Node: any|type Node: Small");
    if (dice < 54)
        return one_of(generator, ".key f off|.key v off|.key w off|.key p0(1)|.key ghost(1)|.key v(3)|"
                                 ".key w(1) version 1|.key f(b)|+f(A, B) <- e(A, B)");
    return one_of(generator, "+v[(@n, @v), (@n, @v), (@n, @v), (@n, @v), (@n, @v)]|"
                             "+w[(@n, @n, @c), (@n, @n, @c), (@n, @n, @c), (@n, @n, @c)]|"
                             "insert v(A, K) <- w(A, _, K)|insert f(A, B), v(B, @v) <- e(A, B), A = @n|"
                             "+v(@n, @t)|+v[(@n, @t), (@n, @t), (@n, @t)]|-v(A, B) <- v(A, B), A = @n|"
                             "-w(A, B, K) <- w(A, B, K), B = @n|-v(@n, @v)|-w[(@n, @n, @c), (@n, @n, @c)]|"
                             "insert w(A, B, @c) <- e(A, B)|insert v(@n, B) <- v(_, B)");
}

const char *settings_write(Generator *generator) {
    if (generator->has_leases && chance(generator, 30))
        return fill_constants(generator, lease_write(generator));
    if (generator->has_keys && chance(generator, 20)) return fill_constants(generator, key_write(generator));
    return NULL;
}

const char *settings_pass_time(Generator *generator) {
    bool reads_clock = generator->point_kind == POINTS_TIMES;
    if (!(generator->has_leases || reads_clock) || !chance(generator, 20)) return NULL;
    /* A wall clock may be set back. The model does not say what has expired then. */
    bool goes_back = !generator->has_leases && !generator->has_keys && chance(generator, 8);
    generator->now_ms += (goes_back ? -1 : 1) * (int64_t)(1 + roll(generator, 4));
    return FORMAT(generator, "%s%" PRId64, chance(generator, 20) ? RESTART_AT_TEXT : CLOCK_TEXT,
                  generator->now_ms);
}
