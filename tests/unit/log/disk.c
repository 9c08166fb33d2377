/* The log on the real file system. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

typedef struct {
    Fixture fixture;
    char root[PATH_BYTES / 2], data[PATH_BYTES];
} Disk;

static int set_up(void **state) {
    static Disk disk;
    const char *temporary = getenv("TMPDIR");
    (void)snprintf(disk.root, sizeof disk.root, "%s/entail-XXXXXX", temporary != NULL ? temporary : "/tmp");
    if (mkdtemp(disk.root) == NULL) return -1;
    (void)snprintf(disk.data, sizeof disk.data, "%s//my data/", disk.root);
    fixture_start(&disk.fixture, sim_new(0));
    memory_init(&disk.fixture.memory, env_posix(), 0);
    disk.fixture.directory = disk.data;
    *state = &disk;
    return 0;
}

static void remove_entry(void *context, const char *name) {
    char path[2 * PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s%s", ((Disk *)context)->data, name);
    (void)unlink(path);
}

static int tear_down(void **state) {
    Disk *disk = *state;
    fixture_finish(&disk->fixture);
    Dir dir;
    Error err;
    if (dir_open(env_posix(), disk->data, &dir, &err) != ENTAIL_OK) return -1;
    bool removed =
        dir_list(&dir, remove_entry, disk, &err) == ENTAIL_OK && dir_delete(&dir, &err) == ENTAIL_OK;
    dir_close(&dir);
    return removed ? rmdir(disk->root) : -1;
}

static unsigned mode_of(const Disk *disk, const char *name) {
    char path[2 * PATH_BYTES];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s%s", disk->data, name);
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static void commits_and_checkpoints_last_and_are_private(void **state) {
    Disk *disk = *state;
    Fixture *fixture = &disk->fixture;
    assert_reopens_with(fixture, "");
    assert_ok(commit(fixture, "a"));
    assert_ok(finish_checkpoint(fixture, begin_checkpoint(fixture), "A"));
    assert_ok(commit(fixture, "b"));
    assert_reopens_with(fixture, "[A]b ");
    assert_int_equal(mode_of(disk, ""), 0700);
    assert_int_equal(mode_of(disk, "checkpoint"), 0600);
    assert_int_equal(mode_of(disk, SEGMENT_2), 0600);
}

static Status open_meanwhile(void *context, Bytes record, bool from_checkpoint, Error *err) {
    (void)record;
    (void)from_checkpoint;
    (void)err;
    Fixture *fixture = context;
    assert_int_equal(open_log(fixture), ENTAIL_CONFLICT);
    return ENTAIL_OK;
}

static void the_lock_names_its_holder(void **state) {
    Fixture *fixture = &((Disk *)*state)->fixture;
    assert_ok(open_log(fixture));
    assert_ok(commit(fixture, "a"));
    char holder[64];
    (void)snprintf(holder, sizeof holder, "my data is in use by the process with pid %d", getpid());
    assert_int_equal(read_log(fixture), ENTAIL_CONFLICT);
    assert_contains(fixture->err.message, holder);

    close_log(fixture);
    LogOptions options = {.directory = fixture->directory, .replay = open_meanwhile, .context = fixture};
    Error err = {0};
    assert_ok(log_read(&fixture->memory, &options, &err));
    assert_contains(fixture->err.message, "in use by a check or a backup");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(commits_and_checkpoints_last_and_are_private, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_lock_names_its_holder, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
