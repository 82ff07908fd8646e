package importer

import (
	"strings"
	"testing"
)

const (
	lakeFormats = "format.class=io.confluent.connect.s3.format."
	lake        = "name=s\nconnector.class=io.confluent.connect.s3.S3SinkConnector\ntopics=p.d.t\ns3.bucket.name=b\n" +
		"storage.class=io.confluent.connect.s3.storage.S3Storage\n" + lakeFormats + "parquet.ParquetFormat\n"
	partitioner = "partitioner.class=io.confluent.connect.storage.partitioner."
	flattened   = "transforms=u\n" + unwrap + "transforms.u.delete.tombstone.handling.mode="
)

func TestAnS3SinkIsCarriedOver(t *testing.T) {
	for _, c := range []struct{ settings, has, lacks string }{
		{"", "url: s3://b/topics\n", "owns_rows"},
		{"topics.dir=/raw/cdc/", "url: s3://b/raw/cdc\n", "batch_window"},
		{"topics.dir=", "url: s3://b/topics\n", "endpoint"},
		{lakeFormats + "json.JsonFormat\ns3.compression.type=gzip", "file_format: jsonl", "parquet"},
		{"store.url=http://minio:9000/", "endpoint: http://minio:9000\n", "store.url"},
		{"flush.size=500", "batch_size: 500", "flush.size"},
		{"flush.size=50000", "type: s3", "_size"},
		{"rotate.interval.ms=90500\nrotate.schedule.interval.ms=3600000", "batch_window: 1m30s", "deletes"},
		{"rotate.interval.ms=-1\nrotate.schedule.interval.ms=3600000", "batch_window: 5m0s", "deletes"},
		{partitioner + "HourlyPartitioner\nlocale=en\ntimezone=UTC\ntimestamp.extractor=Record", "by day", "partitioner"},
		{"s3.region=eu-west-1\ns3.ssea.name=AES256", "AWS_REGION to eu-west-1", "ssea"},
		{"aws.access.key.id=hush\naws.secret.access.key=hush", "AWS_SECRET_ACCESS_KEY", "hush"},
		{"behavior.on.null.values=ignore", "type: s3", "deletes"},
		{"behavior.on.null.values=ignore\n" + flattened + "tombstone", "deletes: ignore", "soft"},
		{"behavior.on.null.values=write\n" + flattened + "tombstone", "type: s3", "deletes: "},
		{"behavior.on.null.values=ignore\n" + flattened + "rewrite", "binwake_op", "deletes: "},
		{flattened + "drop", "deletes: ignore", "soft"},
	} {
		result, err := run(debezium, lake+c.settings)
		if err != nil {
			t.Errorf("%q: %v", c.settings, err)
		} else if !strings.Contains(result.YAML, c.has) || strings.Contains(result.YAML, c.lacks) {
			t.Errorf("%q should give %q and not %q:\n%s", c.settings, c.has, c.lacks, result.YAML)
		}
	}
}

func TestAnS3SinkThatWouldDifferIsRefusedByName(t *testing.T) {
	for _, setting := range []string{
		lakeFormats + "avro.AvroFormat", lakeFormats + "bytearray.ByteArrayFormat", "format.class=", "s3.bucket.name=",
		partitioner + "FieldPartitioner\npartition.field.name=tenant", "partitioner.class=com.example.Partitioner",
		"timestamp.extractor=RecordField", "s3.ssea.name=aws:kms", "s3.ssea.name=AES256\nstore.url=http://minio:9000",
		"s3.sse.kms.key.id=k", "s3.sse.customer.key=hush", "s3.acl.canned=public-read", "s3.object.tagging=true",
		"s3.proxy.url=http://proxy", "s3.credentials.provider.sts.role.arn=r", "store.kafka.headers=true",
		"store.url=http://me:hush@minio:9000", "storage.class=com.example.Storage", "hive.integration=true",
	} {
		key, _, _ := strings.Cut(setting, "=")
		_, err := run(debezium, lake+setting)
		if err == nil || !strings.Contains(err.Error(), ": "+key) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", setting, err)
		}
	}
}
