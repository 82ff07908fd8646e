package config

// Deploy is how the pipeline runs on AWS.
type Deploy struct{}

func (*Deploy) complete(*checker, *Config) {}

// KafkaSecurity is how clients prove who they are to the brokers.
type KafkaSecurity struct{}
