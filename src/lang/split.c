#include "lang/split.h"

#include "lang/text.h"

/* A block comment joins the lines that it spans. */
typedef struct {
    const char *first; /* The first visible character; NULL if only the end of the text was left. */
    size_t indent;
} LineStart;

typedef struct {
    size_t open_brackets;
    bool has_arrow;
    const char *visible_end;
} Scan;

bool takes_free_text(Bytes statement) {
    if (statement.data[0] != '.') return false;
    Bytes word = text_between(statement.data + 1, word_end(statement.data + 1, text_end(statement)));
    return starts_secret_command(statement) || word_matches(word, "load") || word_matches(word, "agent");
}

/* Empty at a comment. */
static Bytes take_free_word(const char **at, const char *end) {
    while (*at < end && (is_blank(**at) || is_line_break(**at))) ++*at;
    const char *start = *at;
    if (start == end || starts_comment(start, end)) return text_between(start, start);
    while (*at < end && !is_blank(**at) && !is_line_break(**at)) ++*at;
    return text_between(start, *at);
}

const char *patterns_start(Bytes statement) {
    enum { ISSUER_SETTING_WORDS = 6 };
    const char *at = statement.data, *end = text_end(statement);
    Bytes command = take_free_word(&at, end);
    bool is_issuer = word_matches(command, ".issuer");
    if (!(is_issuer || word_matches(command, ".apikey")) || !word_matches(take_free_word(&at, end), "create"))
        return NULL;
    for (int skipped = 0; skipped <= (is_issuer ? ISSUER_SETTING_WORDS : 0); skipped++)
        (void)take_free_word(&at, end);
    Bytes word = take_free_word(&at, end);
    if (!is_issuer && word.length > 0 && is_digit(word.data[0])) word = take_free_word(&at, end);
    if (!word_matches(word, "on")) return NULL;
    (void)take_free_word(&at, end);
    word = take_free_word(&at, end);
    return word_matches(word, "reads") || word_matches(word, "writes") ? word.data : NULL;
}

/* `at` is at the start of a line, or at a line break. */
static LineStart next_visible_line(const char *at, const char *end, bool in_brackets) {
    while (at < end) {
        const char *start = at;
        while (at < end && is_blank(*at)) at++;
        size_t indent = (size_t)(at - start);
        while (at < end && !is_line_break(*at)) {
            const char *past = NULL;
            if (is_blank(*at))
                past = at + 1;
            else if (starts_comment(at, end))
                past = comment_end(at, end);
            else if (*at == '%' && !in_brackets)
                past = line_end(at, end);
            if (past == NULL) return (LineStart){at, indent};
            at = past;
        }
        if (at < end) at++;
    }
    return (LineStart){0};
}

/* Skips a comment. One that is never closed counts as visible, so that the parser gets to see it. */
static const char *skip_comment(Scan *scan, const char *at, const char *end) {
    const char *past = comment_end(at, end);
    if (past != NULL) return past;
    scan->visible_end = end;
    return end;
}

static const char *scan_free_text(Scan *scan, const char *at, const char *end) {
    while (at < end && !is_line_break(*at)) {
        if (is_blank(*at)) {
            at++;
        } else if (starts_comment(at, end)) {
            at = skip_comment(scan, at, end);
        } else {
            while (at < end && !is_blank(*at) && !is_line_break(*at)) at++;
            scan->visible_end = at;
        }
    }
    return at;
}

static const char *scan_code(Scan *scan, const char *at, const char *end) {
    while (at < end) {
        switch (*at) {
        case '\n':
        case '\r': return at;
        case ' ':
        case '\t':
        case '\f':
        case '\v': at++; continue;
        case '/':
            if (!starts_comment(at, end)) break;
            at = skip_comment(scan, at, end);
            continue;
        case '"':
            /* The brackets that close on this line are lost in an open string. Spare the lines below. */
            if (!skip_string(&at, end)) scan->open_brackets = 0;
            break;
        case '(':
        case '[':
        case '{': scan->open_brackets++; break;
        case ')':
        case ']':
        case '}': scan->open_brackets -= scan->open_brackets > 0; break;
        case '<':
        case ':':
            scan->has_arrow |= end - at > 1 && at[1] == '-' && (*at == '<' || scan->open_brackets == 0);
            break;
        default: break;
        }
        scan->visible_end = ++at;
    }
    return at;
}

static bool is_unfinished(const Scan *scan, const char *start) {
    const char *last = scan->visible_end - 1;
    return scan->open_brackets > 0 || *last == ',' || (*last == '-' && last > start && last[-1] == '<');
}

/* Also lowers `*least_indent` to that of each of the statement's lines. */
static bool next_piece(Splitter *splitter, Piece *out, size_t *least_indent) {
    LineStart line = next_visible_line(splitter->at, splitter->end, false);
    if (line.first == NULL) return false;
    const char *start = line.first;
    bool free_text = takes_free_text(text_between(start, splitter->end));
    Scan scan = {.visible_end = start + 1};
    const char *patterns = free_text ? patterns_start(text_between(start, splitter->end)) : NULL;
    if (patterns != NULL) {
        free_text = false;
        line.first = scan.visible_end = patterns;
    }
    do {
        if (line.indent < *least_indent) *least_indent = line.indent;
        splitter->at = free_text ? scan_free_text(&scan, line.first, splitter->end)
                                 : scan_code(&scan, line.first, splitter->end);
        line = next_visible_line(splitter->at, splitter->end, scan.open_brackets > 0);
    } while (line.first != NULL &&
             (line.indent > splitter->shared_indent || (!free_text && is_unfinished(&scan, start))));
    *out = (Piece){text_between(start, scan.visible_end), scan.has_arrow};
    return true;
}

Splitter splitter_make(Bytes program) {
    if (program.length == 0) return (Splitter){0};
    Splitter splitter = {.at = program.data, .end = text_end(program)};
    if (program.length >= 3 && memcmp(program.data, "\xEF\xBB\xBF", 3) == 0) splitter.at += 3;

    size_t least = next_visible_line(splitter.at, splitter.end, false).indent;
    Splitter trial = {splitter.at, splitter.end, SIZE_MAX};
    Piece piece;
    while (least > 0 && next_piece(&trial, &piece, &least)) continue;
    splitter.shared_indent = least;
    return splitter;
}

bool splitter_next(Splitter *splitter, Piece *out) {
    size_t least_indent = 0;
    return splitter->at != splitter->end && next_piece(splitter, out, &least_indent);
}
