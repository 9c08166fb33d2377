/* Runs a target on the files of a folder, with any compiler and no fuzzer. */
#include <glob.h>
#include <stdio.h>

#include "target.h"

int main(int count, char **arguments) {
    static uint8_t input[1 << 20];
    glob_t paths;
    ASSERT(count == 2);
    int unmatched = glob(arguments[1], 0, NULL, &paths);
    ASSERT(unmatched == 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        (void)fprintf(stderr, "%s\n", paths.gl_pathv[i]);
        FILE *file = fopen(paths.gl_pathv[i], "rb");
        ASSERT(file != NULL);
        size_t size = fread(input, 1, sizeof input, file);
        (void)fclose(file);
        LLVMFuzzerTestOneInput(input, size);
    }
    globfree(&paths);
    return 0;
}
