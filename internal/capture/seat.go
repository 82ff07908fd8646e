package capture

import (
	"context"
	"errors"
)

// ErrHandover is the cause with which to stop a Service that another in the same process is about to follow.
// Capture then does not say that it has stopped, and stays the leader.
var ErrHandover = errors.New("capture is handed over")

// Seat is a process's leadership, which one Service after another holds. The zero value is vacant.
type Seat struct {
	// leading ends when another instance has taken over.
	leading context.Context
	resign  func()
}

// Resign lets a standby take over.
func (s *Seat) Resign() {
	if s.resign != nil {
		s.resign()
	}
	*s = Seat{}
}

// takeSeat waits until this instance leads. The context that it returns also ends when it no longer does.
func (s *Service) takeSeat(stop context.Context) (_ context.Context, leave func(), err error) {
	if s.Seat == nil {
		s.Seat = &Seat{}
	}
	if err := s.prepareCluster(stop); err != nil {
		return nil, nil, err
	}
	if s.Seat.leading == nil || s.Seat.leading.Err() != nil {
		s.Seat.Resign()
		s.Seat.leading, s.Seat.resign, err = s.lead(stop)
		if err != nil {
			return nil, nil, err
		}
	}
	leading := s.Seat.leading
	term, end := context.WithCancelCause(stop)
	forget := context.AfterFunc(leading, func() { end(context.Cause(leading)) })
	return term, func() {
		forget()
		end(nil)
		if !isHandover(stop) {
			s.Seat.Resign()
		}
	}, nil
}

func isHandover(stop context.Context) bool { return errors.Is(context.Cause(stop), ErrHandover) }
