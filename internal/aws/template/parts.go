package template

import (
	"slices"
	"time"

	"github.com/binwake/binwake/internal/aws/function"
	"github.com/binwake/binwake/internal/config"
)

// addPrograms gives each program its part of the user's file.
func (s *stack) addPrograms(file settings) (err error) {
	description := "The ARN of the secret with the credentials of capture and the control function for Kafka."
	shared := parameter{kafkaSecret, description, s.Kafka.Secret}
	if s.HasCapture() {
		s.Capture, err = s.deploy(captureID, s.wholePart(file), shared)
		if err != nil {
			return err
		}
	}
	if !s.SinksOnly {
		s.Control, err = s.deploy("Control", s.controlPart(file), shared)
		if err != nil {
			return err
		}
	}
	programs := map[string]*program{} // by sink
	for _, r := range s.Roles {
		name := r.Sink.Name
		if programs[name] == nil {
			programs[name], err = s.deploySink(file, name)
			if err != nil {
				return err
			}
		}
		r.Program = programs[name]
	}
	return nil
}

func (s *stack) deploySink(file settings, sink string) (*program, error) {
	description := "The ARN of the secret with sink " + sink + "'s credentials for Kafka."
	login := parameter{Name: s.sinkID(sink) + kafkaSecret, Description: description}
	p, err := s.deploy(s.sinkID(sink), s.sinkPart(file, sink), login)
	if err == nil && p.Variables {
		return nil, refuse("sink %s has a secret setting besides its login, and may not read %s; "+
			"put it in the sink's own secret", sink, variablesSecret)
	}
	return p, err
}

// wholePart adds the longest batch window to stall_limit, as a sink stands still while Lambda gathers its batch.
func (s *stack) wholePart(file settings) settings {
	var longest config.Duration
	for _, sink := range s.Sinks {
		longest = max(longest, sink.BatchWindow)
	}
	part := file.clone()
	if longest > 0 {
		part.remove("stall_limit")
		part.set("stall_limit", time.Duration(s.StallLimit+longest).String())
	}
	return part
}

// controlPart is nearly all, as a comparison reads the source, masks its rows and reads every target.
func (s *stack) controlPart(file settings) settings {
	part := s.wholePart(file)
	part.remove("http")
	return part
}

// sinkPart lists what a sink's functions get, so that a new setting stays away from them until it is named here.
func (s *stack) sinkPart(file settings, sink string) settings {
	keys := []string{"name", "sinks", "kafka", "large_records", "deploy"}
	if !hasSource(s.Config) {
		keys = append(keys, "format")
		keys = append(keys, s.FormatKeys()...)
	}
	part := file.clone().only(keys...)
	part.keep("sinks", sink)
	if s.hasView(sink) { // the function learns that there are rules, and neither them nor their keys
		own := part.section("sinks").section(sink)
		own.remove("hide")
		own.section("hide")
	}
	part.keep("kafka", "auth", "tls", "dead_letter_topic")
	part.keep("large_records", "location", "limit")
	part.keep("deploy", "memory")
	for _, r := range s.Routes {
		shared, _ := s.Names.SharedTopic(sink, r.SinkTopic())
		spelled, _ := function.SpelledTable(s.Name, shared)
		if s.perSink() && r.Sink.Name == sink && spelled != r.Name && !s.ReadsPlainTopics() {
			part.section("deploy").section("tables_by_topic").set(r.SinkTopic(), config.Escape(r.String()))
		}
	}
	if hiding := s.Sinks[sink].Hiding(); hiding != "" {
		part.set("hiding_digest", hiding)
	}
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
