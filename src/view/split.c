/* Finds out whose constants make a shared view fail, by trying them in ever smaller sets. Views that were set
 * apart stay so until their subscribers leave. */
#include "view/view.h"

/* If every set fails, splitting only multiplies the work, so there is a limit to it. */
enum { PARTS = 8, VIEWS_APART_MAX = 256 };

static Status move_channel(Channel *channel, View *from, View *to) {
    TRY(channel_join(channel, to));
    channel_leave(channel, from);
    LIST_EACH(member, &channel->members, Member, link) {
        bool waits = member->subscription->subscriber != NULL;
        *(waits ? &from->waiting_members : &from->live_members) -= 1;
        *(waits ? &to->waiting_members : &to->live_members) += 1;
    }
    return ENTAIL_OK;
}

static Status split_off(View *view, size_t count) {
    Memory *memory = view->views->options.memory;
    LIST(Channel *) channels = {0};
    TRY_ALLOC(LIST_RESERVE(memory, channels, count));
    for (size_t position = 0; channels.count < count;)
        channels.items[channels.count++] = map_next(&view->channels, &position);
    View *part = NULL;
    Status status = view_clone(view, &part);
    for (size_t i = 0; status == ENTAIL_OK && i < count; i++)
        status = move_channel(channels.items[i], view, part);
    if (part != NULL) view_free_if_unused(part);
    LIST_FREE(memory, channels);
    return status;
}

static void set_apart(View *view) {
    Views *views = view->views;
    Key shape = view->shape;
    if (view->apart || map_put(&views->by_shape, key_bytes(&view->parameters_key), view) != ENTAIL_OK) return;
    map_remove(&views->by_shape, key_bytes(&shape));
    view_drop_recipe(view);
    view->shape = view->parameters_key;
    view->apart = true;
    views->views_apart++;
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
