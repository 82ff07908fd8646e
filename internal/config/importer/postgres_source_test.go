package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
)

const postgresConnector = "connector.class=io.debezium.connector.postgresql.PostgresConnector\nplugin.name=pgoutput\n" +
	"topic.prefix=p\ndatabase.hostname=h\ndatabase.user=u\ndatabase.dbname=shop\n"

func TestPostgresSettingsAreCarriedOver(t *testing.T) {
	for setting, want := range map[string]string{
		"":                               "publication: dbz_publication\n  slot: {name: debezium, take_over: true}",
		"tasks.max=1":                    "debezium:\n  intervals: numeric\n  unknown_types: omit\n  truncates: false\n",
		"publication.name=Mine":          "publication: Mine",
		"database.dbname=my shop":        "postgres://u@h:5432/my%20shop",
		"database.dbname=${env:DB}":      "5432/${DB}",
		"database.sslmode=require":       "tls: unverified",
		"database.sslmode=disable":       "tls: false",
		"database.sslrootcert=ca.pem":    "tls: true\n  ca_file: ${SOURCE_CA_FILE}",
		"snapshot.mode=never":            "snapshot: schema_only",
		"snapshot.mode=when_needed":      "on_binlog_loss: resync",
		"time.precision.mode=adaptive":   "debezium:\n  intervals",
		"time.precision.mode=connect":    "times: connect\n",
		"hstore.handling.mode=map":       "hstores: map",
		"interval.handling.mode=string":  "debezium:\n  unknown_types: omit",
		"include.unknown.datatypes=true": "intervals: numeric\n  truncates",

		"transforms=u\n" + unwrap + "transforms.u.add.fields=lsn,source.schema": "fields: [lsn, source.schema]",
	} {
		result, err := run(postgresConnector + setting)
		if err != nil || !strings.Contains(result.YAML, want) {
			t.Errorf("%s gives %v, %v; want %q", setting, result, err, want)
		}
	}
}

func TestPostgresListsGoBySchema(t *testing.T) {
	result, err := run(postgresConnector+"schema.include.list=a,b\ntable.exclude.list=a.secret\ndatabase.include.list=shop",
		strings.Replace(jdbc, "p.d.t", "p.a.t", 1))
	if err != nil {
		t.Fatal(err)
	}
	cfg := parse(t, result)
	for name, want := range map[change.Name]bool{
		{Database: "a", Table: "t"}: true, {Database: "b", Table: "secret"}: true,
		{Database: "a", Table: "secret"}: false, {Database: "shop", Table: "t"}: false,
	} {
		if cfg.Source.Captures(name) != want {
			t.Errorf("%s is captured: %t, under\n%s", name, !want, result.YAML)
		}
	}
}

func TestPostgresSettingsWithNoCounterpartAreRefused(t *testing.T) {
	for _, setting := range []string{
		"plugin.name=decoderbufs", "plugin.name=", "database.dbname=", "slot.drop.on.stop=true", "flush.lsn.source=false",
		"snapshot.mode=always", "snapshot.mode=initial_only", "database.sslkey=k.pk8", "database.sslpassword=hush",
		"database.sslfactory=a.B", "database.initial.statements=SET ROLE a", "slot.stream.params=a=b",
		"message.prefix.include.list=a", "money.fraction.digits=3", "xmin.fetch.interval.ms=1000",
	} {
		key, _, _ := strings.Cut(setting, "=")
		base := postgresConnector
		if strings.HasSuffix(setting, "=") {
			base = strings.Replace(base, key, "# ", 1)
		}
		result, err := run(base + setting)
		if result != nil || !strings.Contains(fmt.Sprint(err), "f.properties: "+key) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives %v, %v", setting, result, err)
		}
	}
}
