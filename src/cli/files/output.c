#include "cli/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "tabular/cell_text.h"

static Status fail_to_write(const Output *output, Error *err) {
    return error_set(err, ENTAIL_IO, "cannot write %s: %s",
                     output->path[0] != '\0' ? output->path : "the output", strerror(errno));
}

static ssize_t write_compressed(void *compressor, const char *data, size_t size) {
    return (ssize_t)gzfwrite(data, 1, size, compressor);
}

static int close_compressed(void *compressor) { return gzclose(compressor) == Z_OK ? 0 : EOF; }

static Status compress_output(Output *output, Error *err) {
    int descriptor = dup(fileno(output->file));
    gzFile compressor = descriptor >= 0 ? gzdopen(descriptor, "wb") : NULL;
    cookie_io_functions_t functions = {.write = write_compressed, .close = close_compressed};
    FILE *file = compressor != NULL ? fopencookie(compressor, "w", functions) : NULL;
    if (file == NULL) return fail_to_write(output, err);
    output->underlying = output->file;
    output->file = file;
    return ENTAIL_OK;
}

static FILE *open_temporary(Output *output, const struct stat *old) {
    mode_t mask = umask(0);
    umask(mask);
    (void)snprintf(output->temporary_path, sizeof output->temporary_path, "%s.XXXXXX", output->path);
    int descriptor = mkostemp(output->temporary_path, O_CLOEXEC);
    if (descriptor < 0) {
        output->temporary_path[0] = '\0';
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
    output->file = is_special ? fopen(path, "we") : open_temporary(output, exists ? &old : NULL);
    if (output->file == NULL) return fail_to_write(output, err);
    Bytes name = bytes_of(path);
    return gzip && take_suffix(&name, ".gz") ? compress_output(output, err) : ENTAIL_OK;
}

Status output_close(Output *output, Status status, Error *err) {
    if (output->file == NULL) return status;
    bool has_temporary = output->temporary_path[0] != '\0';
    bool sound = ferror(output->file) == 0;
    if (output->underlying != NULL) {
        sound &= fclose(output->file) == 0;
        output->file = output->underlying;
    }
    sound = sound && fflush(output->file) == 0 && (!has_temporary || fsync(fileno(output->file)) == 0);
    if (output->file != stdout) sound &= fclose(output->file) == 0;
    output->file = NULL;
    if (status == ENTAIL_OK &&
        (!sound || (has_temporary && rename(output->temporary_path, output->path) != 0)))
        status = fail_to_write(output, err);
    if (status != ENTAIL_OK && has_temporary) (void)unlink(output->temporary_path);
    return status;
}
