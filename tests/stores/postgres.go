package stores

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// PostgresServer is the shared target. Its defaults would print and read values in other ways than a sink needs.
var PostgresServer = rig.Shared(func(ctx context.Context) (*server.Postgres, error) {
	return server.StartPostgres(ctx, "max_connections=300", "timezone=America/St_Johns", "datestyle=Postgres,DMY",
		"intervalstyle=iso_8601", "extra_float_digits=0", "bytea_output=escape", "standard_conforming_strings=off")
})

// Postgres is a sink under `follow` on that server.
var Postgres = Kind{
	Name: "postgres", Read: readPostgres,
	Address: func(t testing.TB) string { return PostgresServer(t).Address },
	Settings: func(address string) string {
		return "type: postgres, schema_evolution: follow, url: 'postgres://postgres@" + address + "/" +
			server.PostgresDatabase + "'"
	},
}

func readPostgres(t testing.TB, table change.Name) []Row {
	return Query(t, PostgresServer(t).DB, "SELECT * FROM "+pgx.Identifier{table.Database, table.Table}.Sanitize())
}
