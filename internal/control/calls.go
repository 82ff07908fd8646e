package control

import (
	"context"
	"encoding/json"
)

// Caller carries out a call by its name: a Control does so itself, and a deployed stack in its control function.
type Caller interface {
	Call(ctx context.Context, name string, argument json.RawMessage) (json.RawMessage, error)
}

// Call is a method of Control that commands can reach with --stack too. Its argument and result
// travel as JSON even on one machine, so what works here works there. In the control function it
// has 15 minutes, and 6 MB for its result: longer work returns a cursor to go on from.
type Call[A, R any] struct{ name string }

// None is the argument or result of a call that has none.
type None struct{}

// calls holds each Call by its name.
var calls = map[string]func(*Control, context.Context, json.RawMessage) (json.RawMessage, error){}

// Expose makes a method a Call. The name is how a deployed control function is asked for it.
//
//	var ResyncCall = Expose("resync", (*Control).Resync)
func Expose[A, R any](name string, method func(*Control, context.Context, A) (R, error)) Call[A, R] {
	calls[name] = func(c *Control, ctx context.Context, text json.RawMessage) (json.RawMessage, error) {
		var argument A
		if err := json.Unmarshal(text, &argument); err != nil && len(text) > 0 {
			return nil, usageErrorf("the argument of %s: %v; use the release of binwake that was deployed", name, err)
		}
		result, err := method(c, ctx, argument)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
	return Call[A, R]{name}
}

// exposeQuery is Expose for a method that takes no argument.
func exposeQuery[R any](name string, method func(*Control, context.Context) (R, error)) Call[None, R] {
	return Expose(name, func(c *Control, ctx context.Context, _ None) (R, error) { return method(c, ctx) })
}

// On makes the call.
func (call Call[A, R]) On(ctx context.Context, caller Caller, argument A) (result R, err error) {
	text, err := json.Marshal(argument)
	if err == nil {
		text, err = caller.Call(ctx, call.name, text)
	}
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}

// Call implements Caller.
func (c *Control) Call(ctx context.Context, name string, argument json.RawMessage) (json.RawMessage, error) {
	if call, ok := calls[name]; ok {
		return call(c, ctx, argument)
	}
	return nil, usageErrorf("the control function has no call %q; deploy the stack again from this release of binwake", name)
}

// The calls. Their names, and the JSON of their arguments and results, are a stored format.
var (
	StatusCall             = exposeQuery("status", (*Control).Status)
	DoctorCall             = exposeQuery("doctor", (*Control).Doctor)
	TablesCall             = exposeQuery("tables", (*Control).Tables)
	TopicsCall             = Expose("topics", (*Control).Topics)
	ReassignCall           = Expose("reassign", (*Control).Reassign)
	VerifyCall             = Expose("verify", (*Control).Verify)
	ResyncCall             = Expose("resync", (*Control).Resync)
	CancelResyncCall       = Expose("cancel_resync", (*Control).CancelResync)
	SelectCall             = Expose("select", (*Control).Select)
	ReindexCall            = Expose("reindex", (*Control).Reindex)
	PreviewCall            = Expose("preview", (*Control).Preview)
	AcceptCall             = Expose("accept", (*Control).Accept)
	FollowResyncCall       = Expose("follow", (*Control).FollowResync)
	DeadLettersCall        = Expose("dead_letters", (*Control).DeadLetters)
	RetryDeadLettersCall   = Expose("retry_letters", (*Control).RetryDeadLetters)
	DiscardDeadLettersCall = Expose("discard_letters", (*Control).DiscardDeadLetters)
	PlanReplayCall         = Expose("plan_replay", (*Control).PlanReplay)
	ForgetCall             = Expose("forget", (*Control).Forget)
	RetireCall             = Expose("retire", (*Control).Retire)
	PageCall               = Expose("page", (*Control).Page)
)
