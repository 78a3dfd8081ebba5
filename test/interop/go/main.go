// RocketMQ's Go client behind the drivers' protocol (see Driver.java), with the methods of ClientDriver.java.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

type object = map[string]any

type call struct {
	ID     int
	Method string
	Args   []json.RawMessage
}

type options struct {
	Name, Namesrv, AccessKey, SecretKey, Group, Topic, Tags string
}

type outgoing struct {
	Topic, Body, Tag string
	Keys             []string
	Properties       map[string]string
	DelayLevel       int
}

var (
	clients    sync.Map
	output     = json.NewEncoder(os.Stdout)
	outputLock sync.Mutex
)

func main() {
	rlog.SetLogLevel("error")
	input := json.NewDecoder(bufio.NewReader(os.Stdin))
	for {
		var next call
		if input.Decode(&next) != nil {
			return
		}
		go func() {
			if result, err := invoke(next); err != nil {
				emit(object{"id": next.ID, "error": err.Error()})
			} else {
				emit(object{"id": next.ID, "result": result})
			}
		}()
	}
}

func emit(line object) {
	outputLock.Lock()
	defer outputLock.Unlock()
	must(output.Encode(line))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func argument[T any](c call, index int) (value T) {
	must(json.Unmarshal(c.Args[index], &value))
	return value
}

func client[T any](c call) T {
	found, _ := clients.Load(argument[string](c, 0))
	return found.(T)
}

func invoke(c call) (any, error) {
	switch c.Method {
	case "startProducer":
		return nil, startProducer(argument[options](c, 0))
	case "startConsumer":
		return nil, startConsumer(argument[options](c, 0))
	case "send":
		return send(client[rocketmq.Producer](c), argument[outgoing](c, 1))
	case "sendBatch":
		return send(client[rocketmq.Producer](c), argument[[]outgoing](c, 1)...)
	case "sendOneway":
		return nil, client[rocketmq.Producer](c).SendOneWay(context.Background(), argument[outgoing](c, 1).message())
	case "stop":
		return nil, client[interface{ Shutdown() error }](c).Shutdown()
	}
	return nil, fmt.Errorf("no method %s", c.Method)
}

func (o options) resolver() primitive.NsResolver {
	return primitive.NewPassthroughResolver([]string{o.Namesrv})
}

func (o options) credentials() primitive.Credentials {
	return primitive.Credentials{AccessKey: o.AccessKey, SecretKey: o.SecretKey}
}

func startProducer(o options) error {
	started, err := rocketmq.NewProducer(
		producer.WithNsResolver(o.resolver()),
		producer.WithCredentials(o.credentials()),
		producer.WithInstanceName(o.Name),
		producer.WithGroupName(o.Name),
		producer.WithSendMsgTimeout(20*time.Second),
	)
	if err != nil {
		return err
	}
	clients.Store(o.Name, started)
	return started.Start()
}

func (o outgoing) message() *primitive.Message {
	message := primitive.NewMessage(o.Topic, []byte(o.Body))
	for name, value := range o.Properties {
		message.WithProperty(name, value)
	}
	if o.DelayLevel > 0 {
		message.WithDelayTimeLevel(o.DelayLevel)
	}
	return message.WithTag(o.Tag).WithKeys(o.Keys)
}

func send(sender rocketmq.Producer, batch ...outgoing) (object, error) {
	var messages []*primitive.Message
	for _, item := range batch {
		messages = append(messages, item.message())
	}
	result, err := sender.SendSync(context.Background(), messages...)
	if err != nil {
		return nil, err
	}
	if result.Status != primitive.SendOK {
		return nil, fmt.Errorf("the send has status %d", result.Status)
	}
	return object{"queueId": result.MessageQueue.QueueId, "queueOffset": result.QueueOffset}, nil
}

func startConsumer(o options) error {
	started, err := rocketmq.NewPushConsumer(
		consumer.WithNsResolver(o.resolver()),
		consumer.WithCredentials(o.credentials()),
		consumer.WithInstance(o.Name),
		consumer.WithGroupName(o.Group),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
	)
	if err != nil {
		return err
	}
	report := func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, message := range messages {
			emit(object{"event": o.Name, "value": object{
				"topic":       message.Topic,
				"queueId":     message.Queue.QueueId,
				"queueOffset": message.QueueOffset,
				"body":        string(message.Body),
				"tag":         message.GetTags(),
				"keys":        strings.Fields(message.GetKeys()),
				"properties":  message.GetProperties(),
			}})
		}
		return consumer.ConsumeSuccess, nil
	}
	if err := started.Subscribe(o.Topic, consumer.MessageSelector{Type: consumer.TAG, Expression: o.Tags}, report); err != nil {
		return err
	}
	clients.Store(o.Name, started)
	return started.Start()
}
