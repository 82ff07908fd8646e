package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
)

// Rewriting a large table, or building its index, can take longer than an invocation has. Inside a transaction that
// work would be lost each time. So such statements run by themselves, and the server finishes them whatever becomes of
// the sink. Their session keeps its locks until then, and the next invocation finds them done.

// lasting runs a statement outside a transaction. It goes past pgx, which would cancel it when the context ends.
func (e *evolution) lasting(ctx context.Context, statement string) (failure error) {
	if e.err != nil {
		return e.err
	}
	conn := e.conn.Conn().PgConn()
	wire := conn.Frontend()
	wire.Send(&pgproto3.Parse{Query: "/* binwake */ " + statement})
	wire.Send(&pgproto3.Bind{})
	wire.Send(&pgproto3.Execute{})
	wire.Send(&pgproto3.Sync{})
	defer context.AfterFunc(ctx, func() { _ = conn.Conn().SetDeadline(time.Now()) })()
	err := wire.Flush()
	for err == nil {
		var message pgproto3.BackendMessage
		message, err = wire.Receive()
		switch message := message.(type) {
		case *pgproto3.ErrorResponse:
			failure = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			return failure
		}
	}
	_ = conn.Close(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		return fmt.Errorf("the target is still at work on an ALTER: %w", sink.ErrUnfinished)
	}
	return cmp.Or(failure, err)
}

// retypeAhead runs the changes of type that a transaction is about to need. It passes over a refusal, which the
// transaction meets again.
func (e *evolution) retypeAhead(
	ctx context.Context, have *change.Table, newType func(have *change.Column) *change.Column,
) (*change.Table, error) {
	retyped := false
	for i := range have.Columns {
		if want := newType(&have.Columns[i]); want != nil {
			retyped = true
			if err := e.lasting(ctx, e.retype(e.target, &have.Columns[i], want)); err != nil && !isRefusal(err) {
				return nil, err
			}
		}
	}
	if !retyped {
		return have, nil
	}
	return e.readTable(ctx)
}

// widerType returns the type to which `basic` widens one of the target's columns, or nil.
func (e *evolution) widerType(have *change.Column) *change.Column {
	want := e.to.Column(have.Name)
	if want == nil || holds(have, want) || !widens(have, want) {
		return nil
	}
	wider := *want
	wider.Native.Collation = have.Native.Collation
	return &wider
}

// followedType returns the type that the source has given one of the target's columns, or nil if it has that.
func (e *evolution) followedType(have *change.Column) *change.Column {
	was, now := e.from.Column(have.Name), e.heir(have.Name)
	if was == nil || now == nil || !isRetyped(was, now) || !isRetyped(have, now) {
		return nil
	}
	return now
}

// followIndexes builds those that the source has, and the target lacks.
func (e *evolution) followIndexes(ctx context.Context) error {
	have, err := e.readTable(ctx)
	if have == nil {
		return err
	}
	return e.addIndexes(ctx, slices.DeleteFunc(slices.Clone(e.to.Indexes), func(x change.Index) bool {
		return hasIndex(have, x) || isOn(x, e.to.Key)
	}))
}
