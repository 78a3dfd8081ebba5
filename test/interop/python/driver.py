"""The Python client, which wraps RocketMQ's C++ one. It speaks the drivers' protocol: see Driver.java."""
import json
import os
import sys
import threading

from rocketmq.client import Message, Producer, PushConsumer, RecvMessage

CONSUMED, RETRY_LATER = 0, 1

clients = {}
printing = threading.Lock()


def say(value):
    with printing:
        print(json.dumps(value), flush=True)


def start(client, options):
    # With no name server, a client would look for one on the internet.
    assert options["namesrv"].startswith("127.0.0.1:")
    client.set_namesrv_addr(options["namesrv"])
    if "accessKey" in options:
        client.set_session_credentials(options["accessKey"], options["secretKey"], "ALIYUN")
    client.start()
    clients[options["name"]] = client


def start_consumer(options):
    def receive(_, handle):
        message = RecvMessage(handle)
        tag = message.tags.decode()
        seen = {"body": message.body.decode(), "tag": tag, "keys": message.keys.decode().split()}
        say({"event": options["name"], "value": {**seen, "reconsumeTimes": message.reconsume_times}})
        return RETRY_LATER if tag == options.get("failingTag") else CONSUMED

    consumer = PushConsumer(options["group"], orderly=options["kind"] == "orderly")
    consumer.subscribe(options["topic"], None, options["tags"])
    # The wrapper's own callback turns an exception into an undefined result. This one can ask for a retry.
    consumer._register_callback(receive)
    start(consumer, options)


def message_of(outgoing):
    message = Message(outgoing["topic"])
    message.set_body(outgoing["body"])
    message.set_tags(outgoing.get("tag", ""))
    message.set_keys(" ".join(outgoing.get("keys", [])))
    if "delayLevel" in outgoing:
        message.set_delay_time_level(outgoing["delayLevel"])
    return message


METHODS = {
    "startProducer": lambda options: start(Producer(options["name"], timeout=20000), options),
    "startConsumer": start_consumer,
    "send": lambda name, outgoing: clients[name].send_sync(message_of(outgoing))._asdict(),
    "sendOneway": lambda name, outgoing: clients[name].send_oneway(message_of(outgoing)),
    "stop": lambda name: clients[name].shutdown(),
}

for line in sys.stdin:
    call = json.loads(line)
    try:
        say({"id": call["id"], "result": METHODS[call["method"]](*call["args"])})
    except Exception as error:
        say({"id": call["id"], "error": repr(error)})
os._exit(0)
