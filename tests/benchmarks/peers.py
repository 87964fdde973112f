"""Programs to run beside the worker: peers.py NAME ADDRESS TOPIC RECORDS. Readers print their rate."""

import json
import sys
import tempfile
import time

from confluent_kafka import Consumer, Producer, TopicPartition

# Every peer gets the setting that matters most for speed.
TUNED = {"fetch.queue.backoff.ms": 10, "socket.nagle.disable": True}


def loads(address, topic, records):
    consumer = Consumer(
        {"bootstrap.servers": address, "group.id": "loads", "enable.auto.commit": False, **TUNED}
    )
    consumer.assign(
        [TopicPartition(topic, n, 0) for n in consumer.list_topics(topic).topics[topic].partitions]
    )
    json.loads(consumer.poll(60).value())
    started, seen = time.perf_counter(), 1
    while seen < records:
        for message in consumer.consume(min(10_000, records - seen), 1):
            json.loads(message.value())
            seen += 1
    print(records / (time.perf_counter() - started))


def quix(address, topic, records):
    """A count for each item, in Quix's state store with its changelog."""
    from quixstreams import Application

    options = {"auto_offset_reset": "earliest", "consumer_extra_config": TUNED, "loglevel": "ERROR"}
    times = []

    def count(value, state):
        for item in value["items"]:
            state.set(item, state.get(item, 0) + 1)
        times.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as folder:
        app = Application(address, consumer_group=f"quix-{time.time_ns()}", state_dir=folder, **options)
        app.dataframe(app.topic(topic)).update(count, stateful=True)
        app.run(count=records, collect=False)
    print(len(times) / (times[-1] - times[0]))


def echo(address, topic, records):
    consumer = Consumer(
        {"bootstrap.servers": address, "group.id": "echo", "enable.auto.commit": False, **TUNED}
    )
    consumer.assign([TopicPartition(f"{topic}.requests", 0, 0)])
    producer = Producer({"bootstrap.servers": address, "linger.ms": 0, "socket.nagle.disable": True})
    for _ in range(records):
        producer.produce(f"{topic}.replies", consumer.poll(60).value())
        producer.poll(0)
    producer.flush()


if __name__ == "__main__":
    name, address, topic, records = sys.argv[1:]
    globals()[name](address, topic, int(records))
