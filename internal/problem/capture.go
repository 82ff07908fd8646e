package problem

// The problems of capture and its source.
const (
	CaptureStopped  Kind = "capture_stopped"
	CaptureFailing  Kind = "capture_failing"
	TableUnreadable Kind = "table_unreadable"
)
