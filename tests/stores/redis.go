package stores

import (
	"context"
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

var redisServer = rig.Shared(func(ctx context.Context) (*server.Store, error) { return server.StartRedis(ctx) })

// Redis is a sink that keeps values under the default keys.
var Redis = Kind{
	Name: "redis", Read: readRedis,
	Address:  func(t testing.TB) string { return redisServer(t).Address },
	Settings: func(address string) string { return "type: redis, url: 'redis://" + address + "'" },
}

// RedisClient connects to the shared server.
func RedisClient(t testing.TB) *redis.Client { return RedisAt(t, redisServer(t).Address) }

// RedisAt connects to a server until the test ends.
func RedisAt(t testing.TB, address string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: address, Protocol: 2, ReadTimeout: rig.Patience})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func readRedis(t testing.TB, table change.Name) (rows []Row) {
	client := RedisClient(t)
	keys, err := client.Keys(t.Context(), table.Database+":"+table.Table+":*").Result()
	rig.Must(t, err)
	for _, key := range keys {
		value, err := client.Get(t.Context(), key).Bytes()
		if errors.Is(err, redis.Nil) {
			continue // a running sink has deleted it since the listing
		}
		rig.Must(t, err)
		rows = append(rows, parseRow(t, value))
	}
	return rows
}
