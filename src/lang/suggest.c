#include "lang/suggest.h"

#include <string.h>

#include "lang/text.h"

enum { LONGEST = 64 }; /* Longer names are not compared. */

static bool same_letter(char a, char b) {
    return (is_upper(a) ? a - 'A' + 'a' : a) == (is_upper(b) ? b - 'A' + 'a' : b);
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* How many letters must be added, dropped, changed or swapped with a neighbour. Case is free. */
static size_t edit_distance(Bytes a, Bytes b) {
    size_t rows[3][LONGEST + 1] = {{0}};
    for (size_t j = 0; j <= b.length; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a.length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.length; j++) {
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.length % 3][b.length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    Bytes wanted = {suggestion->wanted, strnlen(suggestion->wanted, LONGEST + 1)};
    Bytes offered = {candidate, strnlen(candidate, LONGEST + 1)};
    if (wanted.length > LONGEST || offered.length > LONGEST || bytes_equal(wanted, offered)) return;
    size_t allowed = least(wanted.length / 3, 2);
    if (wanted.length > offered.length + allowed || offered.length > wanted.length + allowed) return;
    size_t distance = edit_distance(wanted, offered);
    if (distance > allowed) return;
    /* A tie goes by the alphabet, so that the order of the offers does not matter. */
    if (suggestion->best == NULL || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
