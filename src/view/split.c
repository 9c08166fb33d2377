/* Finds out whose constants make a shared view fail, by trying them in ever smaller sets. Views that were set
 * apart stay so until their subscribers leave. */
#include "view/view.h"

/* If every set fails, splitting only multiplies the work, so there is a limit to it. */
enum { PARTS = 8, VIEWS_APART_MAX = 256 };

static void set_apart(View *view) {
    view->views->views_apart += !view->apart;
    view->apart = true;
    shape_note_recipe(view->shape);
}

static Status split_off(View *view, size_t count) {
    Memory *memory = view->views->options.memory;
    LIST(Channel *) channels = {0};
    TRY_ALLOC(LIST_RESERVE(memory, channels, count));
    for (size_t position = 0; channels.count < count;)
        channels.items[channels.count++] = map_next(&view->channels, &position);
    View *part = NULL;
    Status status = view_add_lane(view, &part);
    if (status == ENTAIL_OK) set_apart(part);
    if (status == ENTAIL_OK) status = view_copy_rows(view->views, &view->published, &part->published);
    for (size_t i = 0; status == ENTAIL_OK && i < count; i++) status = channel_move(channels.items[i], part);
    if (part != NULL) view_free_if_unused(part);
    LIST_FREE(memory, channels);
    return status;
}

bool view_split(View *view) {
    if (view->parameter_count == 0 || view->views->views_apart >= VIEWS_APART_MAX) return false;
    set_apart(view);
    size_t before = view->channels.count;
    for (size_t parts = before < PARTS ? before : PARTS; parts > 1; parts--)
        if (split_off(view, view->channels.count / parts) != ENTAIL_OK) break;
    if (view->channels.count == before) return false;
    view->failure = ENTAIL_OK;
    view_start_over(view);
    return true;
}
