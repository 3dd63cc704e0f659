"""Usage: client.py COMMAND TOPIC [ARGUMENT...] [PROPERTY=VALUE...]"""

import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

properties: dict[str, str] = dict(arg.split("=", 1) for arg in sys.argv if "=" in arg)


def delivered(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)


def take(topic: str, count: int) -> tuple[Consumer, list[bytes]]:
    config = {name: value for name, value in properties.items() if name != "transactional.id"}
    consumer = Consumer(config | {"auto.offset.reset": "earliest", "enable.auto.commit": "false"})
    consumer.subscribe([topic])
    messages = consumer.consume(count)
    for message in messages:
        delivered(message.error(), message)
    return consumer, [message.value() or b"" for message in messages]


def send(producer: Producer, topic: str, values: list[bytes]) -> None:
    for value in values:
        producer.produce(topic, value, value, on_delivery=delivered)
    producer.flush()


def consume(topic: str, count: int) -> None:
    consumer, values = take(topic, count)
    print(b"\n".join(values).decode())
    consumer.commit(asynchronous=False)
    consumer.close()


def copy(source: str, target: str, count: int, commit: bool) -> None:
    producer = Producer({name: value for name, value in properties.items() if name != "group.id"})
    producer.init_transactions()
    consumer, values = take(source, count)
    producer.begin_transaction()
    send(producer, target, values)
    producer.send_offsets_to_transaction(consumer.position(consumer.assignment()), consumer.consumer_group_metadata())
    if commit:
        producer.commit_transaction()
    else:
        producer.abort_transaction()
    consumer.close()


match sys.argv[1:]:
    case ["produce", topic, *_]:
        send(Producer(properties), topic, sys.stdin.buffer.read().splitlines())
    case ["consume", topic, count, *_]:
        consume(topic, int(count))
    case ["copy", source, target, count, end, *_]:
        copy(source, target, int(count), end == "commit")
    case _:
        sys.exit(__doc__)
