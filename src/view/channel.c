/* Channels, and their rows in the tables of parameters. */
#include "lang/resolve.h"
#include "lang/unparse.h"
#include "store/cursor.h"
#include "view/view.h"

/* Departed constants may outnumber the watched ones by so many. */
enum { DEPARTED_SLACK = 4 };

static size_t channel_size(size_t parameter_count, size_t query_bytes) {
    return sizeof(Channel) + parameter_count * sizeof(Value) + query_bytes;
}

static Bytes channel_key(const Shape *shape, const Value *parameters) {
    return (Bytes){parameters != NULL ? (const char *)parameters : "",
                   shape->parameter_count * sizeof(Value)};
}

bool view_watches(const View *view, const Value *parameters) {
    return map_get(&view->channels, channel_key(view->shape, parameters)) != NULL;
}

Status view_change_parameters(const View *view, const Value *parameters, bool insert) {
    return working_change(view->views->options.working, view->parameters_key, view->parameter_count,
                          parameters, insert);
}

/* If this fails, rows go on being derived that nobody is sent. */
static void remove_parameters(const View *view, const Value *parameters) {
    Status removed = view_change_parameters(view, parameters, false);
    (void)removed;
}

void view_drop_departed(View *view) {
    for (size_t i = 0; i < view->departed.count; i++)
        if (!view_watches(view, rows_at(&view->departed, i)))
            remove_parameters(view, rows_at(&view->departed, i));
    view->departed.count = view->kept_departed = 0;
}

static void count_members(const Channel *channel, View *view, size_t change) {
    LIST_EACH(member, &channel->members, Member, link)
        *(member->subscription->subscriber != NULL ? &view->waiting_members : &view->live_members) += change;
}

/* Removing constants costs as much as adding them did, so where others would wait for that, placement first
 * tries it within a budget. */
static void leave_view(const Channel *channel, View *view) {
    map_remove(&view->channels, channel_key(view->shape, channel->parameters));
    if (view->state != VIEW_ATTACHED || view->channels.count == 0 ||
        rows_append(&view->departed, channel->parameters) != ENTAIL_OK) {
        remove_parameters(view, channel->parameters);
        if (view->channels.count == 0) view_drop_departed(view);
    } else if (view->kept_departed > view->channels.count + DEPARTED_SLACK) {
        view_drop_departed(view);
    } else {
        shape_unsettle(view->shape);
    }
}

static void leave(Channel *channel) {
    Shape *shape = channel->shape;
    list_remove(&channel->link);
    if (channel->view != NULL) {
        count_members(channel, channel->view, SIZE_MAX);
        leave_view(channel, channel->view);
    } else {
        map_remove(&shape->queued, channel_key(shape, channel->parameters));
    }
}

Status channel_move(Channel *channel, View *to) {
    Bytes key = channel_key(channel->shape, channel->parameters);
    TRY(map_put(&to->channels, key, channel));
    Status status = view_change_parameters(to, channel->parameters, true);
    if (status != ENTAIL_OK) {
        map_remove(&to->channels, key);
        return status;
    }
    leave(channel);
    channel->view = to;
    to->is_spare = to->is_heir = false;
    count_members(channel, to, 1);
    return ENTAIL_OK;
}

void channel_release(Memory *memory, Channel *channel) {
    if (channel != NULL && --channel->holders == 0)
        memory_free(memory, channel, channel_size(channel->parameter_count, channel->query.length));
}

void channel_close(Channel *channel) {
    Shape *shape = channel->shape;
    View *view = channel->view;
    leave(channel);
    delta_release(channel->last_good);
    channel_release(shape->views->options.memory, channel);
    if (view != NULL)
        view_free_if_unused(view);
    else if (shape->queued.count == 0)
        shape_free_unused(shape);
}

/* With nobody to hold up, it needs no trial. */
static Status place_or_queue(Channel *channel) {
    Shape *shape = channel->shape;
    View *home = shape_home(shape);
    if (home != NULL && home->channels.count == 0 && !home->is_spare && !home->is_heir)
        return channel_move(channel, home);
    TRY(map_put(&shape->queued, channel_key(shape, channel->parameters), channel));
    list_append(&shape->untried, &channel->link);
    shape_unsettle(shape);
    return ENTAIL_OK;
}

static Status make_channel(Shape *shape, Bytes key, Bytes query, Channel **out) {
    Memory *memory = shape->views->options.memory;
    Channel *channel = memory_zalloc(memory, channel_size(shape->parameter_count, query.length));
    TRY_ALLOC(channel);
    channel->shape = shape;
    channel->holders = 1;
    channel->parameter_count = shape->parameter_count;
    memcpy(channel->parameters, key.data, key.length);
    channel->query =
        (Bytes){memcpy(channel->parameters + shape->parameter_count, query.data, query.length), query.length};
    Status status = place_or_queue(channel);
    if (status == ENTAIL_OK)
        *out = channel;
    else
        channel_release(memory, channel);
    return status;
}

Status channel_find_or_make(Shape *shape, const Statement *query, const Value *parameters, Channel **out) {
    Bytes key = channel_key(shape, parameters);
    *out = map_get(&shape->queued, key);
    LIST_EACH(lane, &shape->lanes, View, among_lanes) {
        bool is_suspect = lane->apart && (lane->state != VIEW_ATTACHED || lane->failure != ENTAIL_OK);
        if (*out == NULL && !is_suspect) *out = map_get(&lane->channels, key);
    }
    if (*out != NULL) return ENTAIL_OK;
    Buffer text FREED_BY(buffer_free) = buffer_make(shape->views->options.memory);
    unparse_query(&text, query);
    unparse_headings(&text, query);
    return text.failed ? ENTAIL_NO_MEMORY : make_channel(shape, key, buffer_bytes(&text), out);
}

uint64_t channel_count_rows(const Channel *channel, const Tree *tree, uint64_t enough) {
    uint64_t count = 0;
    Cursor cursor;
    for (const Word *row = cursor_seek(&cursor, tree, channel->parameters, channel->parameter_count);
         row != NULL && count <= enough && words_equal(row, channel->parameters, channel->parameter_count);
         row = cursor_next(&cursor))
        count++;
    return count;
}
