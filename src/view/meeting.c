/* A meeting is a snapshot at which all of a subscription's views are to be known, though they lag in
 * different catch-up tasks. Each of those tasks stops there on its way, and leaves its rows with the member.
 * A group gets its deltas in this way, and a newcomer its first answer. A live subscription to one query
 * needs none. */
#include "view/view.h"

#define EACH_MEMBER(member, view)                                                                            \
    MAP_EACH(channel, &(view)->channels, const Channel)                                                      \
        LIST_EACH(member, &channel->members, Member, link)

void meeting_end(Subscription *subscription) {
    if (subscription->meeting == NULL) return;
    EACH(member, subscription->members, subscription->count, Member) {
        snapshot_release(member->met_pin);
        member->met_pin = NULL;
    }
    snapshot_release(subscription->meeting);
    subscription->meeting = NULL;
}

bool meeting_is_complete(Subscription *subscription) {
    bool is_complete = subscription->meeting != NULL;
    for (size_t i = 0; subscription->meeting != NULL && i < subscription->count; i++) {
        const Member *member = &subscription->members[i];
        if (member->met_pin != NULL) continue;
        const CatchUp *catch_up = member->channel->view->catch_up;
        is_complete = false;
        if (catch_up == NULL || !catch_up_is_before(catch_up, subscription->meeting))
            meeting_end(subscription);
    }
    return is_complete;
}

void meetings_find_stop(const View *view, const Snapshot *reached, Snapshot **stop, bool *has_more) {
    EACH_MEMBER(member, view) {
        Snapshot *meeting = member->subscription->meeting;
        if (meeting == NULL || member->met_pin != NULL || meeting->stamp <= reached->stamp) continue;
        *has_more |= *stop != NULL && *stop != meeting;
        if (*stop == NULL || meeting->stamp < (*stop)->stamp) *stop = meeting;
    }
}

static bool needs_meeting(const Subscription *subscription) {
    if (subscription->meeting != NULL || (subscription->count == 1 && subscription->subscriber == NULL))
        return false;
    EACH(member, subscription->members, subscription->count, const Member)
        if (member->channel->view == NULL || member->channel->view->state == VIEW_FAILED) return false;
    return true;
}

static void call(Subscription *subscription, Snapshot *snapshot) {
    subscription->meeting = snapshot_pin(snapshot);
    subscription->meeting_us = views_now_us(subscription->members->channel->shape->views);
    EACH(member, subscription->members, subscription->count, Member) {
        const View *view = member->channel->view;
        if (view->state != VIEW_ATTACHED) continue;
        member->met = view->published;
        member->met_pin = snapshot_pin(snapshot);
    }
}

void meetings_call(const View *view, Snapshot *snapshot) {
    EACH_MEMBER(member, view)
    if (needs_meeting(member->subscription)) call(member->subscription, snapshot);
}

/* The rows are newer than any published snapshot, and may be replaced before the next. So they get a snapshot
 * of their own, which lists nothing. Without one, the meeting is missed and called again. */
void meetings_attend(const View *view, const Snapshot *reached, const Tree *rows, Snapshot **keeper) {
    EACH_MEMBER(member, view) {
        if (member->subscription->meeting != reached || member->met_pin != NULL) continue;
        if (*keeper == NULL) {
            if ((*keeper = snapshot_new(view->views->store)) == NULL) return;
            snapshot_take(*keeper);
        }
        member->met = *rows;
        member->met_pin = snapshot_pin(*keeper);
    }
}
