package problem

// The problems that keep a sink from applying a table.
const (
	TargetUnreachable Kind = "target_unreachable"
	TargetReadOnly    Kind = "target_read_only"
	TargetDenied      Kind = "target_denied"
	// SinkFailing is any other error of an invocation.
	SinkFailing Kind = "sink_failing"
	// SinkStopped is a record that cannot be applied, under on_error: stop.
	SinkStopped Kind = "sink_stopped"
	Stalled     Kind = "stalled"
	NoReader    Kind = "no_reader"
)

// The problems of rows that may be someone else's.
const (
	OwnerUnknown Kind = "owner_unknown"
	FoundRows    Kind = "found_rows"
	KeyCollision Kind = "key_collision"
	Referenced   Kind = "referenced"
	Trigger      Kind = "trigger"
	ExtraRows    Kind = "extra_rows"
	// UnsortedRows are extra rows of which the sink cannot tell whether it wrote them.
	UnsortedRows Kind = "unsorted_rows"
	// SharedTarget is extra rows that may be another writer's.
	SharedTarget Kind = "shared_target"
	DroppedTable Kind = "dropped_table"
)

// The problems of changes that did not reach a target.
const (
	RecordsLost Kind = "records_lost"
	RowsLost    Kind = "rows_lost"
	StaleValues Kind = "stale_values"
	// OutOfOrder is a stream that the sink cannot order against what it has applied.
	OutOfOrder  Kind = "out_of_order"
	ParkedRows  Kind = "parked_rows"
	DeadLetters Kind = "dead_letters"
	RowsDiffer  Kind = "rows_differ"
)

// The problems of a target's definition.
const (
	NoKey         Kind = "no_key"
	MissingTable  Kind = "missing_table"
	MissingColumn Kind = "missing_column"
	MissingKey    Kind = "missing_key"
	NarrowColumn  Kind = "narrow_column"
	Leftover      Kind = "leftover"
	AlterFailed   Kind = "alter_failed"
)

// The losses that have not happened yet.
const (
	TopicRetention  Kind = "topic_retention"
	BinlogRetention Kind = "binlog_retention"
)
