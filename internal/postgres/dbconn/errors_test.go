package dbconn

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/internal/dblogin"
)

func TestALimitOnConnectionsHasItsOwnCure(t *testing.T) {
	err := Server{}.explain(dblogin.Login{}, &pgconn.PgError{Code: "53300"})
	if !strings.Contains(err.Error(), dblogin.NoRoomRemedy) {
		t.Errorf("got %v", err)
	}
}
