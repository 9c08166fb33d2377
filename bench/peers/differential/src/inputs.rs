//! The stored relations. Each is arranged once, as it is loaded, and the rules share that arrangement.

use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::operators::arrange::TraceAgent;
use differential_dataflow::trace::implementations::ValSpine;
use differential_dataflow::trace::TraceReader;
use differential_dataflow::ExchangeData;
use timely::progress::Antichain;
use timely::worker::Worker;

pub type Id = u32;
pub type Time = u32;
pub type Diff = i32;
/// The columns that a relation lacks are zero.
pub type Row = [u32; 4];
pub type Index<V> = TraceAgent<ValSpine<Id, V, Time, Diff>>;

trait Relation {
    fn update(&mut self, rows: &[Row], sign: Diff);
    fn advance_to(&mut self, time: Time);
}

struct Session<V: ExchangeData> {
    input: InputSession<Time, (Id, V), Diff>,
    record: fn(&Row) -> ((Id, V), Diff),
}

impl<V: ExchangeData> Relation for Session<V> {
    fn update(&mut self, rows: &[Row], sign: Diff) {
        for (record, weight) in rows.iter().map(self.record) {
            self.input.update(record, sign * weight);
        }
    }

    fn advance_to(&mut self, time: Time) {
        self.input.advance_to(time);
        self.input.flush();
    }
}

#[derive(Default)]
pub struct Inputs {
    relations: Vec<(&'static str, Box<dyn Relation>)>,
    /// Each holds a trace, and so must go after loading, or that trace could not be compacted.
    is_loading: Vec<Box<dyn FnMut() -> bool>>,
    time: Time,
}

impl Inputs {
    /// `record` gives a row's key, value and weight.
    pub fn add<V: ExchangeData>(
        &mut self,
        worker: &mut Worker,
        name: &'static str,
        record: fn(&Row) -> ((Id, V), Diff),
    ) -> Index<V> {
        let (input, index) = worker.dataflow::<Time, _, _>(|scope| {
            let (input, rows) = scope.new_collection();
            (input, rows.arrange_by_key().trace)
        });
        self.relations.push((name, Box::new(Session { input, record })));
        let (mut trace, mut upper) = (index.clone(), Antichain::new());
        self.is_loading.push(Box::new(move || {
            trace.read_upper(&mut upper);
            upper.less_equal(&0)
        }));
        index
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.relations.iter().position(|(known, _)| *known == name)
    }

    pub fn update(&mut self, relation: usize, rows: &[Row], sign: Diff) {
        self.relations[relation].1.update(rows, sign);
    }

    pub fn commit(&mut self) {
        self.time += 1;
        for (_, relation) in &mut self.relations {
            relation.advance_to(self.time);
        }
    }

    pub fn finish_loading(&mut self, worker: &mut Worker) {
        self.commit();
        for is_loading in self.is_loading.drain(..) {
            worker.step_while(is_loading);
        }
    }

    /// Everything before it is committed.
    pub fn time(&self) -> Time {
        self.time
    }
}
