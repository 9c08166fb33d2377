#include "lang/suggest.h"

#include <stdio.h>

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

static bool is_letter(char c) { return is_lower(c) || is_upper(c); }

static bool has_four_letters(const char *name) {
    size_t letters = 0;
    for (; *name != '\0' && letters < 4; name++) letters += is_letter(*name);
    return letters == 4;
}

/* Parts are set apart by underscores, digits and capitals: XCoord has two, and so has UserID. */
static bool starts_part(const char *name, size_t at) {
    if (at == 0 || !is_letter(name[at - 1]) || !is_letter(name[at])) return true;
    return is_upper(name[at]) && (is_lower(name[at - 1]) || is_lower(name[at + 1]));
}

static bool is_deliberate(const char *name, size_t at) {
    return is_digit(name[at]) || (is_letter(name[at]) && starts_part(name, at) && starts_part(name, at + 1));
}

bool names_are_near(const char *a, const char *b) {
    size_t at = 0;
    while (a[at] != '\0' && a[at] == b[at]) at++;
    if (a[at] == b[at] || !has_four_letters(a) || !has_four_letters(b)) return false;
    if (is_deliberate(a, at) || is_deliberate(b, at)) return false;
    if (a[at] != '\0' && strcmp(a + at + 1, b + at) == 0) return true;
    if (b[at] != '\0' && strcmp(a + at, b + at + 1) == 0) return true;
    if (a[at] == '\0' || b[at] == '\0') return false;
    if (strcmp(a + at + 1, b + at + 1) == 0) return true;
    return a[at] == b[at + 1] && a[at + 1] == b[at] && strcmp(a + at + 2, b + at + 2) == 0;
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    if (suggestion->only_near) {
        if (names_are_near(suggestion->wanted, candidate) &&
            (suggestion->best == NULL || strcmp(candidate, suggestion->best) < 0))
            suggestion->best = candidate;
        return;
    }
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

const char *suggestion_or(Suggestion *suggestion, const char *otherwise) {
    if (suggestion->best == NULL) return otherwise;
    (void)snprintf(suggestion->text, sizeof suggestion->text, ". Did you mean '%s'?", suggestion->best);
    return suggestion->text;
}
