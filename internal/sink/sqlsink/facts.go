package sqlsink

import "github.com/binwake/binwake/internal/sink"

// These conditions on a column named state have a server read a fact from a stored State, so that it need not
// send it all. None can match within a JSON string, where a quote follows a backslash.
const (
	IsDropped  = `state LIKE '%"dropped":true%'`
	IsDraining = `state LIKE '%"draining":true%'`
	IsTracked  = `state LIKE '%"tracked":true%'`
	HasShard   = `state LIKE '%"own_shard":%'`
	IsOwner    = `state LIKE '%` + sink.StoredOwner + `%'`
	HasRole    = `state LIKE '%"tenure":%'`
)
