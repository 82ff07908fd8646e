package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// KafkaCluster is small brokers of Apache Kafka, of which the first is the controller too. They always run on Java.
type KafkaCluster struct {
	Brokers    []*Kafka
	controller string
}

// AddBroker starts one more, whose id is its number from 1.
func (c *KafkaCluster) AddBroker(ctx context.Context) error {
	jars, err := Jars(ctx, "org.apache.kafka:kafka_2.13:"+KafkaVersion, "org.slf4j:slf4j-simple:1.7.36")
	if err != nil {
		return err
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	roles, listeners := "broker", "PLAINTEXT://"+Loopback(port)
	if len(c.Brokers) == 0 {
		controller, err := FreePort()
		if err != nil {
			return err
		}
		c.controller = Loopback(controller)
		roles += ",controller"
		listeners += ",CONTROLLER://" + c.controller
	}
	dir, err := os.MkdirTemp("", "binwake-kafka-")
	if err != nil {
		return err
	}
	settings := []string{
		fmt.Sprint("node.id=", len(c.Brokers)+1), "process.roles=" + roles, "log.dirs=" + dir + "/data",
		"listeners=" + listeners, "advertised.listeners=PLAINTEXT://" + Loopback(port),
		"controller.listener.names=CONTROLLER", "controller.quorum.voters=1@" + c.controller,
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1", "transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1", "transaction.state.log.num.partitions=1", "group.initial.rebalance.delay.ms=0",
		"auto.create.topics.enable=false", "auto.leader.rebalance.enable=false", "log.cleaner.dedupe.buffer.size=16777216",
	}
	properties := filepath.Join(dir, "server.properties")
	java := []string{
		"java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars + "/*",
	}
	p := &Process{Dir: dir, Argv: slices.Concat(java, []string{"kafka.Kafka", properties})}
	broker := &Kafka{Host: p, Address: Loopback(port)}
	c.Brokers = append(c.Brokers, broker)
	if err := os.WriteFile(properties, []byte(strings.Join(settings, "\n")), 0o600); err != nil {
		return err
	}
	format := []string{"kafka.tools.StorageTool", "format", "--cluster-id", "binwakeTestCluster000w", "--config", properties}
	if err := Run(ctx, slices.Concat(java, format)...); err != nil {
		return err
	}
	if err := p.Start(ctx); err != nil {
		return err
	}
	return broker.Await(ctx)
}

// Remove ends every broker.
func (c *KafkaCluster) Remove() {
	for _, broker := range c.Brokers {
		broker.Remove()
	}
}
