package config

// Values of TableMode.Mode.
const (
	ModeCurrent = "current"
	ModeHistory = "history"
)

// completeHistory sets History, and refuses the settings under which a history would not be true.
func (s *Sink) completeHistory(check *Checker, mode *string, sourceless bool) {
	check.Choice("mode", mode, ModeCurrent, ModeHistory)
	s.History = *mode == ModeHistory
	if !s.History {
		return
	}
	check.That(s.Deletes == DeletesDelete, "deletes",
		"contradicts mode: history, where a delete ends a version and removes no row; remove it")
	check.That(len(s.SkipOperations) == 0, "skip_operations",
		"contradicts mode: history, which needs every change; remove it")
	check.That(s.OwnsRows == nil || *s.OwnsRows, "owns_rows",
		"cannot be false under mode: history, whose tables hold only the source's versions; remove it")
	check.That(!sourceless, "mode",
		"cannot be history over another tool's records, in which a repeated change looks like a new one; "+
			"let binwake capture the source, or remove it")
}
