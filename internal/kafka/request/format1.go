package request

// fromFormat1 keeps what format 1 could ask for. Its resync also had "prune", which named no sink,
// and so cannot say whose rows may be deleted. Such a request is a plain resync now.
func fromFormat1(old Request) Request {
	request := Request{Format: Format, Replay: old.Replay, Answer: old.Answer, Resolved: old.Resolved}
	if old.Resync != nil {
		request.Resync = &Resync{Table: old.Resync.Table, Scope: old.Resync.Scope}
	}
	return request
}
