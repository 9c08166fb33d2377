//! Triangles as a worst-case-optimal delta query. A changed edge is tried as each of the three sides, and the
//! third corner is found by intersecting two lists of neighbours. Only the edges are kept, in two orders.
//!
//! The operators of `differential-dogs3` do the like, but its release is for an older Differential Dataflow.

use differential_dataflow::operators::arrange::Arranged;
use differential_dataflow::trace::{BatchCursor, Cursor, Navigable, TraceReader};
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::progress::frontier::AntichainRef;

use crate::inputs::{Diff, Id, Index, Time};

type Batch = <Index<Id> as TraceReader>::Batch;

/// Reads the neighbours of one node at a time, in the edges from before `end`.
struct Neighbours {
    cursors: Vec<(BatchCursor<Index<Id>>, Batch)>,
    /// The cursors that are at the node.
    at_node: Vec<usize>,
    end: Time,
}

impl Neighbours {
    fn before(index: &Index<Id>, end: Time) -> Self {
        let mut cursors = Vec::new();
        index.map_spans(|span| {
            if span.lower().less_than(&end) {
                cursors.extend(span.inner.iter().map(|batch| (batch.cursor(), batch.clone())));
            }
        });
        Self { cursors, at_node: Vec::new(), end }
    }

    fn visit(&mut self, node: Id) -> bool {
        self.at_node.clear();
        for (k, (cursor, batch)) in self.cursors.iter_mut().enumerate() {
            if cursor.get_key(batch).is_none_or(|key| *key > node) {
                cursor.rewind_keys(batch);
            }
            cursor.seek_key(batch, &node);
            if cursor.get_key(batch) == Some(&node) {
                cursor.rewind_vals(batch);
                self.at_node.push(k);
            }
        }
        !self.at_node.is_empty()
    }

    fn first_from(&mut self, least: Id) -> Option<Id> {
        let seek = |&k: &usize| {
            let (cursor, batch) = &mut self.cursors[k];
            cursor.seek_val(batch, &least);
            cursor.get_val(batch).copied()
        };
        self.at_node.iter().filter_map(seek).min()
    }

    /// Of the neighbour that `first_from` has just given.
    fn weight(&mut self, neighbour: Id) -> Diff {
        let mut weight = 0;
        for &k in &self.at_node {
            let (cursor, batch) = &mut self.cursors[k];
            if cursor.get_val(batch) == Some(&neighbour) {
                cursor.map_times(batch, |time, diff| weight += if *time < self.end { *diff } else { 0 });
            }
        }
        weight
    }
}

fn intersect(left: &mut Neighbours, x: Id, right: &mut Neighbours, y: Id, mut found: impl FnMut(Id, Diff)) {
    if !left.visit(x) || !right.visit(y) {
        return;
    }
    let mut least = 0;
    while let Some(node) = left.first_from(least) {
        let Some(other) = right.first_from(node) else { return };
        least = other;
        if other == node {
            match left.weight(node) * right.weight(node) {
                0 => {}
                weight => found(node, weight),
            }
            least += 1;
        }
    }
}

/// The solutions of edge(a, b), edge(b, c), edge(a, c). A batch of `edges` must hold one time only.
pub fn triangles_of(edges: Arranged<'_, Index<Id>>) -> VecCollection<'_, Time, [Id; 3], Diff> {
    let mut forward = edges.trace.clone();
    // These come from the forward arrangement, so both traces hold a change by the time that it shows here.
    let Arranged { stream: changes, trace: mut reverse } =
        edges.as_collection(|&x, &y| (y, x)).arrange_by_key();
    changes
        .unary(Pipeline, "Triangles", move |_, _| {
            move |input, output| {
                input.for_each(|capability, spans| {
                    let mut session = output.session(&capability);
                    for span in spans.drain(..) {
                        let Some(batch) = &span.inner else { continue };
                        let mut cursor = batch.cursor();
                        let mut now = 0;
                        cursor.map_times(batch, |time, _| now = *time);

                        // Sides before the changed one are read as they were, and those after it as they are.
                        let (mut out_new, mut out_new_too) =
                            (Neighbours::before(&forward, now + 1), Neighbours::before(&forward, now + 1));
                        let mut in_new = Neighbours::before(&reverse, now + 1);
                        let mut out_old = Neighbours::before(&forward, now);
                        let mut in_old = Neighbours::before(&reverse, now);
                        while let Some(&y) = cursor.get_key(batch) {
                            while let Some(&x) = cursor.get_val(batch) {
                                cursor.map_times(batch, |&time, &diff| {
                                    assert_eq!(time, now);
                                    let mut give =
                                        |row, weight: Diff| session.give((row, now, diff * weight));
                                    intersect(&mut out_new, x, &mut out_new_too, y, |c, w| {
                                        give([x, y, c], w)
                                    });
                                    intersect(&mut in_old, x, &mut in_new, y, |a, w| give([a, x, y], w));
                                    intersect(&mut out_old, x, &mut in_old, y, |b, w| give([x, b, y], w));
                                });
                                cursor.step_val(batch);
                            }
                            cursor.step_key(batch);
                        }
                        for index in [&mut forward, &mut reverse] {
                            index.set_logical_compaction(AntichainRef::new(&[now]));
                            index.set_physical_compaction(span.upper().borrow());
                        }
                    }
                });
            }
        })
        .as_collection()
}
