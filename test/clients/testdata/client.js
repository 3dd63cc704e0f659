// Usage: client.js produce BROKER TOPIC CODEC, or client.js consume BROKER TOPIC GROUP COUNT
const { readFileSync } = require("node:fs")
const { Kafka, CompressionCodecs, CompressionTypes, logLevel } = require("kafkajs")

CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy")
CompressionCodecs[CompressionTypes.LZ4] = new (require("kafkajs-lz4"))().codec
CompressionCodecs[CompressionTypes.ZSTD] = require("@kafkajs/zstd")()

const [command, broker, topic, ...rest] = process.argv.slice(2)
const kafka = new Kafka({
  brokers: [broker],
  logLevel: logLevel.WARN,
  logCreator: () => (entry) => console.error(entry.log),
})

/** @param {string} codec */
async function produce(codec) {
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({
    topic,
    compression: ["none", "gzip", "snappy", "lz4", "zstd"].indexOf(codec),
    messages: readFileSync(0, "utf8").trimEnd().split("\n").map((line) => ({ key: line, value: line })),
  })
  await producer.disconnect()
}

/**
 * @param {string} groupId
 * @param {number} count
 */
async function consume(groupId, count) {
  const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 100 })
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.CRASH, (event) => reject(event.payload.error))
    // This event follows the batch's commit.
    consumer.on(consumer.events.END_BATCH_PROCESS, () => count <= 0 && resolve(undefined))
    consumer.run({
      eachMessage: async ({ message }) => {
        console.log(String(message.value))
        count--
      },
    })
  })
  await consumer.disconnect()
}

if (command === "produce") produce(rest[0])
else consume(rest[0], Number(rest[1]))
