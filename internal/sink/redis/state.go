package redis

import (
	"context"
	"errors"

	goredis "github.com/redis/go-redis/v9"

	"github.com/binwake/binwake/internal/sink"
)

// Load returns the state itself as the token, which Save compares with what is stored.
func (s *server) Load(ctx context.Context, route sink.Route) (state []byte, token string, err error) {
	if err := s.connect(ctx); err != nil {
		return nil, "", err
	}
	token, err = s.client().Get(ctx, stateKey(route.Group, route.Key())).Result()
	if errors.Is(err, goredis.Nil) {
		return nil, "", nil
	}
	return []byte(token), token, s.explain(err)
}

const swapScript = `
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1`

func (s *server) Save(ctx context.Context, route sink.Route, state []byte, token string) (bool, error) {
	saved, err := s.client().Eval(ctx, swapScript, []string{stateKey(route.Group, route.Key())}, token, state).Bool()
	if errorCode(err) == "OOM" { // the batch gets no further, so this is the only chance to make room for its retry
		_ = s.reapSome(ctx, route, 20*pageEntries)
	}
	return saved, s.explain(err)
}

// Discard implements document.Store.
func (s *server) Discard(ctx context.Context, route sink.Route) error {
	return s.explain(s.client().Unlink(ctx, stateKey(route.Group, route.Key())).Err())
}

func (s *server) Forget(ctx context.Context, groupPrefix string) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	if err := s.demoteNeighbours(ctx, groupPrefix); err != nil {
		return err
	}
	for keys, err := range s.matching(ctx, escapeGlob(bookkeeping+groupPrefix)+"*", position{}) {
		if err == nil {
			_, err = s.unlink(ctx, keys.entries)
		}
		if err != nil {
			return err
		}
	}
	return s.forgetWriters(ctx, groupPrefix)
}

// LastGeneration is kept apart from the state, so that new stamps outrank the old ones if the state is deleted.
func (s *server) LastGeneration(ctx context.Context, route sink.Route) (int64, error) {
	last, err := s.client().Get(ctx, generationKey(route.Group)).Int64()
	if errors.Is(err, goredis.Nil) {
		return 0, nil
	}
	return last, s.explain(err)
}

const raiseScript = `
if tonumber(redis.call('GET', KEYS[1]) or '0') < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end
return 0`

func (s *server) OpenGeneration(ctx context.Context, route sink.Route, generation int64) error {
	return s.explain(s.client().Eval(ctx, raiseScript, []string{generationKey(route.Group)}, generation).Err())
}
