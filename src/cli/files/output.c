#include "cli/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "tabular/words.h"

static Status fail_to_write(const Output *output, Error *err) {
    return error_set(err, ENTAIL_IO, "cannot write %s: %s",
                     output->path[0] != '\0' ? output->path : "the output", strerror(errno));
}

static ssize_t write_packed(void *packer, const char *data, size_t size) {
    return (ssize_t)gzfwrite(data, 1, size, packer);
}

static int close_packed(void *packer) { return gzclose(packer) == Z_OK ? 0 : EOF; }

static Status compress_output(Output *output, Error *err) {
    int descriptor = dup(fileno(output->file));
    gzFile packer = descriptor >= 0 ? gzdopen(descriptor, "wb") : NULL;
    cookie_io_functions_t functions = {.write = write_packed, .close = close_packed};
    FILE *file = packer != NULL ? fopencookie(packer, "w", functions) : NULL;
    if (file == NULL) return fail_to_write(output, err);
    output->beneath = output->file;
    output->file = file;
    return ENTAIL_OK;
}

static FILE *open_draft(Output *output, const struct stat *old) {
    mode_t mask = umask(0);
    umask(mask);
    (void)snprintf(output->draft, sizeof output->draft, "%s.XXXXXX", output->path);
    int descriptor = mkostemp(output->draft, O_CLOEXEC);
    if (descriptor < 0) {
        output->draft[0] = '\0';
        return NULL;
    }
    (void)fchmod(descriptor, old != NULL ? old->st_mode & 0777 : 0666 & ~mask);
    return fdopen(descriptor, "w");
}

Status output_open(Output *output, const char *path, bool gzip, Error *err) {
    *output = (Output){.file = stdout};
    if (path == NULL || strcmp(path, "-") == 0) return ENTAIL_OK;
    struct stat old;
    bool exists = stat(path, &old) == 0, is_special = exists && !S_ISREG(old.st_mode);
    if (is_special || realpath(path, output->path) == NULL)
        (void)snprintf(output->path, PATH_MAX, "%s", path);
    output->file = is_special ? fopen(path, "we") : open_draft(output, exists ? &old : NULL);
    if (output->file == NULL) return fail_to_write(output, err);
    Bytes name = bytes_of(path);
    return gzip && take_suffix(&name, ".gz") ? compress_output(output, err) : ENTAIL_OK;
}

Status output_close(Output *output, Status status, Error *err) {
    if (output->file == NULL) return status;
    bool has_draft = output->draft[0] != '\0';
    bool sound = ferror(output->file) == 0;
    if (output->beneath != NULL) {
        sound &= fclose(output->file) == 0;
        output->file = output->beneath;
    }
    sound = sound && fflush(output->file) == 0 && (!has_draft || fsync(fileno(output->file)) == 0);
    if (output->file != stdout) sound &= fclose(output->file) == 0;
    output->file = NULL;
    if (status == ENTAIL_OK && (!sound || (has_draft && rename(output->draft, output->path) != 0)))
        status = fail_to_write(output, err);
    if (status != ENTAIL_OK && has_draft) (void)unlink(output->draft);
    return status;
}
