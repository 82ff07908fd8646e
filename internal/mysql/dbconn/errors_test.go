package dbconn

import (
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/binwake/binwake/internal/dblogin"
)

func TestALimitOnConnectionsHasItsOwnCure(t *testing.T) {
	for _, number := range []uint16{1040, 1203, 1226} {
		err := Server{}.Explain(dblogin.Login{}, &mysql.MySQLError{Number: number})
		if !strings.Contains(err.Error(), dblogin.NoRoomRemedy) {
			t.Errorf("got %v", err)
		}
	}
}
