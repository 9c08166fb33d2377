//! The rules of ../workloads.py as dataflows.

use std::cell::Cell;
use std::rc::Rc;

use differential_dataflow::operators::arrange::Arranged;
use differential_dataflow::operators::iterate::VecVariable;
use differential_dataflow::operators::{CountTotal, ThresholdTotal};
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::operators::vec::Map;
use timely::dataflow::ProbeHandle;
use timely::order::Product;
use timely::worker::Worker;

use crate::inputs::{Diff, Id, Index, Inputs, Row, Time};
use crate::triangles::triangles_of;

type Round = u32;
type Pairs<'scope> = VecCollection<'scope, Product<Time, Round>, (Id, Id), Diff>;
const NEXT_ROUND: Product<Time, Round> = Product { outer: 0, inner: 1 };

const OFFSETS: [i64; 3] = [1_000_003, 998_244_353, 754_974_721];
const MODULUS: i64 = 2_147_483_647;

/// The count and checksum of the result, kept up from its changes.
#[derive(Default)]
pub struct Output {
    digest: Rc<Cell<(i64, i64)>>,
    probe: ProbeHandle<Time>,
}

impl Output {
    fn watch<const COLUMNS: usize>(&self, result: VecCollection<'_, Time, [u32; COLUMNS], Diff>) {
        let digest = Rc::clone(&self.digest);
        result
            .inspect_batch(move |_, changes| {
                let (mut rows, mut checksum) = digest.get();
                for (row, _, diff) in changes {
                    let factors = row.iter().zip(OFFSETS).map(|(cell, offset)| i64::from(*cell) + offset);
                    let hash = factors.reduce(|hash, factor| hash * factor % MODULUS).unwrap_or(0);
                    rows += i64::from(*diff);
                    checksum += i64::from(*diff) * hash;
                }
                digest.set((rows, checksum));
            })
            .probe_with(&self.probe);
    }

    pub fn is_behind(&self, time: Time) -> bool {
        self.probe.less_than(&time)
    }

    pub fn digest(&self) -> (i64, i64) {
        self.digest.get()
    }
}

/// Builds the dataflow over the loaded relations, and then lets go of their traces, so that they compact.
pub type Rules = Box<dyn FnOnce(&mut Worker, &Output)>;

/// Adds the workload's relations, and returns its rules.
pub fn prepare(workload: &str, worker: &mut Worker, inputs: &mut Inputs) -> Option<Rules> {
    let prepare = match workload {
        "closure" => closure,
        "same-generation" => same_generation,
        "shortest-paths" => shortest_paths,
        "points-to" => points_to,
        "triangles" => triangles,
        "revenue" => revenue,
        "permissions" => permissions,
        _ => return None,
    };
    Some(prepare(worker, inputs))
}

fn by_first(row: &Row) -> ((Id, Id), Diff) {
    ((row[0], row[1]), 1)
}

fn by_second(row: &Row) -> ((Id, Id), Diff) {
    ((row[1], row[0]), 1)
}

/// Makes the distinct rows of `derived` the variable's next round, and returns them.
fn define<'scope>(
    variable: VecVariable<'scope, Product<Time, Round>, (Id, Id), Diff>,
    derived: Pairs<'scope>,
) -> Pairs<'scope> {
    let rows = derived.distinct_core::<Diff>();
    variable.set(rows.clone());
    rows
}

/// The rows (node, label) that follow from `seeds` by carrying labels along `edges`.
fn spread<'scope>(
    seeds: VecCollection<'scope, Time, (Id, Id), Diff>,
    edges: Arranged<'scope, Index<Id>>,
) -> VecCollection<'scope, Time, (Id, Id), Diff> {
    let scope = seeds.scope();
    scope.iterative::<Round, _, _>(|inner| {
        let (variable, labels) = VecVariable::new(inner, NEXT_ROUND);
        let further = labels.join_core(edges.enter(inner), |_, &label, &node| Some((node, label)));
        define(variable, further.concat(seeds.enter(inner))).leave(scope)
    })
}

fn closure(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    let mut edge = inputs.add(worker, "edge", by_first);
    Box::new(move |worker, output| {
        worker.dataflow(|scope| {
            let edge = edge.import(scope);
            output.watch(spread(edge.clone().as_collection(|&x, &y| (y, x)), edge).map(|(y, x)| [x, y]));
        })
    })
}

fn same_generation(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    let mut parent = inputs.add(worker, "parent", by_first);
    Box::new(move |worker, output| {
        worker.dataflow(|scope| {
            let parent = parent.import(scope);
            let siblings = parent.clone().join_core(parent.clone(), |_, &x, &y| (x != y).then_some((x, y)));
            let same = scope.iterative::<Round, _, _>(|inner| {
                let (variable, same) = VecVariable::new(inner, NEXT_ROUND);
                let parent = parent.enter(inner);
                let cousins = same
                    .join_core(parent.clone(), |_, &b: &Id, &x| Some((b, x)))
                    .join_core(parent, |_, &x, &y| Some((x, y)));
                define(variable, cousins.concat(siblings.enter(inner))).leave(scope)
            });
            output.watch(same.map(|(x, y)| [x, y]));
        })
    })
}

/// An offer waits for the round of its distance, as in delta-stepping, so that few are made and then beaten.
fn shortest_paths(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    // Measured against 1, 24 and no waiting, this is the fastest both at first and for updates.
    const DISTANCE_PER_ROUND: u32 = 8;
    let mut road = inputs.add(worker, "road", |row| ((row[0], (row[1], row[2])), 1));
    let mut source = inputs.add(worker, "source", by_first);
    Box::new(move |worker, output| {
        worker.dataflow(|scope| {
            let (road, source) = (road.import(scope), source.import(scope));
            let distance = scope.iterative::<Round, _, _>(|inner| {
                let (variable, distance) = VecVariable::new(inner, NEXT_ROUND);
                let least = distance
                    .join_core(road.enter(inner), |_, &(s, before): &(Id, u32), &(b, length)| {
                        Some(((b, s), before + length))
                    })
                    .inner
                    .map_in_place(|((_, d), time, _)| time.inner = time.inner.max(*d / DISTANCE_PER_ROUND))
                    .as_collection()
                    .concat(source.as_collection(|&s, _| ((s, s), 0)).enter(inner))
                    .reduce(|_, offers, least| least.push((*offers[0].0, 1 as Diff)))
                    .map(|((node, s), d)| (node, (s, d)));
                variable.set(least.clone());
                least.leave(scope)
            });
            output.watch(distance.map(|(node, (s, d))| [s, node, d]));
        })
    })
}

/// Loads and stores become assignments, so that one arrangement of `points` serves all four joins.
fn points_to(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    let mut address = inputs.add(worker, "address", by_first);
    let mut assign = inputs.add(worker, "assign", by_second);
    let mut load = inputs.add(worker, "load", by_second);
    let mut store = inputs.add(worker, "store", by_first);
    Box::new(move |worker, output| {
        worker.dataflow(|scope| {
            let address = address.import(scope).as_collection(|&v, &o| (v, o));
            let (assign, load, store) = (assign.import(scope), load.import(scope), store.import(scope));
            let points = scope.iterative::<Round, _, _>(|inner| {
                let (variable, points): (_, Pairs) = VecVariable::new(inner, NEXT_ROUND);
                let points = points.arrange_by_key();
                let loaded = points.clone().join_core(load.enter(inner), |_, &q, &v| Some((q, v)));
                let stored = points.clone().join_core(store.enter(inner), |_, &q, &w| Some((w, q)));
                let indirect = loaded.concat(stored).join_core(points.clone(), |_, &v, &o| Some((v, o)));
                let direct = points.join_core(assign.enter(inner), |_, &o, &v| Some((v, o)));
                define(variable, direct.concat(indirect).concat(address.enter(inner))).leave(scope)
            });
            output.watch(points.map(|(v, o)| [v, o]));
        })
    })
}

fn triangles(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    let mut edge = inputs.add(worker, "edge", by_first);
    Box::new(move |worker, output| worker.dataflow(|scope| output.watch(triangles_of(edge.import(scope)))))
}

/// The amount is the record's weight, so each arrangement adds up what shares a key. Amounts are positive, so
/// a group's sum is zero only when it is empty.
fn revenue(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    let mut sale = inputs.add(worker, "sale", |row| ((row[1], row[2]), row[3] as Diff));
    let mut customer = inputs.add(worker, "customer", by_first);
    let mut product = inputs.add(worker, "product", by_first);
    Box::new(move |worker, output| {
        worker.dataflow(|scope| {
            let totals = sale
                .import(scope)
                .join_core(customer.import(scope), |_, &product, &region| Some((product, region)))
                .join_core(product.import(scope), |_, &region, &category| Some((region, category)))
                .count_total_core::<Diff>();
            output.watch(totals.map(|((region, category), total)| [region, category, total as u32]));
        })
    })
}

/// A pair of weights counts the grants and the denials, so one arrangement does both `distinct` and negation.
fn permissions(worker: &mut Worker, inputs: &mut Inputs) -> Rules {
    let mut member = inputs.add(worker, "member", by_second);
    let mut subgroup = inputs.add(worker, "subgroup", by_first);
    let mut allow = inputs.add(worker, "allow", by_first);
    let mut deny = inputs.add(worker, "deny", by_first);
    Box::new(move |worker, output| {
        worker.dataflow(|scope| {
            let member = member.import(scope).as_collection(|&group, &user| (group, user));
            let within = spread(member, subgroup.import(scope)).arrange_by_key();
            let reached = |rules: &mut Index<Id>, weights: (Diff, Diff)| {
                let rows = within.clone().join_core(rules.import(scope), |_, &u, &d| Some((u, d)));
                rows.explode(move |row| Some((row, weights)))
            };
            let may_read = reached(&mut allow, (1, 0))
                .concat(reached(&mut deny, (0, 1)))
                .threshold_total(|_, &(grants, denials)| Diff::from(grants > 0 && denials == 0));
            output.watch(may_read.map(|(user, document)| [user, document]));
        })
    })
}
