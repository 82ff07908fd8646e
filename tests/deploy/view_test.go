package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/aws/template"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/tests/rig"
)

const withView = `
name: prod
source: {url: "mysql://the-source:3306", secret: source, tables: ["shop.*"]}
deploy: {functions: per_sink}
sinks:
  all: {type: mysql, secret: all}
  dev.eu: {type: mysql, secret: eu, hide: {}}
  dev:
    type: mysql
    secret: dev
`

const rulesOfView = `    hide:
      shop.t0: {transforms: [mask: {columns: [ssn], hash_key: "${MASK_KEY}"}, filter: owner != "the-filter"]}
`

func TestASinkThatHidesSomethingReadsOnlyItsView(t *testing.T) {
	setPrivateVariables(t)
	const topics, own = "arn:aws:kafka:us-east-1:" + account + ":topic/MskCluster/", "_binwake.prod.sink.dev.prod.shop.t0"
	for _, count := range []int{1, 30} { // the policy of so many has wildcards
		var tables []template.Table
		for i := range count {
			tables = append(tables, template.Table{Name: change.Name{Database: "shop", Table: fmt.Sprint("t", i)}})
		}
		text := generate(t, withView+rulesOfView, template.Options{Tables: tables})
		rig.Contains(t, string(text), `Topics: ["`+own+`"]`, `{Sinks: "dev", Database: "shop", Table: "t0", Topic: "`+own+`"}`)
		p := resolve(t, text, nil)
		for topic, want := range map[string]bool{own: true, "prod.shop.t0": false, "_binwake.prod.sink.dev.eu.prod.shop.t0": false} {
			reads := p.allows("DevSinkRole", "kafka-cluster:ReadData", topics+topic)
			large := map[string]string{largerecord.TopicTag: topic}
			readsLarge := p.allowsTagged("DevSinkRole", "s3:GetObject", "arn:aws:s3:::LargeRecordsBucket/digest", large)
			if reads != want || readsLarge != want {
				t.Errorf("among %d tables, reading %s is allowed: %t, and its large records: %t", count, topic, reads, readsLarge)
			}
		}
		if !p.allows("CaptureRole", "kafka-cluster:WriteData", topics+own) ||
			!p.allows("DevSinkRole", "kafka-cluster:ReadData", topics+"_binwake.prod.cutoffs") {
			t.Error("capture cannot write the view, or the function cannot read its cutoffs")
		}
		for _, part := range []string{"ssn", "MASK_KEY", "the-filter", "Variables"} {
			if known := fmt.Sprint(p.environment("DevSink"), p.policy("DevSinkRole")); strings.Contains(known, part) {
				t.Errorf("the function is told of %s: %s", part, known)
			}
		}
		function, capture := p.config(t, "DevSink").Sinks["dev"], p.config(t, "Capture").Sinks["dev"]
		if !function.Hides() || function.Hiding() == "" || function.Hiding() != capture.Hiding() {
			t.Errorf("the function waits for the hiding %q, and capture posts %q", function.Hiding(), capture.Hiding())
		}
	}

	deployed := []template.Table{{Name: change.Name{Database: "shop", Table: "t0"}, Views: []string{"dev"}}}
	rig.Contains(t, string(generate(t, withView, template.Options{Tables: deployed})), `Topics: ["`+own+`"]`)
}
