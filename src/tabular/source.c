#include "tabular/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "lang/text.h"
#include "tabular/cell_text.h"

enum { RAW_BYTES = 256 * 1024 };

#define NO_CONVERTER ((iconv_t)-1)

struct Source {
    Memory *memory;
    gzFile file;
    off_t start, size;
    const char *encoding;
    iconv_t converter;
    bool at_start, at_end;
    uint64_t line;
    size_t raw_used, raw_length;
    char raw[RAW_BYTES];
    char text[4 * RAW_BYTES];
};

static Status fail_system(Error *err, const char *doing) {
    return error_set(err, ENTAIL_IO, "%s: %s", doing, strerror(errno));
}

static Status copy_pipe(Source *source, int from, int to, Error *err) {
    for (ssize_t length; (length = read(from, source->raw, RAW_BYTES)) != 0;) {
        if (length < 0) return fail_system(err, "cannot read it");
        for (ssize_t done = 0, written; done < length; done += written)
            if ((written = write(to, source->raw + done, (size_t)(length - done))) < 0)
                return fail_system(err, "cannot copy it to a temporary file (TMPDIR)");
    }
    return lseek(to, 0, SEEK_SET) == 0 ? ENTAIL_OK : fail_system(err, "cannot read its temporary copy");
}

static Status copy_to_temporary(Source *source, int *descriptor, Error *err) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/entail-XXXXXX", folder != NULL && *folder ? folder : "/tmp");
    int copy = mkostemp(path, O_CLOEXEC);
    if (copy < 0) return fail_system(err, "cannot make a temporary file (TMPDIR)");
    unlink(path);
    Status status = copy_pipe(source, *descriptor, copy, err);
    close(*descriptor);
    *descriptor = copy;
    return status;
}

static Status open_file(Source *source, const char *path, Error *err) {
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return fail_system(err, "cannot open it");
    struct stat about;
    Status status = ENTAIL_OK;
    if (fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode))
        status = copy_to_temporary(source, &descriptor, err);
    if (status == ENTAIL_OK && fstat(descriptor, &about) == 0) {
        source->start = lseek(descriptor, 0, SEEK_CUR);
        source->size = about.st_size;
        source->file = gzdopen(descriptor, "rb");
    }
    if (source->file == NULL) {
        close(descriptor);
        return status != ENTAIL_OK ? status : ENTAIL_NO_MEMORY;
    }
    gzbuffer(source->file, RAW_BYTES / 4);
    return ENTAIL_OK;
}

static Status fill(Source *source, Error *err) {
    source->raw_length -= source->raw_used;
    memmove(source->raw, source->raw + source->raw_used, source->raw_length);
    source->raw_used = 0;
    unsigned wanted = (unsigned)(RAW_BYTES - source->raw_length);
    int length = gzread(source->file, source->raw + source->raw_length, wanted);
    int fault;
    gzerror(source->file, &fault);
    if (fault == Z_ERRNO) return fail_system(err, "cannot read it");
    if (fault == Z_BUF_ERROR)
        return error_set(err, ENTAIL_VALIDATION, "the gzip data ends too soon: the file was cut short");
    if (length < 0) return error_set(err, ENTAIL_VALIDATION, "the gzip data is damaged");
    source->raw_length += (size_t)length;
    source->at_end = (unsigned)length < wanted;
    return ENTAIL_OK;
}

#define MAGIC(text)                                                                                          \
    { text, sizeof(text) - 1 }

static bool starts_with(const Source *source, Bytes magic) {
    return source->raw_length >= magic.length && memcmp(source->raw, magic.data, magic.length) == 0;
}

static Status refuse_other_formats(const Source *source, Error *err) {
    static const struct {
        Bytes magic;
        const char *advice;
    } FORMATS[] = {
        {MAGIC("PK\3\4"), "a workbook (.xlsx, .ods) or a zip archive. Save the sheet as CSV, or unpack it"},
        {MAGIC("\xD0\xCF\x11\xE0"), "an Excel workbook (.xls). Save the sheet as CSV"},
        {MAGIC("PAR1\x15"), "a Parquet file. Convert it to CSV or JSON Lines"},
        {MAGIC("SQLite format 3"), "an SQLite database. Export a table with sqlite3 -csv -header"},
        {MAGIC("%PDF-"), "a PDF document, not a table"},
        {MAGIC("<?xml"), "XML. Convert it to CSV or JSON"},
        {MAGIC("<!DOCTYPE"), "a web page, not a table"},
        {MAGIC("<!doctype"), "a web page, not a table"},
        {MAGIC("<html"), "a web page, not a table"},
        {MAGIC("\x28\xB5\x2F\xFD"), "compressed with zstd. Pipe it in through zstdcat"},
        {MAGIC("\3757zXZ"), "compressed with xz. Pipe it in through xzcat"},
        {MAGIC("BZh91AY"), "compressed with bzip2. Pipe it in through bzcat"},
    };
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (starts_with(source, FORMATS[i].magic))
            return error_set(err, ENTAIL_VALIDATION, "this is %s", FORMATS[i].advice);
    if (source->raw_length >= 512 && memcmp(source->raw + 257, "ustar", 5) == 0 && source->raw[99] == 0)
        return error_set(err, ENTAIL_VALIDATION, "this is a tar archive. Unpack it");
    return ENTAIL_OK;
}

static const char *encoding_of(const Source *source, const char *named) {
    static const struct {
        Bytes magic;
        const char *name;
    } MARKS[] = {{MAGIC("\xFF\xFE\0\0"), "UTF-32LE"},
                 {MAGIC("\0\0\xFE\xFF"), "UTF-32BE"},
                 {MAGIC("\xFF\xFE"), "UTF-16LE"},
                 {MAGIC("\xFE\xFF"), "UTF-16BE"},
                 {MAGIC("\xEF\xBB\xBF"), "UTF-8"}};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (starts_with(source, MARKS[i].magic)) return MARKS[i].name;
    return named != NULL ? named : "UTF-8";
}

static Status start(Source *source, const char *path, const char *encoding, Error *err) {
    TRY(open_file(source, path, err));
    TRY(fill(source, err));
    TRY(refuse_other_formats(source, err));
    source->encoding = encoding_of(source, encoding);
    source->converter = iconv_open("UTF-8", source->encoding);
    if (source->converter == NO_CONVERTER)
        return error_set(err, ENTAIL_VALIDATION, "unknown encoding '%s': iconv -l lists them",
                         source->encoding);
    return source_rewind(source, err);
}

Status source_open(Memory *memory, const char *path, const char *encoding, Source **out, Error *err) {
    Source *source = MEMORY_NEW(memory, Source);
    TRY_ALLOC(source);
    source->memory = memory;
    source->converter = NO_CONVERTER;
    Status status = start(source, path, encoding, err);
    if (status == ENTAIL_OK)
        *out = source;
    else
        source_close(source);
    return status;
}

void source_close(Source *source) {
    if (source == NULL) return;
    if (source->file != NULL) gzclose(source->file);
    if (source->converter != NO_CONVERTER) iconv_close(source->converter);
    MEMORY_DELETE(source->memory, source);
}

Status source_rewind(Source *source, Error *err) {
    if (gzrewind(source->file) != 0) return fail_system(err, "cannot read it again");
    source->raw_used = source->raw_length = 0;
    source->line = 1;
    source->at_start = true;
    source->at_end = false;
    (void)iconv(source->converter, NULL, NULL, NULL, NULL);
    return ENTAIL_OK;
}

static uint64_t count_lines(Bytes text) {
    uint64_t count = 0;
    const char *end = text.data + text.length;
    for (const char *at = text.data; (at = memchr(at, '\n', (size_t)(end - at))) != NULL; at++) count++;
    return count;
}

/* False if it stopped at bytes that the encoding does not have. */
static bool decode(Source *source, Bytes *out) {
    char *from = source->raw, *to = source->text;
    size_t left = source->raw_length, room = sizeof source->text;
    bool stopped = iconv(source->converter, &from, &left, &to, &room) == (size_t)-1;
    bool invalid = stopped && errno != E2BIG && (errno != EINVAL || source->at_end);
    /* Some decoders hold a letter back, in case an accent follows it. */
    if (source->at_end && !stopped) invalid = iconv(source->converter, NULL, NULL, &to, &room) == (size_t)-1;
    *out = (Bytes){source->text, (size_t)(to - source->text)};
    source->raw_used = source->raw_length - left;
    return !invalid;
}

Status source_read(Source *source, Bytes *out, Error *err) {
    TRY(fill(source, err));
    bool is_decoded = decode(source, out);
    const char *invalid = find_invalid_utf8(*out); /* iconv lets through what lies past Unicode. */
    if (invalid != NULL) *out = text_between(out->data, invalid);
    /* UTF-16 with no mark can be valid UTF-8, but no table or script has a zero byte in its first line. */
    Bytes rest = *out, first_line = source->at_start ? take_until(&rest, '\n') : bytes_of("");
    bool has_zero = first_line.length > 0 && memchr(first_line.data, '\0', first_line.length) != NULL;
    if (!has_zero) source->line += count_lines(*out);
    if (!is_decoded || invalid != NULL || has_zero)
        return fail_at_line(
            err, source->line,
            ": this is not text in %s. Save the file as UTF-8, or name its encoding, as in --encoding %s",
            source->encoding, has_zero ? "utf-16le" : "windows-1252");
    while (source->at_start && take_prefix(out, "\uFEFF")) continue;
    source->at_start = false;
    return ENTAIL_OK;
}

bool source_is_at_end(const Source *source) { return source->at_end; }

double source_progress(const Source *source) {
    off_t size = source->size - source->start;
    return size > 0 ? (double)(gzoffset(source->file) - source->start) / (double)size : 1;
}

Status source_read_file(const char *path, const char *encoding, Buffer *out, Error *err) {
    Source *source = NULL;
    Status status = source_open(out->memory, path, encoding, &source, err);
    for (Bytes piece;
         status == ENTAIL_OK && (status = source_read(source, &piece, err)) == ENTAIL_OK && piece.length > 0;)
        buffer_append(out, piece.data, piece.length);
    source_close(source);
    return status == ENTAIL_OK ? buffer_status(out) : status;
}
