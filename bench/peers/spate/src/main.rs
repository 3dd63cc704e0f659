//! The warehouse job on Spate, by its fastest path: records that borrow from the
//! message, decoded in one pass, and written as Native blocks.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use spate::avro::AvroDeserializerBuilder;
use spate::clickhouse::{
    self, ClickHouseRowFamily, DateTime64Micros, DateTime64Millis, NativeEncoder,
};
use spate::kafka::KafkaSource;
use spate::ops::Emitter;
use spate::prelude::*;

#[derive(Deserialize)]
struct Batch<'a> {
    batch_id: i64,
    batch_ts_ms: i64,
    send_ts_us: i64,
    sensor: &'a str,
    region: Option<&'a str>,
    events: Vec<Event<'a>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    seq: i32,
    name: &'a str,
    unit: &'a str,
    value: i64,
    quality: Option<f64>,
    #[serde(borrow)]
    tags: SmallVec<[&'a str; 4]>,
}

#[derive(Serialize)]
struct Row<'a> {
    batch_id: u64,
    seq: u16,
    sensor: &'a str,
    region: &'a str,
    name: &'a str,
    unit: &'a str,
    value: i64,
    value_scaled: i64,
    quality: Option<f64>,
    tags: &'a [&'a str],
    batch_ts: DateTime64Millis,
    send_ts: DateTime64Micros,
}

struct Batches;

impl RecFamily for Batches {
    type Rec<'a> = Batch<'a>;
}

struct Rows;

impl RecFamily for Rows {
    type Rec<'a> = Row<'a>;
}

impl ClickHouseRowFamily for Rows {
    const COLUMNS: &'static [&'static str] = &[
        "batch_id",
        "seq",
        "sensor",
        "region",
        "name",
        "unit",
        "value",
        "value_scaled",
        "quality",
        "tags",
        "batch_ts",
        "send_ts",
    ];
}

fn explode(batch: Batch<'_>, out: &mut Emitter<'_, Rows>) {
    let mut name = String::new();
    for event in &batch.events {
        if event.unit == "drop" || event.quality.is_some_and(|quality| quality < 0.2) {
            continue;
        }
        name.clear();
        name.push_str(event.name);
        name.make_ascii_uppercase();
        out.emit(Row {
            batch_id: batch.batch_id as u64,
            seq: event.seq as u16,
            sensor: batch.sensor,
            region: batch.region.unwrap_or(""),
            name: &name,
            unit: event.unit,
            value: event.value,
            value_scaled: event.value * 1000 / i64::from(event.seq + 1),
            quality: event.quality,
            tags: &event.tags,
            batch_ts: DateTime64Millis(batch.batch_ts_ms),
            send_ts: DateTime64Micros(batch.send_ts_us),
        });
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a config file")?;
    let pipeline = Pipeline::from_path(path.as_ref())?;
    let config = pipeline.config();
    let source = KafkaSource::from_component_config(&config.source)?;
    let avro = config.deserializer.as_ref().ok_or("no deserializer")?;
    let decoder = AvroDeserializerBuilder::from_component(avro, &pipeline.io_handle())?
        .build_datum::<Batches>()?;
    let table = clickhouse::from_component_config(config.sink_config("default")?)?;
    let sink = pipeline.block_on(table.with_row::<Rows>())?;
    let encoder = NativeEncoder::<Rows>::new(sink.native_schema()?);

    // With the default of 8 chunks, the source pauses while the sink has room.
    let options = SinkOptions::default().with_queue_capacity(256);
    let report = pipeline
        .sink_with(sink, options)?
        .chains(move |ctx| {
            let chunk = ctx.chunk();
            chain::<Batches, _>(decoder.clone())
                .flat_map::<Rows, _>(explode)
                .sink(encoder.clone(), KeyHashRouter, chunk, ctx.queues, ctx.budget)
                .build()
        })
        .run(source)?;
    std::process::exit(report.exit_code());
}
