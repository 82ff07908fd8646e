package template

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// addPrograms gives each program its part of the user's file.
func (s *stack) addPrograms(file *yaml.Node) (err error) {
	shared := parameter{kafkaSecret, "The ARN of the secret with the credentials of capture and the control function for Kafka.", s.Kafka.Secret}
	if s.HasCapture() {
		if s.Capture, err = s.deploy(settings{flatten(file)}, shared); err != nil {
			return err
		}
	}
	if !s.SinksOnly {
		if s.Control, err = s.deploy(controlPart(file), shared); err != nil {
			return err
		}
	}
	for i, r := range s.Routes {
		login := parameter{Name: s.sinkID(r.Sink.Name) + kafkaSecret, Description: "The ARN of the secret with sink " + r.Sink.Name + "'s credentials for Kafka."}
		if s.Routes[i].Program, err = s.deploy(s.sinkPart(file, r.Sink.Name), login); err != nil {
			return err
		}
	}
	return nil
}

// controlPart is nearly all, as a comparison reads the source, masks its rows and reads every target.
func controlPart(file *yaml.Node) settings {
	part := settings{flatten(file)}
	part.remove("http")
	return part
}

// sinkPart lists what a sink's functions get, so that a new setting stays away from them until it is named here.
func (s *stack) sinkPart(file *yaml.Node, sink string) settings {
	keys := []string{"name", "sinks", "kafka", "large_records", "deploy"}
	if !hasSource(s.Config) {
		keys = append(keys, "format", "debezium")
	}
	part := settings{flatten(file)}.only(keys...)
	part.keep("sinks", sink)
	part.keep("kafka", "auth", "tls")
	part.keep("large_records", "location")
	part.keep("deploy", "polling")
	return part
}

// sinkID starts the names of a sink's parameters.
func (s *stack) sinkID(sink string) string {
	id := logicalID(sink)
	if slices.ContainsFunc(s.SinkNames(), func(other string) bool { return other != sink && logicalID(other) == id }) {
		id += digest(sink)
	}
	return id + "Sink"
}
